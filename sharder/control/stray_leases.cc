#include "sharder/control/stray_leases.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "sharder/api/names.h"
#include "sharder/protocol/labels.h"

namespace sharder {
namespace {

// Time for a ring that is applied together with its shards to arrive.
constexpr absl::Duration kLookForStraysAfter = absl::Seconds(1);
constexpr size_t kMaxStrayLeases = 200;

}  // namespace

StrayLeases::StrayLeases(ApiClient& client, EventRecorder& events, std::function<void()> on_change)
    : client_(client),
      events_(events),
      on_change_(std::move(on_change)),
      restart_(client.env(), [this] { Restart(); }) {}

void StrayLeases::SetRings(std::vector<std::string> rings) {
  if (reflector_ != nullptr && rings == rings_) return;
  rings_ = std::move(rings);
  reflector_.reset();
  hints_.clear();
  restart_.RingWithin(kLookForStraysAfter);
}

std::vector<Problem> StrayLeases::Hints(const std::string& ring) const {
  std::vector<Problem> hints;
  for (const auto& [lease, stray] : hints_) {
    if (stray.nearest_ring == ring) AddExample(stray.hint, hints);
  }
  return hints;
}

void StrayLeases::Restart() {
  Selector selector{{{std::string(kRingLabel), Requirement::Operator::kExists}}};
  Requirement unknown{std::string(kRingLabel), Requirement::Operator::kNotIn, rings_};
  std::erase_if(unknown.values, [](const std::string& ring) { return !IsLabelValue(ring); });
  Query query{.resource = LeaseResource()};
  query.Select(unknown.values.empty() ? selector : selector.And(unknown));
  const auto on_remove = [this](const std::string& ns, const std::string& name) {
    if (hints_.erase(QualifiedName(ns, name)) > 0) on_change_();
  };
  reflector_ = Reflector::Start(
      client_, std::move(query),
      {.on_update = [this](const Object& lease) { OnUpdate(lease.meta); }, .on_remove = on_remove});
}

void StrayLeases::OnUpdate(const ObjectMeta& lease) {
  const std::optional<StrayLeaseHint> stray = HintAboutLease(lease, rings_);
  if (!stray) return;
  const Problem& hint = stray->hint;
  const auto known = hints_.find(hint.object);
  if (known == hints_.end() ? hints_.size() >= kMaxStrayLeases : known->second.hint == hint) return;
  hints_.insert_or_assign(hint.object, *stray);
  // The Leases of a large ring that was deleted must not crowd out other Events.
  if (!absl::c_linear_search(Hints(stray->nearest_ring), hint)) return;
  events_.Note({LeaseResource(), lease.ns, lease.name, lease.uid}, ProblemName(hint.kind),
               hint.message);
  on_change_();
}

}  // namespace sharder
