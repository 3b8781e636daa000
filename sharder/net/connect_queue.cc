#include "sharder/net/connect_queue.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>

#include "sharder/net/reactor.h"

namespace sharder {
namespace {

// A handshake's work comes some round trips after its turn. Until then the loop may look idle.
constexpr absl::Duration kPauseBetweenRounds = absl::Milliseconds(2);
// A round that other work has made long gets a further turn for each of these.
constexpr absl::Duration kDelayPerExtraTurn = absl::Milliseconds(10);
// With little CPU it is the handshakes that make a round long, and each would be longer still.
constexpr int64_t kMaxTurnsPerRound = 16;

}  // namespace

ConnectQueue::ConnectQueue(Env& env)
    : env_(env), pause_(env, [this] {
        if (!empty()) PostRound();
      }) {}

Handle ConnectQueue::Await(Line line, Instant last_turn, std::function<void()> on_turn) {
  if (!posted_at_ && !pause_.pending()) PostRound();
  return (line == Line::kWorking ? working_ : unproven_).Add(last_turn, std::move(on_turn));
}

void ConnectQueue::PostRound() {
  posted_at_ = std::make_shared<Instant>(env_.Now());
  boost::asio::post(Reactor(), [this, weak = std::weak_ptr(posted_at_)] {
    if (const auto posted_at = weak.lock()) GiveTurns(env_.Now() - *posted_at);
  });
}

void ConnectQueue::GiveTurns(absl::Duration round) {
  posted_at_.reset();
  pause_.RingAfter(kPauseBetweenRounds);
  const int64_t turns = std::min(1 + round / kDelayPerExtraTurn, kMaxTurnsPerRound);
  for (int64_t turn = 0; turn < turns && !empty(); ++turn) {
    working_went_last_ = !working_.empty() && (unproven_.empty() || !working_went_last_);
    (working_went_last_ ? working_ : unproven_).CallFirst();
  }
}

}  // namespace sharder
