// What a client and its requests share: idle connections, and the wait for one in a fleet.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "sharder/base/alarm.h"
#include "sharder/base/env.h"
#include "sharder/net/connect_queue.h"
#include "sharder/net/connection.h"
#include "sharder/net/resolver.h"
#include "sharder/net/waiters.h"

namespace sharder {

class ConnectionPool {
 public:
  ConnectionPool(Env& env, Resolver& resolver, ConnectQueue& turns, const Endpoint& endpoint);

  // The most recently used one, so that those left over from a burst expire. Null for none.
  std::unique_ptr<Connection> Take();
  // Calls back with a connection that has become idle, or with null if a turn to open one comes
  // first. The Handle must not outlive the pool.
  [[nodiscard]] Handle Await(std::function<void(std::unique_ptr<Connection>)> done);
  void Put(std::unique_ptr<Connection> connection);
  void CloseIdle() { idle_.clear(); }
  // Where the pool waits for its next turn, if it waits already too.
  void MoveTo(ConnectQueue::Line line);

  Env& env;
  Resolver& resolver;
  const absl::StatusOr<std::shared_ptr<const Route>> route;
  const bool takes_turns;
  std::string good_address;  // Of the host's several, the one that last answered.

 private:
  struct Idle {
    std::unique_ptr<Connection> connection;
    Instant since;
    Instant until;
  };

  void AwaitTurn();
  void OnTurn();
  void CloseExpired();

  std::vector<Idle> idle_;
  Alarm expiry_;

  Waiters<std::unique_ptr<Connection>> waiters_;
  ConnectQueue& turns_;
  Handle turn_;  // One place for all the waiters, so that their number delays no other pool.
  Instant last_turn_ = env.Now();
  ConnectQueue::Line line_ = ConnectQueue::Line::kUnproven;
};

}  // namespace sharder
