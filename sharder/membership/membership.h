// Which shards a ring has, and when objects may leave one that is not available.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sharder/kube/api_client.h"
#include "sharder/kube/event_recorder.h"
#include "sharder/membership/turns.h"
#include "sharder/protocol/fence.h"
#include "sharder/protocol/ring.h"
#include "sharder/protocol/ring_view.h"
#include "sharder/status/report.h"

namespace sharder {

// One object's move off a shard that is not available.
struct FencedMove {
  std::string shard;
  std::string label;  // The key of the label that names the shard.
  std::string cluster;
  std::string path;
  std::shared_ptr<ApiClient> client;
};

// What lists of every resource in every cluster say of the objects on a shard.
enum class ShardObjects { kNone, kSome, kUnknown };

class Membership {
 public:
  struct Callbacks {
    // shards() or Problems() has changed.
    std::function<void()> on_change;
    // A RequestFence that was refused may now succeed.
    std::function<void()> on_fenced;
    std::function<Handle(const std::string& shard, std::function<void(ShardObjects)> done)> search;
    // A process that has objects, but is not one of shards(), has started or stopped. Optional.
    std::function<void()> on_outsiders_changed;
  };

  // For Flux's shards if the ring says so, and else for those that hold labelled Leases.
  // `upkeep` is shared by all rings, for the writes to Leases that no failover waits for.
  static std::unique_ptr<Membership> For(ApiClient& leases, Turns& upkeep, EventRecorder& events,
                                         const RingSpec& spec, Callbacks callbacks);
  virtual ~Membership() = default;

  // False, with nothing changed, if `spec` draws its shards from other Leases.
  [[nodiscard]] virtual bool Configure(const RingSpec& spec) = 0;

  // Whether the Leases have been read, so that shards() means something.
  virtual bool synced() const = 0;
  virtual const std::vector<Shard>& shards() const = 0;
  virtual std::vector<Problem> Problems() const = 0;
  // What to tell an operator who has no shard.
  virtual std::string HowToStartShard() const = 0;

  // Whether a move off `shard` may be sent at this very moment.
  virtual bool IsFenced(const std::string& shard) const = 0;
  // The same, and sets about making it so, or keeping it so. `cluster` has an object on the shard.
  // Whoever is refused asks again within a few seconds.
  virtual bool RequestFence(const std::string& shard, const std::string& cluster) = 0;
  // A clause that says what a refused RequestFence waits for.
  virtual std::string WhyNotFenced(const std::string& shard) const = 0;
  // Such a move is about to be sent. Returns the limits within which a Lease that we hold protects
  // it, if there is one. A move that is cancelled needs no EndMove.
  virtual std::optional<WriteLimits> BeginMove(const FencedMove& /*move*/) { return std::nullopt; }
  virtual void EndMove(const FencedMove& /*move*/, const absl::Status& /*status*/,
                       bool /*timed_out*/) {}
  // Such a move has succeeded.
  virtual void NoteProgress(const std::string& shard, const std::string& cluster) = 0;

  // Whether a process may be reconciling objects with this label, or with none if it is empty.
  virtual bool MayBeRunning(const std::string& shard) const = 0;
};

}  // namespace sharder
