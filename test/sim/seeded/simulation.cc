#include "test/sim/seeded/simulation.h"

#include <exception>
#include <optional>

#include "test/sim/seeded/chaos.h"
#include "test/sim/seeded/request_budget.h"
#include "test/sim/seeded/wait_monitor.h"
#include "test/sim/seeded/weather.h"

namespace sharder::sim {
namespace {

// Time for a silent watch to be replaced, a shard to be fenced and its Lease to be orphaned, and
// for a problem that only one of two sharders saw to drop out of the status.
constexpr absl::Duration kTimeToSettle = absl::Minutes(6);
// Time for the last faults to play out: a shard that was cut off may still have to exit.
constexpr absl::Duration kAftermath = absl::Seconds(35);
// Longer than any watch lasts.
constexpr absl::Duration kQuietTime = absl::Seconds(85);

class Simulation {
 public:
  explicit Simulation(Testbed& bed) : bed_(bed), world_(bed.world) {}

  void Inflict() {
    // A backlog costs as much as fifty other runs.
    if (world_.Between(1, 300) == 1) {
      Backlog();
    } else if (world_.Chance(0.08)) {
      HinderedFailover();
    } else if (world_.Chance(0.15)) {
      LongOutage();
    } else {
      const Weather weather(bed_.network);
      world_.Chance(0.25) ? OneChangeAtATime() : EverythingAtOnce();
    }
    chaos_.Heal();
    Pass(kAftermath);
    chaos_.Heal();
  }

  // A replica whose view is still stale may write once more, so it is the last quiet spell that
  // counts.
  void SettleAndFallSilent() {
    absl::Duration last_write = world_.now();
    std::string last_target;
    const Handle hook = bed_.network.Intercept([&](const Call& call, Fate&) {
      if (!call.is_write() || call.About("/sharding-system/leases")) return;
      last_write = world_.now();
      last_target = std::string(call.path());
    });
    const absl::Duration deadline = world_.now() + kTimeToSettle + bed_.options.sync_period;
    while (!failed()) {
      const std::string fault =
          bed_.Await([this] { return bed_.Unsettled(); }, deadline - world_.now());
      if (!fault.empty()) return bed_.referee.Report(Check::kUnsettled, fault);
      Pass(last_write + kQuietTime - world_.now());
      if (world_.now() >= last_write + kQuietTime && bed_.Unsettled().empty()) return;
      if (world_.now() > deadline) {
        return bed_.referee.Report(Check::kRestless, "writes go on, the last to " + last_target);
      }
    }
  }

  void SometimesCountCosts() {
    const ModelShard* shard = chaos_.AnyRunningShard();
    if (!failed() && shard != nullptr && world_.Chance(0.2))
      CheckCostOfChanges(bed_, shard->name());
  }

 private:
  bool failed() const { return !bed_.referee.violations().empty(); }
  void Pass(absl::Duration duration) {
    static_cast<void>(world_.RunUntil([this] { return failed(); }, duration));
  }

  void EverythingAtOnce() {
    bed_.referee.Ignore(Check::kChildOrder);
    const Handle ambush = chaos_.Ambush();
    for (int events = world_.Between(5, 25); events > 0 && !failed(); --events) {
      Pass(AnyScale(world_, absl::Seconds(20)));
      const int choice = world_.Between(0, 9);
      if (choice < 4) {
        chaos_.ChangePlacement();
      } else if (choice < 7) {
        chaos_.Disturb();
      } else {
        chaos_.Strike();
      }
    }
    Pass(AnyScale(world_, absl::Seconds(40)));
  }

  void OneChangeAtATime() {
    world_.Trace("chaos", "makes one change at a time");
    for (int changes = world_.Between(2, 4); changes > 0 && !failed(); --changes) {
      Pass(absl::Seconds(3));
      // Under heavy faults that can take any time, so the run goes on to its end instead.
      if (!bed_.Await([this] { return bed_.Misplaced(); }, absl::Minutes(2)).empty()) return;
      bed_.referee.NoteChange();
      chaos_.ChangePlacement();
      for (int faults = world_.Between(0, 3); faults > 0; --faults) {
        Pass(AnyScale(world_, absl::Seconds(2)));
        chaos_.Disturb();
      }
    }
    Pass(absl::Seconds(20));
  }

  // With little else going wrong, a sharder has no excuse for a stall, and writes can commit late.
  void LongOutage() {
    bed_.referee.Ignore(Check::kChildOrder);
    Pass(AnyScale(world_, absl::Seconds(40)) + absl::Seconds(2));
    std::optional<Weather> weather;
    if (world_.Chance(0.2)) weather.emplace(bed_.network);
    const absl::Duration duration = world_.Between(absl::Seconds(15), absl::Seconds(180));
    const absl::Duration end = world_.now() + duration;
    for (int outages = world_.Between(1, 2); outages > 0; --outages) chaos_.BeginOutage(duration);
    chaos_.LoseShard(world_.Chance(0.5) ? duration : AnyScale(world_, duration));
    for (int events = world_.Between(0, 3); events > 0 && !failed(); --events) {
      Pass(AnyScale(world_, duration / 3));
      world_.Chance(0.5) ? chaos_.CreateObject(*world_.Pick(bed_.clusters()))
                         : chaos_.ChangePlacement();
    }
    Pass(end - world_.now() + absl::Seconds(5));
  }

  // By chance alone, an outage seldom meets the one failover that it could spoil.
  void HinderedFailover() {
    bed_.referee.Ignore(Check::kChildOrder);
    chaos_.StartAllShards();
    Pass(world_.Between(absl::Seconds(20), absl::Seconds(40)));
    const absl::Duration duration = world_.Between(absl::Seconds(20), absl::Seconds(150));
    chaos_.HinderFailover(duration);
    Pass(duration + absl::Seconds(5));
  }

  void Backlog() {
    bed_.referee.Ignore(Check::kChildOrder);
    Pass(absl::Seconds(5));
    ApiServer& cluster = *world_.Pick(bed_.clusters());
    chaos_.RestoreBackup(cluster, world_.Between(absl::Seconds(20), absl::Seconds(100)));
    for (int creates = 0; creates < 10 && !failed(); ++creates) {
      chaos_.CreateObject(cluster);
      Pass(absl::Seconds(10));
    }
  }

  Testbed& bed_;
  World& world_;
  Hindrances hindrances_{bed_.network};
  Chaos chaos_{bed_, hindrances_};
  WaitMonitor waits_{bed_, hindrances_, chaos_.replicas()};
  RequestBudget budget_{bed_};
};

}  // namespace

Outcome Simulate(uint64_t seed, const RunOptions& options) {
  Testbed bed(seed);
  if (options.trace) bed.world.TraceTo(options.trace);
  bed.options.sync_period = absl::Minutes(bed.world.Chance(0.5) ? 1 : 5);
  Simulation simulation(bed);
  Handle sabotage;
  if (options.sabotage != nullptr) {
    for (const Check check : {Check::kChildOrder, Check::kHeldUp, Check::kUnreported, Check::kStorm,
                              Check::kSafetyRule}) {
      if (check != options.sabotage->caught_by) bed.referee.Ignore(check);
    }
    sabotage = options.sabotage->apply(bed);
  }
  try {
    simulation.Inflict();
    if (options.sabotage == nullptr || options.sabotage->caught_by == Check::kUnsettled ||
        options.sabotage->caught_by == Check::kStorm) {
      simulation.SettleAndFallSilent();
      simulation.SometimesCountCosts();
    }
  } catch (const std::exception& error) {
    bed.referee.Report(Check::kRestless, error.what());
  }
  Outcome outcome{.steps = bed.world.steps(),
                  .simulated = bed.world.now(),
                  .object_writes = bed.referee.object_writes(),
                  .fences = bed.referee.fences()};
  if (!bed.referee.violations().empty()) outcome.violation = bed.referee.violations().front();
  return outcome;
}

std::string DescribeFailure(uint64_t seed, const RunOptions& options, const Violation& violation) {
  return absl::StrCat("seed ", seed, ": ", CheckName(violation.check), " ", violation.message,
                      "\n  replay: build/test/simulate --trace --seed ", seed,
                      options.sabotage ? absl::StrCat(" --sabotage ", options.sabotage->name) : "");
}

}  // namespace sharder::sim
