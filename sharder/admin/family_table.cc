#include "sharder/admin/family_table.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/hash/hash.h"
#include "sharder/protocol/decide.h"
#include "sharder/protocol/family.h"

namespace sharder {
namespace {

// About as much work as a page of a list, so that the loop stays responsive.
constexpr size_t kReportsPerFlush = 1000;

// An owner reference finds an object only if both its name and its uid match.
size_t IdentityOf(const ObjectId& id, const std::string& uid) {
  return absl::HashOf(id.resource, id.ns, id.name, uid);
}

}  // namespace

void FamilyTable::Add(size_t resource, const ObjectMeta& object) {
  const size_t self = IdentityOf(ObjectId::Of(resource, object), object.uid);
  const Fate* owner = nullptr;
  if (const std::optional<ObjectId> id = OwnerInFamily(site_, resource, object)) {
    const size_t key = IdentityOf(*id, object.controller->uid);
    owner = FateOf(key);
    if (owner == nullptr) return Defer(self, key, resource, object);
  }
  Report(self, resource, object, Decide(resource, object, owner));
}

void FamilyTable::Defer(size_t self, size_t owner, size_t resource, const ObjectMeta& object) {
  const RingView& ring = site_.ring();
  const Decision alone = site_.Decide(resource, object);
  const auto [entry, is_new] = stand_in_for_.try_emplace(
      Likeness(resource, alone.reason, alone.from, alone.to, PinOf(ring, object),
               IsDraining(ring, object), IsBetweenShards(ring, object)),
      static_cast<uint32_t>(stand_ins_.size()));
  if (is_new) stand_ins_.push_back({resource, object});

  uint32_t name = 0;
  if (!ring.IsAvailable(alone.from)) {
    name = static_cast<uint32_t>(names_.size());
    names_.append(object.ns).append(1, '\0').append(object.name).append(1, '\0');
  }
  early_.push_back({self, owner, entry->second, name});
}

bool FamilyTable::Flush() {
  if (progress_.empty()) {
    std::sort(early_.begin(), early_.end(),
              [](const EarlyMember& a, const EarlyMember& b) { return a.self < b.self; });
    progress_.assign(early_.size(), Progress::kWaiting);
  }
  for (size_t reported = 0; flushed_ < early_.size() && reported < kReportsPerFlush;) {
    reported += ReportChain(flushed_++);
  }
  return flushed_ == early_.size();
}

size_t FamilyTable::ReportChain(size_t first) {
  std::vector<size_t> path;
  std::optional<size_t> next = first;
  while (next && progress_[*next] == Progress::kWaiting) {
    progress_[*next] = Progress::kOnPath;
    path.push_back(*next);
    const size_t key = early_[*next].owner;
    const auto owner = std::partition_point(early_.begin(), early_.end(),
                                            [key](const auto& other) { return other.self < key; });
    next.reset();
    if (owner != early_.end() && owner->self == key) next = owner - early_.begin();
  }
  for (auto index = path.rbegin(); index != path.rend(); ++index) {
    // If the path has run into itself, it is a cycle from there on. As for Lineage, all are roots.
    const bool on_cycle = next && progress_[*next] == Progress::kOnPath;
    ReportEarly(*index, on_cycle ? nullptr : FateOf(early_[*index].owner));
  }
  return path.size();
}

void FamilyTable::ReportEarly(size_t index, const Fate* owner) {
  progress_[index] = Progress::kReported;
  const EarlyMember& member = early_[index];
  const StandIn& stand_in = stand_ins_[member.stand_in];
  ObjectMeta object{.ns = names_.c_str() + member.name, .labels = stand_in.object.labels};
  object.name = names_.c_str() + member.name + object.ns.size() + 1;
  Report(member.self, stand_in.resource, object, Decide(stand_in.resource, stand_in.object, owner));
}

FamilyTable::Fate FamilyTable::Decide(size_t resource, const ObjectMeta& object,
                                      const Fate* owner) const {
  const Decision decision = owner != nullptr
                                ? DecideMember(site_, resource, object, owner->decision)
                                : site_.Decide(resource, object);
  Outcome outcome = OutcomeOf(site_, resource, object, decision);
  if (owner != nullptr && IsPlacedByOwner(site_, resource, decision, owner->decision)) {
    outcome.pinned = false;
    // A pause can keep a member from joining its owner.
    if (!outcome.held) outcome = owner->outcome;
  }
  return {decision, std::move(outcome)};
}

void FamilyTable::Report(size_t self, size_t resource, const ObjectMeta& object, const Fate& fate) {
  const auto& [decision, outcome] = fate;
  if (site_.MayHaveMembers(resource)) {
    FateKey key(decision.action, decision.reason, decision.from, decision.to, decision.with_owner,
                outcome.shard, outcome.held, outcome.pinned);
    fates_[self] = &distinct_fates_.try_emplace(std::move(key), fate).first->second;
  }
  report_({site_, resource, object, decision, outcome});
}

const FamilyTable::Fate* FamilyTable::FateOf(size_t key) const {
  const auto found = fates_.find(key);
  return found == fates_.end() ? nullptr : found->second;
}

}  // namespace sharder
