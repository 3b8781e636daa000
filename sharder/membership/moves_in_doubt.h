// The moves off one shard that may commit yet, although nobody waits for their reply any more.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "sharder/base/alarm.h"
#include "sharder/membership/membership.h"

namespace sharder {

// Rule 6 of docs/safety.md. A time-out ends the wait and not the write, so each such move is
// followed until a later write or a read settles it.
class MovesInDoubt {
 public:
  struct Doubt {
    Instant since;
    std::string cluster;
    std::string path;
  };

  // `on_change` says that oldest() may have changed, and must only set an alarm.
  MovesInDoubt(Env& env, std::function<void()> on_change);

  // With no OnReply by `deadline`, as when the request is cancelled, the move is in doubt.
  void OnSent(const FencedMove& move, Instant deadline);
  void OnReply(const FencedMove& move, const absl::Status& status);
  void Clear();
  // Forgets a cluster's moves, and follows none there until FollowAll or Clear.
  void Abandon(const std::string& cluster);
  void FollowAll() { abandoned_.clear(); }

  // Empty if no move is in doubt.
  std::optional<Doubt> oldest() const;

 private:
  using Key = std::pair<std::string, std::string>;  // Cluster and path.
  // All attempts to move one object.
  struct Entry {
    FencedMove move;
    Instant last_sent;
    Instant reply_due = Instant::Future();       // Of the attempt that is on its way.
    Instant in_doubt_since = Instant::Future();  // Of the first that is not settled.
    Instant timed_out_at = Instant::Past();      // Of the last of those.
  };
  using Entries = std::map<Key, Entry>;

  void PutInDoubt(Entry& entry);
  void Check();
  void OnRead(const Key& key, Instant sent, const absl::StatusOr<ObjectMeta>& object);
  Entries::const_iterator FindOldest() const;

  Env& env_;
  const std::function<void()> on_change_;
  Entries entries_;
  std::set<std::string> abandoned_;
  Instant next_read_ = Instant::Past();
  std::shared_ptr<ApiClient> reader_;  // Outlives `read_`.
  Handle read_;
  Alarm check_;
};

}  // namespace sharder
