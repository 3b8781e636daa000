// The kinds of objects that model shards reconcile.
#pragma once

#include <set>
#include <string>

#include "absl/strings/string_view.h"
#include "sharder/api/selector.h"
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

// Spelt out, so that the checks do not follow a change in the daemon.
inline constexpr absl::string_view kFenceName = "shardlease-controller";
inline constexpr absl::string_view kShardKeyPrefix = "shard.alpha.sharding.timebertt.dev/";
inline constexpr absl::string_view kDrainKeyPrefix = "drain.alpha.sharding.timebertt.dev/";
inline constexpr absl::string_view kNextKeyPrefix = "next.alpha.sharding.timebertt.dev/";

bool IsBySharder(const Commit& commit);
bool SpecChanged(const Commit& commit);
// The keys of the labels that a write of an existing object has added, changed or removed.
std::set<std::string> ChangedLabels(const Commit& commit);

absl::string_view HolderOf(const StoredObject& lease);
absl::Duration DurationOf(const StoredObject& lease);
inline bool IsHeld(const StoredObject& lease) { return HolderOf(lease) == lease.meta().name; }
// A Lease of any ring's shard, as opposed to that of the sharders' own election.
bool IsShardLease(const Commit& commit);

// A merge patch that sets one label, or removes it if `value` is null.
std::string LabelPatch(absl::string_view key, const Json& value);

// A ConfigMap or a widget in the owner's namespace, or in "shop" if the owner has none.
std::string ChildOf(const StoredObject& owner, absl::string_view name,
                    const Json::Members& labels = {});

// A merge patch that makes `owner` the controller, or removes the controller if it is null.
std::string OwnerPatch(const StoredObject* owner);

// Null if `child` has no controller, or if that is gone.
ObjectPtr FindOwner(const Store& store, const StoredObject& child);

// Whether it controls its own controller, at some remove, through owners that match `among`.
bool IsOnCycle(const Store& store, const StoredObject& object, const Selector& among = {});
// Its topmost controller; null if it has none, or is on a cycle.
ObjectPtr FindRoot(const Store& store, const StoredObject& object);

// "Widget shop/cart"
std::string Describe(const StoredObject& object);

}  // namespace sharder::sim
