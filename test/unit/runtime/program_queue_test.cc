#include "sharder/runtime/program_queue.h"

#include <algorithm>
#include <deque>
#include <vector>

#include "test/catch.h"
#include "test/sim/network.h"
#include "test/sim/process.h"

namespace sharder {
namespace {

using absl::Milliseconds;
using absl::Seconds;

// A program's name is the index of its caller.
struct QueueRig {
  // Runs a program again and again, as a cluster's credentials do.
  struct Caller {
    Command command;
    absl::Duration takes;
    absl::Duration pause;
    Handle step;
    int successes = 0;
    int failures = 0;
    absl::Duration longest_wait;
  };

  Caller& Add(absl::Duration takes, absl::Duration pause = absl::InfiniteDuration()) {
    Call(callers.emplace_back(Caller{{.program = std::to_string(callers.size()),
                                      .fleet_history = std::make_shared<RunHistory>()},
                                     takes,
                                     pause}));
    return callers.back();
  }

  void Call(Caller& caller) {
    caller.step = queue.Run(caller.command, [&, asked = env.Now()](const auto& output) {
      ++(output.ok() ? caller.successes : caller.failures);
      caller.longest_wait = std::max(caller.longest_wait, env.Now() - asked);
      caller.step = env.After(output.ok() ? caller.pause : Seconds(1), [&] { Call(caller); });
    });
  }

  Handle Start(const Command& command, const ProgramQueue::Callback& done) {
    const absl::Duration takes = callers.at(std::stoul(command.program)).takes;
    most_running = std::max(most_running, ++running);
    const std::shared_ptr<Operation> timer =
        env.After(std::min(takes, command.timeout), [done, in_time = takes < command.timeout] {
          done(in_time ? absl::StatusOr<std::string>("") : absl::DeadlineExceededError(""));
        });
    return sim::OnDestroy([this, timer] { --running; });
  }

  sim::World world;
  sim::Network network{world};
  sim::Process env{network, "sharder"};
  size_t running = 0;
  size_t most_running = 0;
  ProgramQueue queue{env, [this](const Command& command, const ProgramQueue::Callback& done) {
                       return Start(command, done);
                     }};
  std::deque<Caller> callers;
};

TEST_CASE_METHOD(QueueRig, "Many programs run a few at a time, and none is stopped") {
  const absl::Duration takes = GENERATE(Milliseconds(50), Seconds(4));
  for (int i = 0; i < 200; ++i) Add(takes);
  world.RunFor(absl::Minutes(2));
  CHECK(most_running == ProgramQueue::kPlaces);
  for (const Caller& caller : callers) CHECK((caller.successes == 1 && caller.failures == 0));
}

TEST_CASE_METHOD(QueueRig, "A tenth of the programs hang, and the others are not kept waiting") {
  std::vector<Caller*> healthy;
  for (int i = 0; i < 1000; ++i) {
    Caller& caller = Add(Milliseconds(50), Seconds(35));
    if (i % 10 != 0) healthy.push_back(&caller);
    world.RunFor(Milliseconds(35));
  }
  int index = 0;
  for (Caller& caller : callers) {
    if (index++ % 10 == 0) caller.takes = absl::Hours(1);
  }
  world.RunFor(absl::Minutes(5));
  CHECK(most_running == ProgramQueue::kPlaces);
  for (const Caller* caller : healthy) {
    CHECK(caller->failures == 0);
    // A token that lasts a minute is renewed at least 15 s ahead.
    CHECK(caller->longest_wait < Seconds(10));
  }

  callers.front().takes = Milliseconds(50);
  CHECK(world.RunUntil([&] { return callers.front().successes == 2; }, absl::Minutes(3)));
}

TEST_CASE_METHOD(QueueRig, "Programs that all take long are given their time") {
  for (int i = 0; i < 30; ++i) Add(Seconds(20));
  world.RunFor(absl::Minutes(5));
  for (const Caller& caller : callers) CHECK(caller.successes == 1);
}

TEST_CASE_METHOD(QueueRig, "Cancelling a run, started or not, frees its place") {
  for (size_t i = 0; i < 2 * ProgramQueue::kPlaces; ++i) Add(absl::Hours(1));
  world.RunFor(Seconds(1));
  callers.clear();
  CHECK(running == 0);
  const Caller& next = Add(Milliseconds(50));
  world.RunFor(Milliseconds(60));
  CHECK(next.successes == 1);
}

TEST_CASE_METHOD(QueueRig,
                 "A slow program that has worked is not taken for one of those that hang") {
  const Caller& slow = Add(Seconds(8), Seconds(1));
  for (int i = 0; i < 50; ++i) Add(Milliseconds(50), Seconds(1));
  world.RunFor(Seconds(30));
  for (size_t i = 1; i <= 25; ++i) callers[i].takes = absl::Hours(1);
  world.RunFor(absl::Minutes(5));
  CHECK(slow.failures == 0);
  CHECK(slow.successes > 25);
}

TEST_CASE_METHOD(QueueRig, "A slow program that starts among many that hang gets a second try") {
  for (int i = 0; i < 22; ++i) Add(Milliseconds(50));
  world.RunFor(Seconds(1));
  for (int i = 0; i < 25; ++i) Add(absl::Hours(1));
  const Caller& slow = Add(Seconds(4));
  for (int i = 0; i < 25; ++i) Add(absl::Hours(1));
  world.RunFor(Seconds(90));
  CHECK(slow.failures == 1);
  CHECK(slow.successes == 1);
}

}  // namespace
}  // namespace sharder
