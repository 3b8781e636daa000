#include "sharder/ctl/drain_progress.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "sharder/base/text.h"

namespace sharder {
namespace {

// A write that was decided before the cordon can land behind a count. Nearly all have landed by
// then, and the object of one that has not is drained or fails over.
constexpr absl::Duration kLatestWrite = absl::Seconds(5);

const api::Shard* ShardNamed(const api::Ring& ring, const std::string& name) {
  for (const api::Shard& shard : ring.shards()) {
    if (shard.name() == name) return &shard;
  }
  return nullptr;
}

}  // namespace

std::string WhyNotCurrent(const api::Ring& ring) {
  if (ring.unsettled_reasons().empty()) return "the sharder is catching up with the ring";
  return absl::StrJoin(ring.unsettled_reasons(), "; ");
}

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

absl::StatusOr<std::string> DrainProgress::Awaited(const api::Ring& ring, absl::Time now,
                                                   bool by_sharder) {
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
  const bool stayed_empty = now - *empty_since_ >= kLatestWrite;
  if (stayed_empty ? ring.settled() || !by_cluster : ring.settled() && by_sharder) return "";
  return absl::StrCat(shard_, " is empty; making sure that it stays so");
}

}  // namespace sharder
