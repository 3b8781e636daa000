// Blocking calls to a sharder's admin API.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "sharder/admin/call.h"
#include "sharder/admin/v1/admin.grpc.pb.h"
#include "sharder/ctl/invocation.h"

namespace sharder {

using AdminStub = api::AdminService::Stub;
// Such as &AdminStub::Explain.
template <typename Request, typename Response>
using AdminMethod = grpc::Status (AdminStub::*)(grpc::ClientContext*, const Request&, Response*);

// Whether a call failed because its connection was refused.
bool NothingListens(const absl::Status& status);

// The first call checks the target and connects. An error is one line for people, and LeaderNamedBy
// tells a standby's.
class AdminClient {
 public:
  explicit AdminClient(AdminTarget target) : target_(std::move(target)) {}
  // Takes over a socket that is connected to the leader in `place`.
  AdminClient(int socket, const std::string& place);

  template <typename Request, typename Response>
  absl::StatusOr<Response> Call(AdminMethod<Request, Response> method, const Request& request,
                                absl::Duration timeout) {
    if (absl::Status status = Connect(); !status.ok()) return status;
    grpc::ClientContext context;
    SetTimeout(context, timeout);
    Response response;
    const grpc::Status status = (*stub_.*method)(&context, request, &response);
    if (!status.ok()) return Translate(status, context, /*begun=*/false);
    return response;
  }

  // Returns OK once `on_batch` has returned false.
  absl::Status Follow(const api::StreamEventsRequest& request, absl::Duration timeout,
                      const std::function<bool(const api::StreamEventsResponse&)>& on_batch);

 private:
  absl::Status Connect();
  static void SetTimeout(grpc::ClientContext& context, absl::Duration timeout);
  absl::Status Translate(const grpc::Status& status, const grpc::ClientContext& context,
                         bool begun) const;

  const AdminTarget target_;
  const std::string forwarded_to_;  // In place of `target_`.
  std::unique_ptr<AdminStub> stub_;
};

}  // namespace sharder
