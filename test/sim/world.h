// The one clock, event queue and source of randomness of a simulation.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "sharder/base/handle.h"

namespace sharder::sim {

// A Handle that calls `cancel` when it is destroyed.
Handle OnDestroy(std::function<void()> cancel);

// The same seed and the same calls give the same run. It outlives all that is built on it.
class World {
 public:
  explicit World(uint64_t seed = 1) : random_(seed) {}
  World(const World&) = delete;
  World& operator=(const World&) = delete;

  // True time since the start. No process can read it.
  absl::Duration now() const { return absl::Nanoseconds(now_); }
  absl::Time wall_time() const;

  // Events that are due at the same time run in the order in which they were set.
  void Post(absl::Duration delay, std::function<void()> event);
  [[nodiscard]] Handle After(absl::Duration delay, std::function<void()> event);
  [[nodiscard]] Handle Every(absl::Duration period, std::function<void()> event);

  // These throw if events keep coming while time stands still.
  void RunFor(absl::Duration duration);
  // Asks `done` after each event. False if `limit` passes first.
  [[nodiscard]] bool RunUntil(const std::function<bool()>& done,
                              absl::Duration limit = absl::Minutes(10));
  int64_t steps() const { return steps_; }

  // The standard distributions differ between libraries, so they would not replay a seed.
  uint64_t Random() { return random_(); }
  int Between(int low, int high) { return low + static_cast<int>(Random() % (high - low + 1)); }
  absl::Duration Between(absl::Duration low, absl::Duration high);
  bool Chance(double probability) { return static_cast<double>(Random()) < probability * 0x1p64; }
  template <typename Container>
  decltype(auto) Pick(Container& items) {
    return items[Random() % items.size()];
  }

  // Tracing never changes a run. SIM_TRACE=1 in the environment sends it to standard error.
  void TraceTo(std::function<void(const std::string& line)> sink) { sink_ = std::move(sink); }
  bool tracing() const { return sink_ != nullptr; }
  template <typename... Parts>
  void Trace(absl::string_view who, const Parts&... parts) {
    if (tracing()) WriteTrace(who, absl::StrCat(parts...));
  }

 private:
  struct Event {
    int64_t due = 0;
    int64_t order = 0;
    std::function<void()> run;
  };

  static std::function<void(const std::string&)> DefaultSink();
  static bool Later(const Event& a, const Event& b);
  void Repeat(absl::Duration period, const std::weak_ptr<std::function<void()>>& event);
  bool Step(int64_t until);
  void WriteTrace(absl::string_view who, absl::string_view text);

  std::mt19937_64 random_;
  std::function<void(const std::string&)> sink_ = DefaultSink();
  int64_t now_ = 0;
  int64_t posted_ = 0;
  int64_t steps_ = 0;
  int64_t steps_at_this_time_ = 0;
  std::vector<Event> events_;  // A heap.
};

}  // namespace sharder::sim
