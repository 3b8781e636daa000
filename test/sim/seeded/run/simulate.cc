// Runs many seeds of the simulation, or replays one.
#include <CLI/CLI.hpp>
#include <cstdio>
#include <map>
#include <string>

#include "absl/strings/str_format.h"
#include "sharder/base/assert.h"
#include "test/sim/seeded/simulation.h"

namespace sharder::sim {
namespace {

int RunSeeds(uint64_t first, uint64_t count, const RunOptions& options) {
  Outcome total;
  int64_t failures = 0;
  int64_t object_writes = 0;
  for (uint64_t done = 1; done <= count; ++done) {
    const uint64_t seed = first + done - 1;
    const Outcome outcome = Simulate(seed, options);
    if (outcome.violation) {
      ++failures;
      absl::PrintF("%s\n", DescribeFailure(seed, options, *outcome.violation));
    }
    total.steps += outcome.steps;
    total.simulated += outcome.simulated;
    total.fences += outcome.fences;
    object_writes += outcome.object_writes;
    if (done % 5000 == 0 || done == count) {
      absl::PrintF("%d seeds, %d failed: %.1f simulated hours, %d steps, %d writes, %d fences\n",
                   done, failures, absl::ToDoubleHours(total.simulated), total.steps, object_writes,
                   total.fences);
    }
    std::fflush(stdout);
  }
  return failures == 0 ? 0 : 1;
}

int Main(int argc, char** argv) {
  uint64_t first = 1;
  uint64_t count = 1;
  bool trace = false;
  std::string sabotage;
  std::map<std::string, const Sabotage*> sabotages;
  for (const Sabotage& entry : Sabotages()) sabotages[std::string(entry.name)] = &entry;

  CLI::App app("Runs the sharder under seeded faults, and exits with 1 if a check fails.");
  app.add_option("--seed", first, "The first seed");
  app.add_option("--count", count, "How many seeds to run");
  app.add_flag("--trace", trace, "Print every request, commit, fault and log line");
  app.add_option("--sabotage", sabotage, "Take out a safety rule or a safeguard")
      ->check(CLI::IsMember(sabotages));
  CLI11_PARSE(app, argc, argv);

  assertions_enabled = true;
  RunOptions options;
  if (!sabotage.empty()) options.sabotage = sabotages.at(sabotage);
  if (trace) options.trace = [](const std::string& line) { absl::PrintF("%s\n", line); };
  return RunSeeds(first, count, options);
}

}  // namespace
}  // namespace sharder::sim

int main(int argc, char** argv) { return sharder::sim::Main(argc, argv); }
