#include "sharder/status/summary.h"
#include "test/catch.h"

namespace sharder {
namespace {

TEST_CASE("problems are read back from the status that the leader makes of them") {
  const RingView view({.name = "web"}, {{.name = "a"}});
  const auto read_back = [&](std::vector<Problem> problems) {
    return ProblemsIn(Summarize({.view = &view, .problems = std::move(problems)}));
  };
  CHECK(read_back({}).empty());
  CHECK(read_back({{ProblemKind::kNoClusterSelected, "x"}, {ProblemKind::kInvalidRing, "y"}}) ==
        std::vector<Problem>{{ProblemKind::kNotReady, "x"}, {ProblemKind::kNotReady, "y"}});
  // These two have a condition of their own, whose reason is their kind.
  CHECK(read_back({{ProblemKind::kDrainStuck, "x"},
                   {.kind = ProblemKind::kBacklog, .message = "y", .stalled = 1},
                   {ProblemKind::kLeftoverWebhook, "z"}}) ==
        std::vector<Problem>{{ProblemKind::kReported, "x"},
                             {ProblemKind::kBacklog, "y"},
                             {ProblemKind::kLeftoverWebhook, "z"}});
}

}  // namespace
}  // namespace sharder
