#include <algorithm>
#include <cstdlib>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "test/catch.h"
#include "test/sim/seeded/simulation.h"

namespace sharder::sim {
namespace {

std::vector<std::string> TraceOf(uint64_t seed) {
  std::vector<std::string> lines;
  Simulate(seed, {.trace = [&](const std::string& line) { lines.push_back(line); }});
  return lines;
}

TEST_CASE("every promise holds under seeded faults", "[seeds]") {
  const char* wanted = std::getenv("SIM_SEEDS");
  const int seeds = wanted == nullptr ? 2000 : std::stoi(wanted);
  int object_writes = 0;
  int fences = 0;
  for (int seed = 1; seed <= seeds; ++seed) {
    const Outcome outcome = Simulate(seed);
    if (outcome.violation) FAIL_CHECK(DescribeFailure(seed, {}, *outcome.violation));
    object_writes += outcome.object_writes;
    fences += outcome.fences;
  }
  // Runs in which nothing happens would pass as well.
  CHECK(object_writes > 10 * seeds);
  CHECK(fences > seeds / 2);
}

TEST_CASE("a seed replays exactly, with and without a trace", "[seeds]") {
  const uint64_t seed = GENERATE(range(1, 11));
  CAPTURE(seed);
  const std::vector<std::string> first = TraceOf(seed);
  const std::vector<std::string> second = TraceOf(seed);
  REQUIRE(first.size() == second.size());
  const auto [left, right] = std::mismatch(first.begin(), first.end(), second.begin());
  if (left != first.end()) CHECK(*left == *right);
  CHECK(Simulate(seed).steps == Simulate(seed, {.trace = [](const std::string&) {}}).steps);
}

TEST_CASE("without any one of the safety rules and safeguards, a check fails", "[.sabotage]") {
  constexpr uint64_t kPatience = 5000;
  const Sabotage& sabotage = GENERATE(from_range(Sabotages()));
  INFO(sabotage.name << ": " << sabotage.effect);
  const auto caught = [&](uint64_t seed) {
    const std::optional<Violation> violation = Simulate(seed, {.sabotage = &sabotage}).violation;
    return violation && violation->check == sabotage.caught_by &&
           (violation->check != Check::kSafetyRule ||
            absl::StrContains(violation->message,
                              absl::StrCat("rule ", sabotage.name.substr(0, 1))));
  };
  uint64_t seed = 1;
  while (seed <= kPatience && !caught(seed)) ++seed;
  CAPTURE(seed);
  REQUIRE(seed <= kPatience);
  CHECK_FALSE(Simulate(seed).violation.has_value());
}

}  // namespace
}  // namespace sharder::sim
