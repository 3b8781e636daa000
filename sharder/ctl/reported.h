// Reads back the problems that the leader has written into a ring's status.
#pragma once

#include <string>
#include <vector>

#include "sharder/ctl/kube_client.h"
#include "sharder/status/summary.h"

namespace sharder {

// Those that are not among `known`. A condition has only messages, so each one's kind and age come
// from its Event. Without that, its kind is kNotReady or kReported.
std::vector<Problem> ReportedProblems(KubeClient& kube, const std::string& ring_uid,
                                      const RingStatus& status, const std::vector<Problem>& known);

}  // namespace sharder
