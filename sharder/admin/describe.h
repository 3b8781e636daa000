// Turns the daemon's reports into the admin API's messages.
#pragma once

#include <string>

#include "sharder/admin/call.h"
#include "sharder/admin/survey.h"
#include "sharder/admin/v1/admin.pb.h"

namespace sharder {

// Also for a name that is no shard of the ring.
api::Shard DescribeShard(const RingView& view, const std::string& name);
api::Settings DescribeSettings(const RingReport& ring);
api::Watch DescribeWatch(const RingReport& ring, const std::string& cluster,
                         const WatchReport& watch);
api::Problem DescribeProblem(const std::string& ring, const Problem& problem);
api::Gap DescribeGap(const Gap& gap);
api::Event DescribeEvent(const WriteEvent& event);
google::protobuf::Timestamp DescribeTime(absl::Time time);
std::string RoleName(Role role);

// Whether an answer that is limited to `cluster` includes the problem.
bool Concerns(const Problem& problem, const std::optional<std::string>& cluster);

// The two answers that come from memory alone.
api::GetInfoResponse GetInfo(const Backend& backend);
absl::StatusOr<api::ListClustersResponse> ListClusters(const Backend& backend,
                                                       const api::ListClustersRequest& request);

}  // namespace sharder
