// Blocking calls to a sharder's admin API.
#pragma once

#include <functional>
#include <memory>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "sharder/admin/call.h"
#include "sharder/admin/v1/admin.pb.h"
#include "sharder/ctl/invocation.h"

namespace sharder {

// An error is one line for people. LeaderNamedBy tells a standby's.
class AdminClient {
 public:
  // Checks the target, but does not connect before the first call.
  static absl::StatusOr<std::unique_ptr<AdminClient>> Create(const AdminTarget& target);
  virtual ~AdminClient() = default;

  virtual absl::StatusOr<api::GetInfoResponse> Call(const api::GetInfoRequest& request,
                                                    absl::Duration timeout) = 0;
  virtual absl::StatusOr<api::GetStatusResponse> Call(const api::GetStatusRequest& request,
                                                      absl::Duration timeout) = 0;
  virtual absl::StatusOr<api::ExplainResponse> Call(const api::ExplainRequest& request,
                                                    absl::Duration timeout) = 0;
  virtual absl::StatusOr<api::ListProblemsResponse> Call(const api::ListProblemsRequest& request,
                                                         absl::Duration timeout) = 0;
  virtual absl::StatusOr<api::PlanResponse> Call(const api::PlanRequest& request,
                                                 absl::Duration timeout) = 0;
  virtual absl::StatusOr<api::ListClustersResponse> Call(const api::ListClustersRequest& request,
                                                         absl::Duration timeout) = 0;
  virtual absl::StatusOr<api::GetPermissionsResponse> Call(
      const api::GetPermissionsRequest& request, absl::Duration timeout) = 0;

  // Returns OK once `on_batch` has returned false.
  virtual absl::Status Follow(
      const api::StreamEventsRequest& request, absl::Duration timeout,
      const std::function<bool(const api::StreamEventsResponse&)>& on_batch) = 0;
};

}  // namespace sharder
