#include "test/sim/world.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>

#include "absl/strings/str_format.h"

namespace sharder::sim {
namespace {

constexpr int64_t kMaxStepsAtOneTime = 1'000'000;
constexpr absl::Duration kNever = absl::Hours(24 * 365 * 100);

class Cancellation final : public Operation {
 public:
  explicit Cancellation(std::function<void()> cancel) : cancel_(std::move(cancel)) {}
  ~Cancellation() override { cancel_(); }

 private:
  std::function<void()> cancel_;
};

}  // namespace

Handle OnDestroy(std::function<void()> cancel) {
  return std::make_unique<Cancellation>(std::move(cancel));
}

absl::Time World::wall_time() const { return absl::FromUnixSeconds(1'767'225'600) + now(); }

void World::Post(absl::Duration delay, std::function<void()> event) {
  if (delay >= kNever) return;
  // A Duration counts quarters of a nanosecond, and an event must never come early.
  delay = std::max(delay, absl::ZeroDuration()) + absl::Nanoseconds(0.75);
  const int64_t due = now_ + absl::ToInt64Nanoseconds(delay);
  events_.push_back({due, posted_++, std::move(event)});
  std::push_heap(events_.begin(), events_.end(), Later);
}

Handle World::After(absl::Duration delay, std::function<void()> event) {
  auto slot = std::make_shared<std::function<void()>>(std::move(event));
  Post(delay, [slot] {
    if (*slot) std::exchange(*slot, nullptr)();
  });
  return OnDestroy([slot] { std::exchange(*slot, nullptr); });
}

Handle World::Every(absl::Duration period, std::function<void()> event) {
  auto owned = std::make_shared<std::function<void()>>(std::move(event));
  Repeat(period, owned);
  return OnDestroy([owned] {});
}

void World::Repeat(absl::Duration period, const std::weak_ptr<std::function<void()>>& event) {
  Post(period, [this, period, event] {
    const auto run = event.lock();
    if (!run) return;
    (*run)();
    Repeat(period, event);
  });
}

void World::RunFor(absl::Duration duration) {
  const int64_t until = now_ + absl::ToInt64Nanoseconds(duration);
  while (Step(until)) {
  }
}

bool World::RunUntil(const std::function<bool()>& done, absl::Duration limit) {
  const int64_t until = now_ + absl::ToInt64Nanoseconds(limit);
  while (!done()) {
    if (!Step(until)) return done();
  }
  return true;
}

absl::Duration World::Between(absl::Duration low, absl::Duration high) {
  return low + absl::Microseconds(Random() % (absl::ToInt64Microseconds(high - low) + 1));
}

std::function<void(const std::string&)> World::DefaultSink() {
  if (std::getenv("SIM_TRACE") == nullptr) return nullptr;
  return [](const std::string& line) { absl::FPrintF(stderr, "%s\n", line); };
}

bool World::Later(const Event& a, const Event& b) {
  return a.due != b.due ? a.due > b.due : a.order > b.order;
}

bool World::Step(int64_t until) {
  if (events_.empty() || events_.front().due > until) {
    now_ = until;
    steps_at_this_time_ = 0;
    return false;
  }
  std::pop_heap(events_.begin(), events_.end(), Later);
  const Event event = std::move(events_.back());
  events_.pop_back();
  if (event.due != now_) steps_at_this_time_ = 0;
  if (++steps_at_this_time_ > kMaxStepsAtOneTime) {
    throw std::runtime_error("busy loop: events keep coming while time stands still");
  }
  now_ = event.due;
  ++steps_;
  event.run();
  return true;
}

void World::WriteTrace(absl::string_view who, absl::string_view text) {
  sink_(absl::StrFormat("%9.3f %-10s %s", absl::ToDoubleSeconds(now()), who, text));
}

}  // namespace sharder::sim
