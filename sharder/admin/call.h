// What the admin API's answers are made from, and the form that they share.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "sharder/base/env.h"
#include "sharder/control/sharder.h"
#include "sharder/kube/api_client.h"

namespace sharder {

namespace admin::v1 {}
namespace api = admin::v1;

// Used on the loop only. It outlives the calls that are answered from it.
struct Backend {
  Env& env;
  const SharderView& sharder;
  std::shared_ptr<ApiClient> control;  // For reads that must not come from the daemon's memory.
  std::string version;
  std::string own_namespace;
  std::string own_account;
  Selector default_namespace_selector;
  // False in sharderctl, whose view is one reading of the cluster, with no queues and no watches.
  bool in_daemon = true;

  // Who reads, for messages.
  const char* reader() const { return in_daemon ? "the sharder" : "sharderctl"; }
};

// The age of a problem or a watch in a report that was not made by the daemon.
inline constexpr absl::Duration kUnknownAge = -absl::InfiniteDuration();
// AddExample, for a hint in such a report.
void AddFoundHint(Problem hint, std::vector<Problem>& hints);

template <typename Response>
using Reply = std::function<void(absl::StatusOr<Response>)>;

// An answer that takes time is refused at once, or else replies under the Handle's contract.
using Pending = absl::StatusOr<Handle>;

// Such as GetStatus.
template <typename Request, typename Response>
using Answer = Pending (*)(const Backend&, const Request&, Instant deadline, Reply<Response>);

// Ahead of the time that the caller has left, so that a partial answer still reaches it.
Instant AnswerDeadline(Env& env, absl::Duration left);

// Fails with StandbyError on a standby, and if a request names a ring or cluster that is unknown.
absl::StatusOr<Report> LeaderReport(const Backend& backend, absl::string_view ring = "",
                                    const std::optional<std::string>& cluster = {});

// `leader` is empty if none is known. LeaderNamedBy is empty for any other status.
absl::Status StandbyError(absl::string_view leader);
std::optional<std::string> LeaderNamedBy(const absl::Status& status);

// The errors of these two list the names that exist. A ring is usable once it has a view.
absl::StatusOr<const RingReport*> FindUsableRing(const Report& report, absl::string_view name);
absl::Status CheckCluster(const Report& report, const std::optional<std::string>& cluster);

// The ring's sites, all with `view`. In a large fleet, a site can be a moment behind its ring.
std::vector<ConnectedSite> SitesWith(const Backend& backend,
                                     const std::shared_ptr<const RingView>& view);

// The same with one entry for each resource, for reading single objects in any namespace.
std::vector<ConnectedSite> UnsplitSitesWith(const Backend& backend,
                                            const std::shared_ptr<const RingView>& view);

template <typename Request>
std::optional<std::string> ClusterOf(const Request& request) {
  if (!request.has_cluster()) return std::nullopt;
  return request.cluster();
}

// `the control cluster`, or `cluster "eu-1"`.
std::string ClusterPhrase(absl::string_view cluster);
// The first few of `names`, and how many more there are.
std::string FirstFew(const std::vector<std::string>& names);

}  // namespace sharder
