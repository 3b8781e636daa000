#include "sharder/fleet/intake.h"

namespace sharder {
namespace {

constexpr int kClustersPerTurn = 4;
constexpr absl::Duration kPauseBetweenTurns = absl::Milliseconds(10);

}  // namespace

void Intake::Add(Ticket ticket, std::function<void()> work) {
  waiting_[std::move(ticket)] = std::move(work);
  turn_.RingWithin(kPauseBetweenTurns);
}

void Intake::TakeTurn() {
  for (int i = 0; i < kClustersPerTurn && !idle(); ++i)
    waiting_.extract(waiting_.begin()).mapped()();
  if (!idle()) turn_.RingAfter(kPauseBetweenTurns);
}

}  // namespace sharder
