#include "sharder/status/summary.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "sharder/base/text.h"

namespace sharder {
namespace {

constexpr size_t kMaxListed = 5;
constexpr size_t kMaxMessageBytes = 512;
constexpr char kAllIsWell[] = "the ring's resources are being sharded";

// Many problems of one kind must not hide another, so the first of each kind comes before the rest.
template <typename Predicate>
std::string ListProblems(const std::vector<Problem>& problems, Predicate include) {
  std::set<ProblemKind> kinds;
  std::vector<const Problem*> listed;
  std::vector<const Problem*> rest;
  for (const Problem& problem : problems) {
    if (include(problem)) (kinds.insert(problem.kind).second ? listed : rest).push_back(&problem);
  }
  listed.insert(listed.end(), rest.begin(), rest.end());
  std::vector<std::string> messages;
  for (const Problem* problem : listed) {
    if (messages.size() == kMaxListed) {
      messages.push_back(
          absl::StrCat("and ", listed.size() - kMaxListed, " more; see `sharderctl problems`"));
      break;
    }
    messages.push_back(Truncated(problem->message, kMaxMessageBytes));
  }
  return absl::StrJoin(messages, "\n");
}

std::string ListProblemsOf(const std::vector<Problem>& problems, ProblemKind kind) {
  return ListProblems(problems, [kind](const Problem& problem) { return problem.kind == kind; });
}

Condition ReadyCondition(const std::vector<Problem>& problems) {
  std::string message =
      ListProblems(problems, [](const Problem& problem) { return BlocksReadiness(problem.kind); });
  if (!message.empty()) return {"Ready", false, "ReconciliationFailed", std::move(message)};
  message = ListProblems(problems, [](const Problem& problem) {
    return problem.kind != ProblemKind::kLeftoverWebhook &&
           problem.kind != ProblemKind::kPolicyUnavailable;
  });
  return {"Ready", true, "ReconciliationSucceeded",
          message.empty() ? kAllIsWell : std::move(message)};
}

Condition AssignedCondition(const std::vector<Problem>& problems) {
  const auto first = std::find_if(problems.begin(), problems.end(), KeepsFromShards);
  if (first == problems.end()) {
    return {"ObjectsAssigned", true, "NoneWaiting", "no object has waited long for a live shard"};
  }
  return {"ObjectsAssigned", false, std::string(ProblemName(first->kind)),
          ListProblems(problems, KeepsFromShards)};
}

void AddClusters(const RingFacts& facts, RingStatus& status) {
  std::map<std::string, std::string> failing = FailingClusters(facts.problems);
  for (const std::string& cluster : facts.unassessed_clusters) {
    failing.try_emplace(cluster, "no answer yet");
  }
  status.selected_clusters = facts.selected_clusters;
  status.ready_clusters =
      std::max<int64_t>(0, facts.selected_clusters - static_cast<int64_t>(failing.size()));
  for (const auto& [name, message] : failing) {
    if (status.failing_clusters.size() == kMaxListed) break;
    status.failing_clusters.emplace_back(name.empty() ? "(control cluster)" : name,
                                         Truncated(message, kMaxMessageBytes));
  }
}

}  // namespace

RingStatus RingStatus::Parse(JsonView status) {
  const JsonView clusters = status["clusters"];
  RingStatus parsed{.observed_generation = status["observedGeneration"].integer().value_or(0),
                    .shards = status["shards"].integer().value_or(0),
                    .available_shards = status["availableShards"].integer().value_or(0),
                    .selected_clusters = clusters["selected"].integer().value_or(0),
                    .ready_clusters = clusters["ready"].integer().value_or(0)};
  for (const JsonView cluster : clusters["failing"].elements()) {
    parsed.failing_clusters.emplace_back(cluster["name"].view(), cluster["message"].view());
  }
  for (const JsonView condition : status["conditions"].elements()) {
    parsed.conditions.push_back({condition["type"].string(), condition["status"].view() == "True",
                                 condition["reason"].string(), condition["message"].string(),
                                 condition["lastTransitionTime"].string()});
  }
  return parsed;
}

RingStatus Summarize(const RingFacts& facts) {
  RingStatus status{.observed_generation = facts.generation,
                    .conditions = {ReadyCondition(facts.problems)}};
  AddClusters(facts, status);
  std::vector<Condition>& conditions = status.conditions;
  if (std::string message = ListProblemsOf(facts.problems, ProblemKind::kLeftoverWebhook);
      !message.empty()) {
    conditions.push_back({"WebhookRemoved", false, "LeftoverWebhook", std::move(message)});
  }
  if (facts.view == nullptr) {
    // Its Leases cannot be read, so it has not got as far as any cluster.
    Condition assigned = AssignedCondition(facts.problems);
    if (!assigned.status && facts.selected_clusters == 0) {
      conditions.push_back(std::move(assigned));
    }
    return status;
  }

  status.shards = static_cast<int64_t>(facts.view->shards().size());
  status.available_shards = static_cast<int64_t>(facts.view->available().size());
  if (status.available_shards > 0) {
    conditions.push_back({"ShardsAvailable", true, "ShardsAvailable", "a shard is available"});
  } else {
    conditions.push_back({"ShardsAvailable", false, "NoShardAvailable",
                          ListProblemsOf(facts.problems, ProblemKind::kNoShardAvailable)});
  }
  conditions.push_back(AssignedCondition(facts.problems));
  if (facts.policy_active) {
    conditions.push_back(
        {"AdmissionPolicyActive", true, "PolicyApplied", "the API server labels new objects"});
  } else if (facts.view->spec().admission_policy) {
    std::string message = ListProblemsOf(facts.problems, ProblemKind::kPolicyUnavailable);
    conditions.push_back({"AdmissionPolicyActive", false,
                          message.empty() ? "PolicyPending" : "PolicyUnavailable",
                          message.empty() ? "the policy is being applied" : std::move(message)});
  }
  return status;
}

std::vector<Problem> ProblemsIn(const RingStatus& status) {
  std::vector<Problem> problems;
  for (const Condition& condition : status.conditions) {
    const bool is_ready = condition.type == "Ready";
    // The reason is the kind of the first message.
    const std::optional<ProblemKind> named = ProblemNamed(condition.reason);
    if (is_ready ? condition.message == kAllIsWell : condition.status || !named) continue;
    const ProblemKind unknown =
        is_ready && !condition.status ? ProblemKind::kNotReady : ProblemKind::kReported;
    ProblemKind kind = named.value_or(unknown);
    for (const absl::string_view line : absl::StrSplit(condition.message, '\n')) {
      const auto same = std::find_if(problems.begin(), problems.end(),
                                     [&](const Problem& known) { return known.message == line; });
      if (same == problems.end()) {
        problems.push_back({kind, std::string(line)});
      } else if (kind != unknown) {
        same->kind = kind;
      }
      kind = unknown;
    }
  }
  return problems;
}

std::string StatusPatch(const RingStatus& status, const std::vector<std::string>& spec_fields) {
  std::vector<Json> conditions;
  for (const Condition& condition : status.conditions) {
    conditions.push_back(Json::Object({{"type", condition.type},
                                       {"status", condition.status ? "True" : "False"},
                                       {"reason", condition.reason},
                                       {"message", condition.message},
                                       {"observedGeneration", status.observed_generation},
                                       {"lastTransitionTime", condition.last_transition_time}}));
  }
  std::vector<Json> failing;
  for (const auto& [name, message] : status.failing_clusters) {
    failing.push_back(Json::Object({{"name", name}, {"message", message}}));
  }
  Json::Members clusters = {{"selected", status.selected_clusters},
                            {"ready", status.ready_clusters}};
  if (!failing.empty()) clusters.emplace_back("failing", Json::Array(failing));
  const Json value = Json::Object({{"observedGeneration", status.observed_generation},
                                   {"shards", status.shards},
                                   {"availableShards", status.available_shards},
                                   {"clusters", Json::Object(clusters)},
                                   {"conditions", Json::Array(conditions)}});
  std::vector<Json> operations;
  for (const std::string& field : spec_fields) {
    // A move onto itself tests that a member exists.
    const std::string path = "/spec/" + field;
    operations.push_back(Json::Object({{"op", "move"}, {"from", path}, {"path", path}}));
  }
  operations.push_back(Json::Object({{"op", "add"}, {"path", "/status"}, {"value", value}}));
  return Json::Array(operations).text();
}

}  // namespace sharder
