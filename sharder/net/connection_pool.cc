#include "sharder/net/connection_pool.h"

#include <algorithm>
#include <utility>

namespace sharder {
namespace {

// Below the idle limits of common load balancers, and of cpprestsdk itself.
constexpr absl::Duration kIdleTimeout = absl::Seconds(25);
// Each connection takes some 100 KiB. Once there are more than one cluster can use, as in a fleet,
// a pool keeps only one for that long.
constexpr int kCrowdedAt = 300;
constexpr absl::Duration kCrowdedIdleTimeout = absl::Seconds(1);

}  // namespace

ConnectionPool::ConnectionPool(Env& env, Resolver& resolver, ConnectQueue& turns,
                               const Endpoint& endpoint)
    : env(env),
      resolver(resolver),
      route(Route::Parse(endpoint)),
      takes_turns(endpoint.of_fleet),
      expiry_(env, [this] { CloseExpired(); }),
      turns_(turns) {}

std::unique_ptr<Connection> ConnectionPool::Take() {
  while (!idle_.empty()) {
    Idle last = std::move(idle_.back());
    idle_.pop_back();
    // The spare must outlive a watch's connection that is put back and taken again.
    if (!idle_.empty()) idle_.back().until = idle_.back().since + kIdleTimeout;
    if (env.Now() < last.until && last.connection->Reusable()) return std::move(last.connection);
  }
  return nullptr;
}

Handle ConnectionPool::Await(std::function<void(std::unique_ptr<Connection>)> done) {
  if (!turn_) AwaitTurn();
  return waiters_.Add(env.Now(), std::move(done));
}

void ConnectionPool::Put(std::unique_ptr<Connection> connection) {
  if (!waiters_.empty() && connection->Reusable()) return waiters_.CallFirst(std::move(connection));
  if (Connection::OpenCount() > kCrowdedAt) {
    const Instant soon = env.Now() + kCrowdedIdleTimeout;
    for (Idle& spare : idle_) spare.until = std::min(spare.until, soon);
  }
  idle_.push_back({std::move(connection), env.Now(), env.Now() + kIdleTimeout});
  expiry_.RingBy(idle_.front().until);
}

void ConnectionPool::MoveTo(ConnectQueue::Line line) {
  if (line_ == line) return;
  line_ = line;
  if (turn_) AwaitTurn();
}

void ConnectionPool::AwaitTurn() {
  turn_ = turns_.Await(line_, last_turn_, [this] { OnTurn(); });
}

void ConnectionPool::OnTurn() {
  turn_.reset();
  if (waiters_.empty()) return;
  last_turn_ = env.Now();
  line_ = ConnectQueue::Line::kUnproven;
  waiters_.CallFirst(nullptr);
  if (!waiters_.empty()) AwaitTurn();
}

void ConnectionPool::CloseExpired() {
  std::erase_if(idle_, [now = env.Now()](const Idle& idle) { return idle.until <= now; });
  if (!idle_.empty()) expiry_.RingAt(idle_.front().until);
}

}  // namespace sharder
