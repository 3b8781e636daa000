// sharderctl drain and uncordon.
#include "absl/strings/str_cat.h"
#include "sharder/base/text.h"
#include "sharder/ctl/drain_progress.h"
#include "sharder/ctl/poller.h"

namespace sharder {
namespace {

struct ShardOfRing {
  std::string ring;
  api::Shard shard;
};

// The sharder knows which Lease stands for a shard, also for Flux and among Leases of one name.
absl::StatusOr<ShardOfRing> LocateShard(Session& session) {
  const std::string name = session.invocation().arg(0);
  const std::string& ns = session.invocation().ns;
  const auto status = session.GetStatus(session.invocation().ring, Detail::kShards,
                                        std::min(session.call_timeout(), absl::Minutes(1)));
  if (!status.ok()) return status.status();

  ShardOfRing found;
  std::vector<std::string> rings;
  std::vector<std::string> shards;
  for (const api::Ring& ring : status->rings()) {
    for (const api::Shard& shard : ring.shards()) {
      if (!ns.empty() && shard.lease_namespace() != ns) continue;
      shards.push_back(shard.name());
      if (shard.name() != name) continue;
      found = {ring.name(), shard};
      rings.push_back(ring.name());
    }
  }
  if (rings.empty()) {
    return absl::NotFoundError(absl::StrCat("there is no shard ", Quoted(name),
                                            ns.empty() ? "" : " in namespace " + Quoted(ns),
                                            "; the shards are: ", FirstFew(shards)));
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
                         .worth_counting = [](const api::Ring&) { return true; },
                         .awaited = [&](const api::Ring& ring) -> absl::StatusOr<std::string> {
                           if (!ring.current()) return WhyNotCurrent(ring);
                           const absl::Status drainable = CheckDrainable(ring, target.shard.name());
                           if (!drainable.ok()) return drainable;
                           return "";
                         }});
}

}  // namespace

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
  outcome = Await(session, {.ring = target->ring,
                            .worth_counting = [](const api::Ring& ring) { return ring.settled(); },
                            .awaited =
                                [&](const api::Ring& ring) {
                                  return progress.Awaited(ring, absl::Now(),
                                                          !session.router().read_cluster());
                                }});
  if (!outcome.ok() || *outcome != ExitCode::kOk) return outcome;
  if (progress.left_behind() > 0) {
    session.Note(absl::StrCat("Warning: ", name, " is still on the label of ",
                              CountOf(progress.left_behind(), "object"),
                              " that the ring does not manage, and that no other shard will get."));
  }
  session.PrintResult(absl::StrCat("Shard ", name, " is drained and safe to stop."),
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
  session.PrintResult(absl::StrCat("Shard ", name, " is uncordoned."),
                      Json::Object({{"ring", target->ring}, {"shard", name}, {"cordoned", false}}));
  return ExitCode::kOk;
}

}  // namespace sharder
