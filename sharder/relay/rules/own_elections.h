// Lets a controller win its own leader election on every shard, by keeping the lock in memory. That
// needs no permission, and a new run never waits for the lock of the last one.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/time/time.h"
#include "sharder/base/json.h"
#include "sharder/relay/http/api_target.h"
#include "sharder/relay/http/message.h"

namespace sharder {

// Whether an instance outside the ring still leads, as during the rollout that adds the wrapper.
bool IsStillHeld(JsonView lease, absl::Time now);

// For one run of the controller.
class OwnElections {
 public:
  // `names` are shell patterns for the locks' names. With none, a Lease that is read early is one.
  explicit OwnElections(std::vector<std::string> names) : names_(std::move(names)) {}

  // The controller has listed one of the ring's resources, so it is past a plain election.
  void NoteWorkHasBegun() { at_work_ = true; }
  // The key of the lock that the request is about, or nothing if it is about no election.
  std::optional<std::string> LockOf(const ApiTarget& target, const HttpMessage& request);
  bool IsTaken(const std::string& lock) const { return !locks_.at(lock).body.empty(); }
  // Starts from the real Lease, as if nobody held it.
  void Inherit(const std::string& lock, absl::string_view lease);
  HttpMessage Answer(const std::string& lock, const HttpMessage& request);
  // For a request that is about no lock. True once, when it looks like one that was not recognised.
  bool IsPolled(const ApiTarget& target, const HttpMessage& request);

 private:
  struct Lock {
    std::string content_type;
    std::string body;  // Empty while it does not exist.
  };

  bool IsElection(const ApiTarget& target, const std::string& name,
                  const HttpMessage& request) const;

  const std::vector<std::string> names_;
  bool at_work_ = false;
  int64_t writes_ = 0;
  std::string last_read_;
  int64_t reads_in_a_row_ = 0;
  std::map<std::string, Lock> locks_;
};

}  // namespace sharder
