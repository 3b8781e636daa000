// Gives a fleet's clusters turns to open a connection, as fast as the loop gets through them.
//
// A TLS handshake costs the loop as much as many requests. A thousand that begin together would
// stand in front of each reply for seconds. Here, all I/O that is ready goes between two turns.
#pragma once

#include <functional>
#include <memory>

#include "sharder/base/alarm.h"
#include "sharder/base/env.h"
#include "sharder/net/waiters.h"

namespace sharder {

// A turn never waits for a server. The queue must outlive its Handles.
class ConnectQueue {
 public:
  // Whether a server has been seen to work since its last turn. The two lines alternate, so that a
  // thousand clusters that fail leave half of the turns to the rest, and still get to recover.
  enum class Line { kWorking, kUnproven };

  explicit ConnectQueue(Env& env);

  // In each line, whoever has gone longest without a turn is next.
  [[nodiscard]] Handle Await(Line line, Instant last_turn, std::function<void()> on_turn);

 private:
  bool empty() const { return working_.empty() && unproven_.empty(); }
  void PostRound();
  void GiveTurns(absl::Duration round);

  Env& env_;
  Waiters<> working_;
  Waiters<> unproven_;
  bool working_went_last_ = false;
  // Set while a round is posted. The reactor outlives us, and holds it weakly.
  std::shared_ptr<Instant> posted_at_;
  Alarm pause_;
};

}  // namespace sharder
