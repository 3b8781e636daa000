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

// `body`, in which `name` stands for `value`. The API server sets up a whole evaluation for each
// variable that a request uses, which costs more than most expressions do. This does not.
std::string CelLet(absl::string_view name, absl::string_view value, absl::string_view body);

// `variables.owners` holds the object's controller, if it has one. These read it.
inline constexpr const char* kCelHasNoOwner = "size(variables.owners) == 0";
inline constexpr const char* kCelOwnerType = "variables.owners[0].type";
Json OwnersVariable();
// As kCelOwnerType spells it.
std::string CelTypeOf(const ApiResource& resource);

// Whether the key of an object of a main resource has the object's name in it.
bool KeyHasName(PartitionBy partition_by, const ApiResource& resource);

// MainKey and ChildKey for a new object of `resource`, in hexadecimal. The second needs an owner.
std::string CelMainKey(const Site& site, const ApiResource& resource);
std::string CelChildKey(const Site& site, const ApiResource& resource);

// `variables.shards` are the placed shards, of which there must be one, and `variables.hashed` is
// the one on which `key` falls.
std::vector<Json> PlacementVariables(const RingView& ring, const std::string& key);

}  // namespace sharder
