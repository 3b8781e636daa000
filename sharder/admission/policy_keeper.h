// Keeps one ring's MutatingAdmissionPolicy in one cluster in step with the ring's placement.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "sharder/kube/api_client.h"
#include "sharder/protocol/site.h"

namespace sharder {

class PolicyKeeper {
 public:
  // Neither may destroy the keeper.
  struct Callbacks {
    std::function<void()> on_status;
    // A change has had time to take effect, so a sweep will now find every stale stamp.
    std::function<void()> on_effective;
  };

  // `cluster` is "" for the control cluster. `client` must outlive the keeper.
  static std::unique_ptr<PolicyKeeper> Create(ApiClient& client, std::string cluster,
                                              std::string ring_uid, Callbacks callbacks);
  virtual ~PolicyKeeper() = default;

  // Called for every ring, on every change of its site or of SiteRunner::ChildrenFollowKeys.
  // Without `admissionPolicy` in the spec, it removes a policy that is left over, at the cost of
  // one look.
  virtual void Update(const Site& site, bool children_follow_keys) = 0;

  // The ring is gone or no longer selects the cluster. Calls back, on the loop, once the policy is
  // removed or that has been given up; `done` may destroy the keeper.
  virtual void Remove(std::function<void()> done) = 0;

  virtual bool active() const = 0;
  // Why a policy that the ring wants is not in place, with the fix; or else OK.
  virtual absl::Status status() const = 0;
};

}  // namespace sharder
