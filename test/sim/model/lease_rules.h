// The referee's part that holds the sharder to the rules of docs/safety.md about Leases and moves.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <utility>

#include "test/sim/model/census.h"
#include "test/sim/model/violation.h"

namespace sharder::sim {

// The message of a broken rule starts with "rule N".
class LeaseRules {
 public:
  // For this long after a missing Lease has appeared, a move under rule 7 may still be sent.
  static constexpr absl::Duration kTimeToNoticeLease = absl::Seconds(15);

  using Reporter = std::function<void(Check, const std::string& message)>;

  LeaseRules(World& world, const Census& census, Reporter report)
      : world_(world), census_(census), report_(std::move(report)) {}

  void OnCommit(const Commit& commit);
  // The bytes of a write leave that would take an owner or a child off `shard`.
  void OnMoveSent(const std::string& shard, const StoredObject& object, absl::Duration timeout);
  // The sharder has taken an owner off `shard`.
  void OnMoved(const std::string& shard, const StoredObject& owner);

  // Whether objects may leave the shard now with no acknowledgement.
  bool LetsObjectsGo(const std::string& shard) const;
  // When the last move that was sent under rule 7 times out.
  absl::Duration UnfencedMovesUntil(const std::string& shard) const;
  // Whether it has a Lease, and none of its Leases has come or gone since `time`.
  bool HasKeptLeasesSince(const std::string& shard, absl::Duration time) const;
  int fences() const { return fences_; }

 private:
  static constexpr absl::Duration kNever = -absl::InfiniteDuration();

  struct Record {
    ObjectPtr lease;                          // Null while it is missing.
    absl::Duration changed_at;                // The spec, or whether there is a Lease at all.
    absl::Duration gone_at;                   // From when it has been missing for long enough.
    absl::Duration unnoticed_until = kNever;  // It has come back after that.
    bool was_held = false;
  };
  struct Shard {
    std::map<std::string, Record> leases;  // By namespace.
    absl::Duration leases_changed_at = kNever;
    absl::Duration unfenced_moves_until = kNever;
    absl::Duration last_fenced_move = kNever;
  };
  // Whether its Leases let objects leave a shard, and if so, whether they keep it from starting.
  enum class Standing { kInTheWay, kMissing, kFenced };

  const Shard& Find(const std::string& name) const;
  // A fence counts if it lasts for `margin`.
  Standing StandingOf(const Shard& shard, absl::Duration margin) const;
  void JudgeWrite(const Commit& commit, const Record& record);
  void JudgeDeletion(const StoredObject& lease, const Record& record);
  void Break(int rule, const std::string& message);

  World& world_;
  const Census& census_;
  Reporter report_;
  std::map<std::string, Shard> shards_;
  int fences_ = 0;
};

}  // namespace sharder::sim
