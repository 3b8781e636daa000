// ListProblems.
#include <algorithm>
#include <deque>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sharder/admin/answers.h"
#include "sharder/admin/describe.h"
#include "sharder/admin/inspection.h"
#include "sharder/admin/lookup.h"
#include "sharder/base/alarm.h"
#include "sharder/base/text.h"

namespace sharder {
namespace {

// Every new object is unassigned for a moment, so one is a problem only if it still is after this.
constexpr absl::Duration kSecondLookDelay = absl::Seconds(1);

// Objects of one ring that a count found with no live shard, and those of the examples among them
// that a second look confirmed.
struct Suspects {
  const RingInspection& inspection;
  const Census::Unreconciled& unreconciled;
  std::string kind;
  std::string state;  // Completes "they are".
  std::deque<std::optional<api::Problem>> confirmed;
};

// When the object lost its shard, as nearly as the cluster tells.
absl::Time UnreconciledSince(const RingInspection& inspection, const Finding& finding) {
  if (!inspection.fresh) return absl::InfinitePast();
  if (finding.decision().from.empty()) return std::max(finding.created, inspection.fresh->created);
  const Shard* shard = inspection.ring.view->Find(finding.decision().from);
  for (const Lease& lease : inspection.fresh->leases) {
    if (shard != nullptr && lease.meta.uid == shard->lease_uid) {
      return ParseTimestamp(lease.spec.renew_time).value_or(absl::InfinitePast());
    }
  }
  return absl::InfinitePast();
}

std::string WhyUnreconciled(const RingSpec& ring, const Decision& decision) {
  const std::string where =
      decision.from.empty() ? "unlabelled" : absl::StrCat("still on ", Quoted(decision.from));
  if (!decision.writes()) {
    return absl::StrCat(where, ", as ", Describe(decision.reason));
  }
  return absl::StrCat(where, ": the sharder has not yet given it to ", decision.to,
                      ring.moves_whole_families() ? "; it may be waiting for its family" : "");
}

class ProblemSearch : public Operation {
 public:
  ProblemSearch(const Backend& backend, std::optional<std::string> cluster, Instant deadline,
                Reply<api::ListProblemsResponse> reply)
      : backend_(backend),
        cluster_(std::move(cluster)),
        deadline_(deadline),
        reply_(std::move(reply)),
        second_look_(backend.env, [this] { LookAgain(); }) {}

  absl::Status Start(const std::string& ring) {
    Pending inspection =
        Inspect(backend_, {ring, cluster_, false, deadline_ - 2 * kSecondLookDelay},
                [this](Inspection result) { OnInspection(std::move(result)); });
    if (!inspection.ok()) return inspection.status();
    work_.push_back(*std::move(inspection));
    return absl::OkStatus();
  }

 private:
  void OnInspection(Inspection inspection) {
    inspection_ = std::move(inspection);
    for (const RingInspection& ring : inspection_.rings) {
      if (!ring.census) continue;
      if (ring.census->unassigned.count > 0) {
        suspects_.push_back({ring, ring.census->unassigned, "Unassigned", "unassigned"});
      }
      if (ring.census->without_live_shard.count > 0) {
        suspects_.push_back(
            {ring, ring.census->without_live_shard, "NoLiveShard", "on no live shard"});
      }
    }
    second_look_.RingAfter(suspects_.empty() ? absl::ZeroDuration() : kSecondLookDelay);
  }

  void LookAgain() {
    for (Suspects& suspects : suspects_) {
      const std::vector<ConnectedSite> sites =
          UnsplitSitesWith(backend_, suspects.inspection.ring.view);
      for (const Census::Example& example : suspects.unreconciled.examples) {
        for (const ConnectedSite& cluster : sites) {
          if (cluster.site->cluster == example.cluster) LookAgainAt(example, cluster, suspects);
        }
      }
    }
    if (unfinished_ == 0) Finish();
  }

  void LookAgainAt(const Census::Example& example, const ConnectedSite& cluster,
                   Suspects& suspects) {
    for (const size_t resource : cluster.site->Served()) {
      if (cluster.site->api(resource).name() != example.resource) continue;
      ++unfinished_;
      std::optional<api::Problem>& slot = suspects.confirmed.emplace_back();
      work_.push_back(
          LookUp(backend_, {cluster, {resource, example.ns, example.name}, deadline_},
                 [this, &example, &suspects, &slot](const absl::StatusOr<Finding>& finding) {
                   slot = Confirm(suspects, example, finding);
                   if (--unfinished_ == 0) Finish();
                 }));
    }
  }

  std::optional<api::Problem> Confirm(const Suspects& suspects, const Census::Example& example,
                                      const absl::StatusOr<Finding>& finding) const {
    if (absl::IsNotFound(finding.status())) return std::nullopt;
    api::Problem problem;
    problem.set_kind(suspects.kind);
    problem.set_ring(suspects.inspection.ring.name);
    problem.set_cluster(Printable(example.cluster));
    problem.set_resource(example.resource.ToString());
    problem.set_object(Printable(QualifiedName(example.ns, example.name)));
    if (!finding.ok()) {
      problem.set_message(Printable(finding.status().message()));
      return problem;
    }
    const Decision& decision = finding->decision();
    // Flux's main instance may be reconciling an object that has no shard.
    if (IsUnmanaged(decision) || decision.reason == Reason::kReconciling ||
        suspects.inspection.ring.view->IsAvailable(decision.from)) {
      return std::nullopt;
    }
    problem.set_message(WhyUnreconciled(suspects.inspection.ring.view->spec(), decision));
    const absl::Time since = UnreconciledSince(suspects.inspection, *finding);
    if (since != absl::InfinitePast()) {
      const int64_t seconds = absl::ToInt64Seconds(backend_.env.WallTime() - since);
      problem.set_age_seconds(static_cast<double>(std::max<int64_t>(seconds, 0)));
    }
    return problem;
  }

  void AddKnown(const std::string& ring, const std::vector<Problem>& problems,
                const std::vector<Problem>& hints) {
    for (const Problem& hint : hints) {
      if (Concerns(hint, cluster_)) *response_.add_hints() = DescribeProblem(ring, hint);
    }
    for (const Problem& problem : problems) {
      if (Concerns(problem, cluster_)) *response_.add_problems() = DescribeProblem(ring, problem);
    }
  }

  void AddGaps(const RingInspection& inspection) {
    const std::vector<Problem>& known = inspection.ring.problems;
    for (const Gap& gap : inspection.gaps) {
      const bool explained = std::any_of(known.begin(), known.end(), [&](const Problem& problem) {
        return BlocksReadiness(problem.kind) && problem.cluster == gap.cluster &&
               (problem.resource.empty() || problem.resource == gap.resource);
      });
      if (explained) continue;
      api::Problem& problem = *response_.add_problems();
      problem.set_kind("NotCounted");
      problem.set_ring(inspection.ring.name);
      problem.set_cluster(Printable(gap.cluster));
      problem.set_resource(gap.resource);
      problem.set_message(Printable(
          absl::StrCat("cannot list objects in ", ClusterPhrase(gap.cluster), ": ", gap.error)));
    }
  }

  void AddConfirmed(const Suspects& suspects) {
    const int before = response_.problems_size();
    for (const std::optional<api::Problem>& problem : suspects.confirmed) {
      if (problem) *response_.add_problems() = *problem;
    }
    const size_t more = suspects.unreconciled.count - suspects.unreconciled.examples.size();
    if (more == 0 || response_.problems_size() == before) return;
    api::Problem& rest = *response_.add_problems();
    rest.set_kind(suspects.kind);
    rest.set_ring(suspects.inspection.ring.name);
    rest.set_message(absl::StrCat(more, " more ", more == 1 ? "is " : "are ", suspects.state));
  }

  void Finish() {
    AddKnown("", inspection_.problems, inspection_.hints);
    for (const RingInspection& ring : inspection_.rings) {
      AddKnown(ring.ring.name, ring.ring.problems, ring.ring.hints);
      AddGaps(ring);
      for (const Suspects& suspects : suspects_) {
        if (&suspects.inspection == &ring) AddConfirmed(suspects);
      }
    }
    std::exchange(reply_, nullptr)(std::move(response_));
  }

  const Backend& backend_;
  const std::optional<std::string> cluster_;
  const Instant deadline_;
  Reply<api::ListProblemsResponse> reply_;
  Inspection inspection_;
  std::vector<Suspects> suspects_;
  api::ListProblemsResponse response_;
  int unfinished_ = 0;
  Alarm second_look_;
  std::vector<Handle> work_;
};

}  // namespace

Pending ListProblems(const Backend& backend, const api::ListProblemsRequest& request,
                     Instant deadline, Reply<api::ListProblemsResponse> reply) {
  auto search =
      std::make_unique<ProblemSearch>(backend, ClusterOf(request), deadline, std::move(reply));
  if (absl::Status started = search->Start(request.ring()); !started.ok()) return started;
  return Handle(std::move(search));
}

}  // namespace sharder
