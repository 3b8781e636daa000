#include "sharder/ctl/reported.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "sharder/admin/call.h"
#include "sharder/base/text.h"

namespace sharder {
namespace {

// A message is cut to fit into a condition.
bool IsCutFrom(const std::string& message, absl::string_view whole) {
  return absl::StartsWith(whole, absl::StripSuffix(message, "..."));
}

void AddWhatEventsSay(KubeClient& kube, const std::string& ring_uid,
                      std::vector<Problem>& problems) {
  const Query events{.resource = {"", "v1", "events", "Event"},
                     .ns = "default",
                     .field_selector = absl::StrCat("involvedObject.uid=", ring_uid),
                     .whole_objects = true};
  const absl::Time now = absl::Now();
  const auto apply = [&](const Object& event) {
    const std::optional<ProblemKind> kind = ProblemNamed(event.whole["reason"].view());
    for (Problem& problem : problems) {
      if (!kind || !IsCutFrom(problem.message, event.whole["message"].view())) continue;
      // Only the condition says whether the ring is Ready.
      if (BlocksReadiness(*kind) != BlocksReadiness(problem.kind)) continue;
      const absl::Duration age = now - CreationTime(event.whole).value_or(now);
      problem.kind = *kind;
      problem.age = problem.age == kUnknownAge ? age : std::min(problem.age, age);
    }
  };
  kube.List(events, apply).IgnoreError();  // The messages are whole in themselves.
}

}  // namespace

std::vector<Problem> ReportedProblems(KubeClient& kube, const std::string& ring_uid,
                                      const RingStatus& status, const std::vector<Problem>& known) {
  std::vector<Problem> problems;
  for (Problem& problem : ProblemsIn(status)) {
    const auto same = [&](const Problem& read) { return IsCutFrom(problem.message, read.message); };
    if (absl::c_any_of(known, same)) continue;
    problem.age = kUnknownAge;
    problems.push_back(std::move(problem));
  }
  if (!problems.empty()) AddWhatEventsSay(kube, ring_uid, problems);
  // What was read just now is newer than a report of the same kind.
  std::erase_if(problems, [](const Problem& problem) {
    return problem.kind == ProblemKind::kNoShardAvailable ||
           problem.kind == ProblemKind::kLeaseMissing || problem.kind == ProblemKind::kInvalidLease;
  });
  return problems;
}

}  // namespace sharder
