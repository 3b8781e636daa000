#include "sharder/assign/write/stalls.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sharder/assign/write/retries.h"
#include "sharder/base/text.h"
#include "sharder/protocol/decide.h"

namespace sharder {
namespace {

// Leaves time for the status and the Event to be written within a minute.
constexpr absl::Duration kStalledAfter = absl::Seconds(45);
constexpr absl::Duration kStallCheckPeriod = absl::Seconds(2);
// A shard whose moves fail gets a rest between two fences. That wait is not the cause.
constexpr absl::Duration kFailureExplainsFence = absl::Seconds(30);
constexpr size_t kMaxShardsNamed = 3;

using Brake = Throttle::Flow::Brake;

// What holds up all of a resource's objects alike is told without an example. It would change from
// one moment to the next, and each change would be an Event.
bool IsAboutTheQueue(ProblemKind cause) {
  return cause == ProblemKind::kThrottled || cause == ProblemKind::kSlowWrites ||
         cause == ProblemKind::kBacklog;
}

}  // namespace

Stalls::Stalls(const SiteContext& context, WorkQueue& queue, const Membership& membership,
               const Families& families)
    : context_(context),
      queue_(queue),
      membership_(membership),
      families_(families),
      check_(context.env, [this] { Check(); }) {}

void Stalls::KeepChecking() { check_.RingWithin(kStallCheckPeriod); }

void Stalls::Check() {
  struct Group {
    const Item* oldest = nullptr;
    int64_t size = 0;
  };
  std::map<std::tuple<ProblemKind, size_t, absl::string_view>, Group> groups;
  std::map<size_t, size_t> shards_named;  // By resource.
  const Instant now = context_.env.Now();
  queue_.ForEach([&](Item& item) {
    const absl::string_view shard = ShardOf(context_.ring(), item.object());
    if (context_.ring().IsAvailable(shard)) item.without_shard_since = now;
    if (now - item.without_shard_since < kStalledAfter) return;
    const ProblemKind cause = CauseOf(item);
    const size_t resource = item.id().resource;
    std::tuple key(cause, resource, cause == ProblemKind::kCannotFence ? shard : "");
    if (cause == ProblemKind::kCannotFence && !groups.contains(key) &&
        ++shards_named[resource] > kMaxShardsNamed) {
      std::get<absl::string_view>(key) = "";
    }
    Group& group = groups[key];
    if (group.size++ == 0 || item.without_shard_since < group.oldest->without_shard_since) {
      group.oldest = &item;
    }
  });

  std::vector<Problem> problems;
  for (const auto& [key, group] : groups) {
    problems.push_back(Describe(std::get<ProblemKind>(key), *group.oldest));
    problems.back().stalled = group.size;
  }
  const auto same = [](const Problem& a, const Problem& b) { return a.message == b.message; };
  if (!std::equal(problems.begin(), problems.end(), problems_.begin(), problems_.end(), same)) {
    context_.listener.OnProblemsChanged();
  }
  problems_ = std::move(problems);
  check_.RingAt(queue_.items().empty() ? Instant::Future() : now + kStallCheckPeriod);
}

ProblemKind Stalls::CauseOf(const Item& item) const {
  const ProblemKind failure =
      HttpCodeOf(item.failure) == 429 ? ProblemKind::kThrottled : ProblemKind::kPatchRejected;
  // An item that polls has the same cause during its next try.
  switch (IsShelved(item.state()) ? item.state() : item.polls_for()) {
    case ItemState::kAwaitingFence:
      return context_.env.Now() < item.failed_at + kFailureExplainsFence
                 ? failure
                 : ProblemKind::kCannotFence;
    case ItemState::kAwaitingOwner:
      return ProblemKind::kOwnerUnassigned;
    case ItemState::kAwaitingIdle:
      return ProblemKind::kStillReconciling;
    case ItemState::kYielding:
      return ProblemKind::kLabelOverwritten;
    case ItemState::kLeftAlone:
      return item.left_because == Reason::kOwnerUnassigned ? ProblemKind::kOwnerUnassigned
                                                           : ProblemKind::kLeftOnDeadShard;
    case ItemState::kAwaitingFamily:
      return ProblemKind::kChildNotMoved;
    case ItemState::kBackingOff:
      return failure;
    case ItemState::kQueued:
    case ItemState::kDeciding:
    case ItemState::kInFlight:
    case ItemState::kAwaitingOwnerRead:
    case ItemState::kAwaitingChildren:
    case ItemState::kAwaitingRoom:
    case ItemState::kAwaitingBudget:
      break;
  }
  const Brake brake = queue_.brake(item.id().resource);
  if (brake == Brake::kServerBusy) return ProblemKind::kThrottled;
  return brake == Brake::kSlowReplies ? ProblemKind::kSlowWrites : ProblemKind::kBacklog;
}

std::string Stalls::Explain(ProblemKind cause, const Item& item) const {
  const std::string shard(ShardOf(context_.ring(), item.object()));
  switch (cause) {
    case ProblemKind::kCannotFence:
      return absl::StrCat("shard ", Quoted(shard),
                          " is not fenced: ", Printable(membership_.WhyNotFenced(shard)));
    case ProblemKind::kPatchRejected:
      return absl::StrCat("its requests keep failing: ", DescribeFailure(item.failure));
    case ProblemKind::kOwnerUnassigned: {
      const std::optional<ObjectId> owner =
          context_.site().ControllerOf(item.id().resource, item.object());
      return absl::StrCat("it waits for its owner",
                          owner ? ", " + context_.site().Describe(*owner) + "," : "",
                          " to get one");
    }
    case ProblemKind::kChildNotMoved:
      return families_.WhyWaiting(item);
    case ProblemKind::kStillReconciling:
      return "Flux is still reconciling it, and it is assigned only while idle; look at its "
             "Reconciling condition";
    case ProblemKind::kLabelOverwritten:
      return "another writer keeps overwriting its labels, so the sharder has backed off";
    case ProblemKind::kLeftOnDeadShard:
      return absl::StrCat("nothing runs as shard ", Quoted(shard), ", and it is not moved because ",
                          sharder::Describe(item.left_because),
                          "; start that shard, or change the label where it was set");
    case ProblemKind::kThrottled:
      return "the API server answers 429 Too Many Requests; give the sharder's service account a "
             "FlowSchema with more room";
    case ProblemKind::kSlowWrites:
      return "requests for them take over a second; look at the admission webhooks for this "
             "resource, and at the API server";
    default:
      return "more are waiting than can be labelled in that time; if clientConnection.qps or "
             "concurrentMoves is the limit, raise it";
  }
}

// The message has no count and no age, so that it stays the same while the cause does.
Problem Stalls::Describe(ProblemKind cause, const Item& oldest) const {
  const Site& site = context_.site();
  const std::string resource = site.resources[oldest.id().resource].spec.name.ToString();
  const std::string who = IsAboutTheQueue(cause)
                              ? absl::StrCat("some ", resource, site.Where(), " have")
                              : absl::StrCat(site.Describe(oldest.id()), " has");
  return {
      .kind = cause,
      .message = absl::StrCat(who, " had no live shard for over ",
                              absl::ToInt64Seconds(kStalledAfter), " s: ", Explain(cause, oldest)),
      .cluster = site.cluster,
      .resource = resource,
      // The other causes have problems of their own that name objects, or hold for many alike.
      .object = cause == ProblemKind::kChildNotMoved
                    ? QualifiedName(oldest.id().ns, oldest.id().name)
                    : "",
      .age = context_.env.Now() - oldest.without_shard_since};
}

}  // namespace sharder
