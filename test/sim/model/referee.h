// Sees every commit and every reconciliation, and records each promise that is broken.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "test/sim/api_server.h"

namespace sharder::sim {

enum class Check {
  // What users are promised.
  kOverlap,        // Two shards reconcile one object at once.
  kChildOrder,     // A child leaves a shard before its owner's acknowledgement or fence.
  kForeignChange,  // The sharder changes more than its own labels.
  kUnsettled,      // In the end, something is not where it belongs.
  kRestless,       // In the end, writing does not stop.
  // A safety rule is broken. That is a fault even where no shard happened to be in the way.
  kSafetyRule,
};

absl::string_view CheckName(Check check);

struct Violation {
  Check check;
  std::string message;
};

class Referee {
 public:
  // For how long after a missing Lease has appeared a move under safety rule 7 may still commit.
  static constexpr absl::Duration kUnfencedMoveWindow = absl::Seconds(10);

  Referee(World& world, Store& control) : world_(world), control_(control) {}

  // Judges the writes of processes whose name starts with "sharder".
  void Watch(ApiServer& cluster);
  void Ignore(Check check) { ignored_.insert(check); }

  void BeginReconciling(const std::string& ring, const std::string& shard,
                        const StoredObject& object);
  void EndReconciling(const std::string& ring, const std::string& shard, const std::string& uid);
  void NoteAcknowledgement(const std::string& shard, const std::string& uid);
  // The previous change of membership or placement has been worked off, and the next begins.
  void NoteChange() { changed_at_ = world_.now(); }

  void Report(Check check, const std::string& message);
  const std::vector<Violation>& violations() const { return violations_; }

  // By the sharder.
  int object_writes() const { return object_writes_; }
  int fences() const { return fences_; }

 private:
  struct LeaseRecord {
    absl::Duration changed_at;  // The spec, or whether there is a Lease at all.
    absl::Duration duration = absl::Seconds(15);
    absl::Duration unfenced_moves_until;
  };

  void NoteRing(const StoredObject& ring);
  void OnLeaseCommit(const Commit& commit, bool by_sharder);
  void JudgeLeaseWrite(const Commit& commit, absl::Duration unchanged_for);
  void JudgeObjectWrite(const Store& store, const Commit& commit);
  void JudgeDeparture(const Store& store, const Commit& commit, const std::string& key);
  bool MayLeave(const std::string& shard);

  World& world_;
  Store& control_;
  std::set<Check> ignored_;
  std::vector<Handle> subscriptions_;
  std::vector<Violation> violations_;
  std::map<std::pair<std::string, std::string>, std::string> reconcilers_;  // By ring and uid.
  // By shard and uid: when the shard last acknowledged the object, and last lost it in any way.
  std::map<std::pair<std::string, std::string>, absl::Duration> acknowledged_;
  std::map<std::pair<std::string, std::string>, absl::Duration> left_;
  std::map<std::string, LeaseRecord> leases_;
  // Shard label keys, each with a kind that its ring has not always listed. The children of such an
  // owner are placed by their key.
  std::set<std::pair<std::string, std::string>> unlisted_;
  absl::Duration changed_at_;
  int object_writes_ = 0;
  int fences_ = 0;
};

}  // namespace sharder::sim
