#include "sharder/membership/moves_in_doubt.h"

#include <algorithm>

#include "sharder/kube/wire/codec.h"
#include "sharder/protocol/fence.h"

namespace sharder {
namespace {

constexpr absl::Duration kDoubtReadInterval = absl::Seconds(2);

}  // namespace

MovesInDoubt::MovesInDoubt(Env& env, std::function<void()> on_change)
    : env_(env), on_change_(std::move(on_change)), check_(env, [this] { Check(); }) {}

void MovesInDoubt::OnSent(const FencedMove& move, Instant deadline) {
  if (abandoned_.contains(move.cluster)) return;
  Entry& entry = entries_[{move.cluster, move.path}];
  if (entry.reply_due < Instant::Future()) PutInDoubt(entry);
  entry.move = move;
  entry.last_sent = env_.Now();
  entry.reply_due = deadline;
  check_.RingBy(deadline);
}

void MovesInDoubt::OnReply(const FencedMove& move, const absl::Status& status) {
  const auto found = entries_.find({move.cluster, move.path});
  if (found == entries_.end()) return;
  Entry& entry = found->second;
  if (!status.ok() && MayTakeEffect(status)) return PutInDoubt(entry);

  entry.reply_due = Instant::Future();
  const bool was_in_doubt = entry.in_doubt_since < Instant::Future();
  if (was_in_doubt && !status.ok()) return;
  entries_.erase(found);
  if (was_in_doubt) on_change_();
}

void MovesInDoubt::Clear() {
  entries_.clear();
  abandoned_.clear();
  read_.reset();
  reader_.reset();
}

void MovesInDoubt::Abandon(const std::string& cluster) {
  abandoned_.insert(cluster);
  std::erase_if(entries_, [&](const auto& entry) { return entry.first.first == cluster; });
}

std::optional<MovesInDoubt::Doubt> MovesInDoubt::oldest() const {
  const auto found = FindOldest();
  if (found == entries_.end()) return std::nullopt;
  return Doubt{found->second.in_doubt_since, found->first.first, found->first.second};
}

void MovesInDoubt::PutInDoubt(Entry& entry) {
  if (entry.reply_due == Instant::Future()) return;
  entry.timed_out_at =
      std::max(entry.timed_out_at, std::exchange(entry.reply_due, Instant::Future()));
  entry.in_doubt_since = std::min(entry.in_doubt_since, env_.Now());
  check_.RingSoon();
  on_change_();
}

// One move is enough to keep the fence, so one read at a time is enough too.
void MovesInDoubt::Check() {
  const Instant now = env_.Now();
  for (auto& [key, entry] : entries_) {
    if (entry.reply_due <= now) PutInDoubt(entry);
    check_.RingBy(entry.reply_due);
  }
  if (read_ != nullptr) return;
  reader_.reset();
  const auto next = FindOldest();
  if (next == entries_.end()) return;
  if (now < next_read_) return check_.RingBy(next_read_);

  const FencedMove& move = next->second.move;
  reader_ = move.client;
  read_ = reader_->Call({.target = move.path, .accept = Accept::kMetadata},
                        [this, key = next->first, now](absl::StatusOr<HttpResponse> reply) {
                          OnRead(key, now, DecodeMetadata(std::move(reply)));
                        });
}

void MovesInDoubt::OnRead(const Key& key, Instant sent, const absl::StatusOr<ObjectMeta>& object) {
  check_.RingSoon();
  if (const auto found = entries_.find(key); found != entries_.end()) {
    Entry& entry = found->second;
    bool settled = absl::IsNotFound(object.status());
    if (object.ok()) {
      const std::string* shard = FindLabel(object->labels, entry.move.label);
      settled = shard == nullptr || *shard != entry.move.shard ||
                sent >= entry.timed_out_at + kSettleByReadAfter;
    }
    // A read says nothing of a move that was sent after it.
    if (settled && sent >= entry.last_sent) {
      entry.in_doubt_since = Instant::Future();
      if (entry.reply_due == Instant::Future()) entries_.erase(found);
      on_change_();
    } else {
      next_read_ = env_.Now() + std::max(kDoubtReadInterval, RetryAfterOf(object.status()));
    }
  }
  read_.reset();
}

MovesInDoubt::Entries::const_iterator MovesInDoubt::FindOldest() const {
  const auto found =
      std::min_element(entries_.begin(), entries_.end(), [](const auto& a, const auto& b) {
        return a.second.in_doubt_since < b.second.in_doubt_since;
      });
  const bool any = found != entries_.end() && found->second.in_doubt_since < Instant::Future();
  return any ? found : entries_.end();
}

}  // namespace sharder
