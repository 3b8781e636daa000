// Writes the MutatingAdmissionPolicy with which an API server places new objects as we would.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "sharder/admission/mutation.h"
#include "sharder/base/json.h"
#include "sharder/protocol/ring_view.h"

namespace sharder {

// The most that shards' weights may add up to. It keeps each expression within CEL's size limit.
inline constexpr int kMaxPolicyWeight = 1024;

std::string PolicyName(absl::string_view ring);

// Why the ring cannot have a policy whatever the cluster offers, with the fix; or else OK.
absl::Status CheckPolicyPossible(const RingView& ring);

// Where a ring's policy goes.
struct PolicySite {
  std::string cluster;  // Empty for the control cluster.
  std::string ring_uid;
  std::string api_version;  // In which the cluster serves policies.
};

// A policy has one objectSelector for all its rules. So each kind of request has a binding that
// selects it, and the API server evaluates nothing for any other.
enum class Binding { kMain, kChildren, kHandover };
inline constexpr std::array<Binding, 3> kBindings = {Binding::kMain, Binding::kChildren,
                                                     Binding::kHandover};
std::string BindingName(absl::string_view ring, Binding binding);

// Bodies for server-side apply. The scope has a resource. A binding that would select nothing has
// no body.
Json PolicyManifest(const PolicyScope& scope, const PolicySite& site);
std::optional<Json> BindingManifest(const PolicyScope& scope, const PolicySite& site,
                                    Binding binding);

// What a policy that was read back says of itself.
std::string RingUidOfPolicy(JsonView policy);
std::vector<std::string> ApiVersionsOfPolicy(JsonView policy);

}  // namespace sharder
