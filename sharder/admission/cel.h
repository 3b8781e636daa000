// A ring's placement in CEL, the language of admission policies.
#pragma once

#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "sharder/base/json.h"
#include "sharder/protocol/site.h"

namespace sharder {

std::string CelString(absl::string_view text);
std::string CelStrings(const std::vector<std::string>& texts);
Json CelVariable(absl::string_view name, const std::string& expression);

// As `variables.ownerType` spells the type of a controller.
std::string CelTypeOf(const ApiResource& resource);

// Whether the key of an object of a main resource has the object's name in it.
bool KeyHasName(PartitionBy partition_by, const ApiResource& resource);

// MainKey and ChildKey for a new object of `resource`, in hexadecimal. The second uses
// `variables.owners` and `variables.ownerType`.
std::string CelMainKey(const Site& site, const ApiResource& resource);
std::string CelChildKey(const Site& site, const ApiResource& resource);

// `variables.shards` are the placed shards, of which there must be one, and `variables.hashed` is
// the one on which `key` falls.
std::vector<Json> PlacementVariables(const RingView& ring, const std::string& key);

}  // namespace sharder
