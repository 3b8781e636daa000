#include "sharder/fleet/cluster_queue.h"

namespace sharder {
namespace {

constexpr int kClustersPerTurn = 4;
constexpr absl::Duration kPauseBetweenTurns = absl::Milliseconds(10);

}  // namespace

void ClusterQueue::Add(Key key, std::function<void()> work) {
  waiting_[std::move(key)] = std::move(work);
  turn_.RingWithin(kPauseBetweenTurns);
}

void ClusterQueue::TakeTurn() {
  for (int i = 0; i < kClustersPerTurn && !idle(); ++i)
    waiting_.extract(waiting_.begin()).mapped()();
  if (!idle()) turn_.RingAfter(kPauseBetweenTurns);
}

}  // namespace sharder
