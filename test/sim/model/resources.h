// The kinds of objects that model shards reconcile.
#pragma once

#include <string>

#include "absl/strings/string_view.h"
#include "test/sim/api_server.h"

namespace sharder::sim {

// Two main resources: widgets are namespaced and zones are not. Their children are ConfigMaps.
const ApiResource& WidgetResource();
const ApiResource& ZoneResource();

// Whether shards reconcile such objects. A Secret stands for the cluster that it describes.
bool IsReconciled(const ApiResource& resource);

// Where shards keep their Leases, and where clusters' Secrets are.
inline constexpr absl::string_view kShardNamespace = "shards";
inline constexpr absl::string_view kFleetNamespace = "fleet";

// A merge patch that sets one label, or removes it if `value` is null.
std::string LabelPatch(absl::string_view key, const Json& value);

// A ConfigMap in the owner's namespace, or in "shop" if the owner has none.
std::string ChildOf(const StoredObject& owner, absl::string_view name,
                    const Json::Members& labels = {});

// Null if `child` has no controller, or if that is gone.
ObjectPtr FindOwner(const Store& store, const StoredObject& child);

// "Widget shop/cart"
std::string Describe(const StoredObject& object);

}  // namespace sharder::sim
