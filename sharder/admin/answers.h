// The admin API's calls that read from clusters. admin.proto says what each means.
#pragma once

#include "sharder/admin/call.h"
#include "sharder/admin/v1/admin.pb.h"

namespace sharder {

// Counts end at `deadline`, and the reply has what was read by then.

// In the error of Explain for a spelling of a resource that it does not know.
inline constexpr absl::string_view kNoSuchResource = " has no resource ";

Pending GetStatus(const Backend& backend, const api::GetStatusRequest& request, Instant deadline,
                  Reply<api::GetStatusResponse> reply);
Pending Explain(const Backend& backend, const api::ExplainRequest& request, Instant deadline,
                Reply<api::ExplainResponse> reply);
Pending ListProblems(const Backend& backend, const api::ListProblemsRequest& request,
                     Instant deadline, Reply<api::ListProblemsResponse> reply);
Pending Plan(const Backend& backend, const api::PlanRequest& request, Instant deadline,
             Reply<api::PlanResponse> reply);
Pending GetPermissions(const Backend& backend, const api::GetPermissionsRequest& request,
                       Instant deadline, Reply<api::GetPermissionsResponse> reply);

}  // namespace sharder
