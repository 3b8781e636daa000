// sharderctl drain and uncordon.
#include "sharder/ctl/drain.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "sharder/base/text.h"
#include "sharder/ctl/poller.h"

namespace sharder {
namespace {

// A write that was decided before the cordon can land behind a count, but no later than this.
constexpr absl::Duration kLatestWrite = absl::Seconds(5);

const api::Shard* ShardNamed(const api::Ring& ring, const std::string& name) {
  for (const api::Shard& shard : ring.shards()) {
    if (shard.name() == name) return &shard;
  }
  return nullptr;
}

std::string WhyNotCurrent(const api::Ring& ring) {
  if (ring.unsettled_reasons().empty()) return "the sharder is catching up with the ring";
  return absl::StrJoin(ring.unsettled_reasons(), "; ");
}

struct ShardOfRing {
  std::string ring;
  api::Shard shard;
};

// The sharder knows which Lease stands for a shard, also for Flux and among Leases of one name.
absl::StatusOr<ShardOfRing> LocateShard(Session& session) {
  const std::string name = session.invocation().arg(0);
  api::GetStatusRequest request;
  request.set_ring(session.invocation().ring);
  request.set_skip_counts(true);
  const absl::StatusOr<api::GetStatusResponse> status =
      session.Ask(request, std::min(session.call_timeout(), absl::Minutes(1)));
  if (!status.ok()) return status.status();

  ShardOfRing found;
  std::vector<std::string> rings;
  std::vector<std::string> shards;
  for (const api::Ring& ring : status->rings()) {
    for (const api::Shard& shard : ring.shards()) {
      shards.push_back(shard.name());
      if (shard.name() != name) continue;
      found = {ring.name(), shard};
      rings.push_back(ring.name());
    }
  }
  if (rings.empty()) {
    return absl::NotFoundError(
        absl::StrCat("there is no shard ", Quoted(name), "; the shards are: ", FirstFew(shards)));
  }
  if (rings.size() > 1) {
    return absl::InvalidArgumentError(absl::StrCat("several rings have a shard ", Quoted(name),
                                                   "; pick one with --ring: ", FirstFew(rings)));
  }
  if (found.shard.lease_uid().empty()) {
    return absl::NotFoundError(absl::StrCat("shard ", Quoted(name), " has no Lease to annotate: ",
                                            found.shard.lease_name(), " does not exist"));
  }
  return found;
}

absl::Status SetCordon(KubeClient& kube, const api::Shard& shard, bool cordoned) {
  // The uid keeps a kubeconfig for the wrong cluster from cordoning a shard of the same name there.
  const Json annotations =
      Json::Object({{std::string(kCordonAnnotation), cordoned ? Json("true") : Json(nullptr)}});
  const Json patch = Json::Object(
      {{"metadata", Json::Object({{"uid", shard.lease_uid()}, {"annotations", annotations}})}});
  const absl::Status status =
      kube.Call({.method = "PATCH",
                 .target = LeaseResource().Path(shard.lease_namespace(), shard.lease_name()),
                 .content_type = kMergePatchType,
                 .body = patch.text()})
          .status();
  if (status.ok()) return status;
  const int code = HttpCodeOf(status);
  const bool elsewhere = code == 404 || code == 409 || code == 422;
  const absl::Status failure = kube.Failure(
      absl::StrCat("annotate Lease ", QualifiedName(shard.lease_namespace(), shard.lease_name())),
      status);
  return {failure.code(),
          absl::StrCat(failure.message(),
                       elsewhere ? "; is your kubeconfig for the sharder's control cluster?" : "")};
}

// "drain a && drain b" must not judge b by a view that lacks a's cordon.
Outcome AwaitDrainable(Session& session, const ShardOfRing& target) {
  return Await(session, {.ring = target.ring,
                         .promising = [](const api::Ring&) { return true; },
                         .awaited = [&](const api::Ring& ring) -> absl::StatusOr<std::string> {
                           if (!ring.current()) return WhyNotCurrent(ring);
                           const absl::Status drainable = CheckDrainable(ring, target.shard.name());
                           if (!drainable.ok()) return drainable;
                           return "";
                         }});
}

}  // namespace

absl::Status CheckDrainable(const api::Ring& ring, const std::string& shard) {
  for (const api::Shard& other : ring.shards()) {
    if (other.name() != shard && other.state() == "ready" && !other.cordoned()) {
      return absl::OkStatus();
    }
  }
  return absl::FailedPreconditionError(
      absl::StrCat("not draining ", Quoted(shard), ": it is the last available shard of ring ",
                   Quoted(ring.name()), "; start or uncordon another first"));
}

absl::StatusOr<std::string> DrainProgress::Awaited(const api::Ring& ring, absl::Time now) {
  const std::optional<absl::Time> empty_since = std::exchange(empty_since_, std::nullopt);
  if (!ring.current()) return WhyNotCurrent(ring);
  const api::Shard* shard = ShardNamed(ring, shard_);
  if (shard != nullptr && shard->receives_objects()) {
    return absl::FailedPreconditionError(
        absl::StrCat("do not stop ", Quoted(shard_), ": ",
                     shard->cordoned() ? "it has become the last available shard; it stays cordoned"
                                       : "it is no longer cordoned"));
  }
  const api::ShardCounts counts = shard != nullptr ? shard->objects() : api::ShardCounts();
  left_behind_ = counts.unmanaged();
  if (const uint32_t left = counts.main() + counts.controlled(); left > 0) {
    std::string text = absl::StrCat(CountOf(left, "object"), " left on ", shard_);
    if (counts.draining() > 0) absl::StrAppend(&text, ", ", counts.draining(), " to acknowledge");
    if (ring.queues().drains_stuck() > 0) text += "; drains are stuck, see \"sharderctl problems\"";
    return text;
  }
  if (!ring.gaps().empty()) {
    const api::Gap& gap = ring.gaps(0);
    return absl::StrCat("cannot count objects in ", ClusterPhrase(gap.cluster()), ": ",
                        gap.error());
  }
  // The rest of the ring may never settle, as when another shard's drains are stuck. But a whole
  // cluster is let go of last, by a Secret that no count includes.
  empty_since_ = empty_since.value_or(now);
  const bool by_cluster = ring.settings().partition_by() == "Cluster";
  if (ring.settled() || (!by_cluster && now - *empty_since_ >= kLatestWrite)) return "";
  return absl::StrCat(shard_, " is empty; making sure that it stays so");
}

Outcome RunDrain(Session& session) {
  absl::StatusOr<KubeClient> kube = session.Kube();
  if (!kube.ok()) return kube.status();
  const absl::StatusOr<ShardOfRing> target = LocateShard(session);
  if (!target.ok()) return target.status();
  const std::string& name = target->shard.name();

  Outcome outcome = AwaitDrainable(session, *target);
  if (!outcome.ok() || *outcome != ExitCode::kOk) return outcome;
  if (absl::Status set = SetCordon(*kube, target->shard, true); !set.ok()) return set;
  session.Note(
      absl::StrCat("Cordoned ", name, "; \"sharderctl uncordon ", name, "\" undoes that."));

  DrainProgress progress(name);
  outcome = Await(
      session,
      {.ring = target->ring,
       .promising = [](const api::Ring& ring) { return ring.settled(); },
       .awaited = [&](const api::Ring& ring) { return progress.Awaited(ring, absl::Now()); }});
  if (!outcome.ok() || *outcome != ExitCode::kOk) return outcome;
  if (progress.left_behind() > 0) {
    session.Note(absl::StrCat("Warning: ", name, " is still on the label of ",
                              CountOf(progress.left_behind(), "object"),
                              " that the ring does not manage, and that no other shard will get."));
  }
  session.Conclude(absl::StrCat("Shard ", name, " is drained and safe to stop."),
                   Json::Object({{"ring", target->ring},
                                 {"shard", name},
                                 {"cordoned", true},
                                 {"unmanaged", int64_t{progress.left_behind()}}}));
  return outcome;
}

Outcome RunUncordon(Session& session) {
  absl::StatusOr<KubeClient> kube = session.Kube();
  if (!kube.ok()) return kube.status();
  const absl::StatusOr<ShardOfRing> target = LocateShard(session);
  if (!target.ok()) return target.status();
  if (absl::Status set = SetCordon(*kube, target->shard, false); !set.ok()) return set;
  const std::string& name = target->shard.name();
  session.Conclude(absl::StrCat("Shard ", name, " is uncordoned."),
                   Json::Object({{"ring", target->ring}, {"shard", name}, {"cordoned", false}}));
  return ExitCode::kOk;
}

}  // namespace sharder
