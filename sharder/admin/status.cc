// GetStatus.
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sharder/admin/answers.h"
#include "sharder/admin/describe.h"
#include "sharder/admin/inspection.h"
#include "sharder/base/text.h"

namespace sharder {
namespace {

void AddShards(const RingInspection& inspection, api::Ring& out) {
  const RingView& view = *inspection.ring.view;
  std::map<std::string, Census::Share> shares;
  if (inspection.census) shares = inspection.census->shards;
  for (const Shard& shard : view.shards()) shares.try_emplace(shard.name);

  for (const auto& [name, share] : shares) {
    api::Shard& shard = *out.add_shards() = DescribeShard(view, name);
    if (!inspection.census) continue;
    api::ShardCounts& counts = *shard.mutable_objects();
    counts.set_main(share.main);
    counts.set_controlled(share.controlled);
    counts.set_draining(share.draining);
    counts.set_pinned(share.pinned);
    counts.set_target(share.target);
    counts.set_unmanaged(share.unmanaged);
  }
}

api::ObjectCounts DescribeCensus(const Census& census) {
  api::ObjectCounts out;
  out.set_total(census.total());
  out.set_in_place(census.in_place);
  out.set_unassigned(census.unassigned.count + census.between_shards);
  out.set_between_shards(census.between_shards);
  out.set_without_live_shard(census.without_live_shard.count);
  out.set_moving(census.moving);
  out.set_held(census.held);
  out.set_draining(census.draining);
  out.set_unmanaged(census.unmanaged);
  return out;
}

api::Queues DescribeQueues(const RingClusterReport& work) {
  api::Queues out;
  out.set_new_objects(work.queues.fresh);
  out.set_failover(work.queues.failover);
  out.set_drain(work.queues.drain);
  out.set_waiting(work.queues.waiting);
  out.set_drains_in_progress(work.drains_in_progress);
  out.set_drains_stuck(work.drains_stuck);
  return out;
}

void AddShardsInDoubt(const RingView& view, std::vector<std::string>& reasons) {
  if (view.available().empty()) reasons.emplace_back("no shard is available");
  for (const Shard& shard : view.shards()) {
    if (shard.away) {
      reasons.push_back(absl::StrCat(shard.name, " is down and within its grace period"));
    } else if (IsAvailable(shard.state) && shard.state != ShardState::kReady) {
      reasons.push_back(absl::StrCat(shard.name, " has stopped renewing its Lease"));
    }
  }
}

void AddPendingWork(const Census& census, const api::Queues& queues,
                    std::vector<std::string>& reasons) {
  const auto add = [&](uint32_t count, absl::string_view noun, absl::string_view state) {
    if (count > 0) reasons.push_back(absl::StrCat(CountOf(count, noun), " ", state));
  };
  add(census.unassigned.count, "object", "unassigned");
  add(census.between_shards, "object", "between shards");
  add(census.without_live_shard.count, "object", "on no live shard");
  add(census.moving, "object", "to move");
  add(queues.drains_stuck(), "drain", "stuck");
}

std::vector<std::string> UnsettledReasons(const Backend& backend, const RingInspection& inspection,
                                          const api::Queues& queues) {
  const RingReport& ring = inspection.ring;
  std::vector<std::string> reasons;
  if (!ring.ready) {
    std::set<std::string> kinds;
    for (const Problem& problem : ring.problems) {
      if (BlocksReadiness(problem.kind)) kinds.emplace(ProblemName(problem.kind));
    }
    reasons.push_back(
        absl::StrCat("the ring is not Ready (",
                     kinds.empty() ? "starting" : FirstFew({kinds.begin(), kinds.end()}), ")"));
  }
  if (ring.view) AddShardsInDoubt(*ring.view, reasons);
  if (inspection.census) AddPendingWork(*inspection.census, queues, reasons);
  if (!inspection.gaps.empty()) {
    const Gap& gap = inspection.gaps.front();
    reasons.push_back(Printable(absl::StrCat("objects in ", ClusterPhrase(gap.cluster),
                                             " could not be counted: ", gap.error)));
  }
  if (!inspection.why_stale.empty()) reasons.push_back(Printable(inspection.why_stale));
  if (!reasons.empty()) return reasons;
  if (backend.in_daemon) {
    if (!ring.settled) reasons.emplace_back("the sharder's last sweep has not come up empty yet");
  } else if (!inspection.census) {
    reasons.emplace_back("only a count or the leader can tell");
  } else if (!ring.settled) {
    reasons.emplace_back("the ring's status does not show the last change to its shards yet");
  }
  return reasons;
}

api::Ring DescribeRing(const Backend& backend, const RingInspection& inspection,
                       const std::optional<std::string>& only) {
  const RingReport& ring = inspection.ring;
  api::Ring out;
  out.set_name(ring.name);
  out.set_ready(ring.ready);
  out.set_current(inspection.fresh && inspection.why_stale.empty());
  if (ring.view) {
    *out.mutable_settings() = DescribeSettings(ring);
    AddShards(inspection, out);
  }
  if (inspection.census) *out.mutable_objects() = DescribeCensus(*inspection.census);
  if (backend.in_daemon) *out.mutable_queues() = DescribeQueues(TotalWork(ring, only));
  for (const RingClusterReport& cluster : ring.clusters) {
    if (only && *only != cluster.cluster) continue;
    for (const WatchReport& watch : cluster.watches) {
      *out.add_watches() = DescribeWatch(ring, cluster.cluster, watch);
    }
  }
  for (const Problem& problem : ring.problems) {
    if (Concerns(problem, only)) *out.add_problems() = DescribeProblem(ring.name, problem);
  }
  for (const Problem& hint : ring.hints) {
    if (Concerns(hint, only)) *out.add_hints() = DescribeProblem(ring.name, hint);
  }
  for (const Gap& gap : inspection.gaps) *out.add_gaps() = DescribeGap(gap);
  for (const std::string& reason : UnsettledReasons(backend, inspection, out.queues())) {
    out.add_unsettled_reasons(reason);
  }
  out.set_settled(out.unsettled_reasons().empty());
  return out;
}

}  // namespace

Pending GetStatus(const Backend& backend, const api::GetStatusRequest& request, Instant deadline,
                  Reply<api::GetStatusResponse> reply) {
  const std::optional<std::string> cluster = ClusterOf(request);
  return Inspect(backend, {request.ring(), cluster, request.skip_counts(), deadline},
                 [&backend, cluster, reply = std::move(reply)](const Inspection& inspection) {
                   api::GetStatusResponse response;
                   response.set_leader(Printable(inspection.leader));
                   for (const RingInspection& ring : inspection.rings) {
                     *response.add_rings() = DescribeRing(backend, ring, cluster);
                   }
                   reply(std::move(response));
                 });
}

}  // namespace sharder
