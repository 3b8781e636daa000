// Writes the MutatingAdmissionPolicy with which an API server places new objects as we would.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "sharder/api/object.h"
#include "sharder/base/json.h"
#include "sharder/protocol/ring_view.h"

namespace sharder {

// The most that shards' weights may add up to. It keeps each expression within CEL's size limit.
inline constexpr int kMaxPolicyWeight = 1024;

// Of both the policy and its binding.
std::string PolicyName(absl::string_view ring);

// Why the ring cannot have a policy whatever the cluster offers, with the fix; or else OK.
absl::Status CheckPolicyPossible(const RingView& ring);

// Where a ring's policy goes.
struct PolicySite {
  std::string cluster;  // Empty for the control cluster.
  std::string ring_uid;
  std::string api_version;  // In which the cluster serves policies.
};

// Bodies for server-side apply. `main` is not empty.
Json PolicyManifest(const RingView& ring, const std::vector<ApiResource>& main,
                    const PolicySite& site);
Json PolicyBindingManifest(const RingView& ring, const PolicySite& site);

// What a policy that was read back says of itself.
std::string RingUidOfPolicy(JsonView policy);
std::vector<std::string> ApiVersionsOfPolicy(JsonView policy);

}  // namespace sharder
