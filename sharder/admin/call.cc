#include "sharder/admin/call.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "sharder/base/text.h"
#include "sharder/status/hints.h"

namespace sharder {
namespace {

constexpr absl::string_view kLeaderPayload = "sharder/leader";

absl::StatusOr<const RingReport*> FindRing(const Report& report, absl::string_view name) {
  std::vector<std::string> names;
  for (const RingReport& ring : report.rings) {
    if (ring.name == name) return &ring;
    names.push_back(ring.name);
  }
  return absl::NotFoundError(
      absl::StrCat("there is no ring ", Quoted(name), "; the rings are: ", FirstFew(names)));
}

}  // namespace

absl::Status StandbyError(absl::string_view leader) {
  absl::Status status = absl::FailedPreconditionError(
      leader.empty() ? "this replica is a standby, and knows of no leader; see its log"
                     : absl::StrCat("this replica is a standby; ask the leader, ", Quoted(leader)));
  status.SetPayload(kLeaderPayload, absl::Cord(leader));
  return status;
}

void AddFoundHint(Problem hint, std::vector<Problem>& hints) {
  hint.age = kUnknownAge;
  AddExample(std::move(hint), hints);
}

Instant AnswerDeadline(Env& env, absl::Duration left) {
  return env.Now() + left - std::min(left / 4, absl::Seconds(1));
}

absl::StatusOr<Report> LeaderReport(const Backend& backend, absl::string_view ring,
                                    const std::optional<std::string>& cluster) {
  Report report = backend.sharder.MakeReport();
  if (!report.ready) {
    return absl::UnavailableError("the sharder has not reached its control cluster; see its log");
  }
  if (!report.leading) return StandbyError(report.leader == report.identity ? "" : report.leader);
  if (!report.synced) {
    return absl::UnavailableError("the sharder has not listed its rings yet; see its log");
  }
  if (auto found = FindRing(report, ring); !ring.empty() && !found.ok()) return found.status();
  if (absl::Status known = CheckCluster(report, cluster); !known.ok()) return known;
  return report;
}

std::optional<std::string> LeaderNamedBy(const absl::Status& status) {
  const auto payload = status.GetPayload(kLeaderPayload);
  if (!payload) return std::nullopt;
  return std::string(*payload);
}

absl::StatusOr<const RingReport*> FindUsableRing(const Report& report, absl::string_view name) {
  absl::StatusOr<const RingReport*> ring = FindRing(report, name);
  if (!ring.ok() || (*ring)->view) return ring;
  for (const Problem& problem : (*ring)->problems) {
    if (BlocksReadiness(problem.kind)) {
      return absl::FailedPreconditionError(
          absl::StrCat("ring ", Quoted(name), " is not running: ", problem.message));
    }
  }
  return absl::UnavailableError(
      absl::StrCat("the sharder has not read the Leases of ring ", Quoted(name), " yet"));
}

absl::Status CheckCluster(const Report& report, const std::optional<std::string>& cluster) {
  if (!cluster || cluster->empty()) return absl::OkStatus();
  std::vector<std::string> names;
  for (const ClusterReport& known : report.clusters) {
    if (known.name == *cluster) return absl::OkStatus();
    if (!known.name.empty()) names.push_back(known.name);
  }
  return absl::NotFoundError(absl::StrCat("there is no ", ClusterPhrase(*cluster),
                                          "; the provided clusters are: ", FirstFew(names)));
}

std::vector<ConnectedSite> SitesWith(const Backend& backend,
                                     const std::shared_ptr<const RingView>& view) {
  std::vector<ConnectedSite> sites = backend.sharder.Sites(view->spec().name);
  for (auto& [site, client] : sites) site = std::make_shared<const Site>(site->WithRing(view));
  return sites;
}

std::vector<ConnectedSite> UnsplitSitesWith(const Backend& backend,
                                            const std::shared_ptr<const RingView>& view) {
  std::vector<ConnectedSite> sites = SitesWith(backend, view);
  for (auto& [site, client] : sites) site = std::make_shared<const Site>(site->Unsplit());
  return sites;
}

std::string ClusterPhrase(absl::string_view cluster) {
  return cluster.empty() ? "the control cluster" : absl::StrCat("cluster ", Quoted(cluster));
}

std::string FirstFew(const std::vector<std::string>& names) {
  constexpr std::ptrdiff_t kFew = 8;
  if (names.empty()) return "none";
  const std::ptrdiff_t shown = std::min(std::ssize(names), kFew);
  std::string text = Printable(absl::StrJoin(names.begin(), names.begin() + shown, ", "));
  if (shown < std::ssize(names)) absl::StrAppend(&text, " and ", names.size() - shown, " more");
  return text;
}

}  // namespace sharder
