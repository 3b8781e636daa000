#include "sharder/assign/write/fights.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sharder/base/text.h"

namespace sharder {
namespace {

constexpr size_t kMaxWritten = 16'384;
constexpr size_t kMaxRepaired = 100'000;
constexpr int kRepairsToReport = 2;
constexpr int kMaxRepairs = 10;
constexpr int kCulpritsPerResource = 3;
// If a fight goes on, the next repair is at most this late.
constexpr absl::Duration kBlameOutlasts = absl::Seconds(45);
// A label that names a live shard is found only by a sweep, by default after 5 minutes.
constexpr absl::Duration kForgiveAfter = absl::Minutes(6);

// What each write costs an object that has been repaired so many times.
absl::Duration PauseAfter(int repairs) {
  if (repairs == 0) return absl::ZeroDuration();
  return std::min(absl::Minutes(1), absl::Milliseconds(250) * std::pow(3.0, repairs - 1));
}

uint32_t TargetOf(const Decision& decision) {
  return static_cast<uint32_t>(
      Fingerprint(decision.action == Action::kWithdraw ? decision.from : decision.to));
}

bool EndsDrain(const Decision& decision) {
  return decision.action == Action::kAssign || decision.action == Action::kMove;
}

// `object` is as the other writer left it.
std::string WhoFights(const ObjectMeta& object, bool undone) {
  if (undone) {
    return "a mutating admission webhook or policy undoes each patch; exempt the sharder from it";
  }
  if (object.last_manager.empty()) {
    return "no other field manager is on record; look in the audit log for the writer, which may "
           "be another ring or sharder";
  }
  return absl::StrCat("the last other writer was field manager ", Quoted(object.last_manager),
                      ", which should neither drop these labels nor copy them from another object");
}

}  // namespace

Fights::Fights(const SiteContext& context, LookAgain look_again)
    : context_(context),
      look_again_(std::move(look_again)),
      expire_(context.env, [this] { Expire(); }),
      review_(context.env, [this] { Review(); }) {}

void Fights::NoteWrite(const ObjectId& id, const ObjectMeta& object, const Decision& decision,
                       bool undone) {
  const Instant now = context_.env.Now();
  const uint64_t uid = Fingerprint(object.uid);
  Record record{.target = TargetOf(decision),
                .epoch = Epoch(),
                .drain = decision.action == Action::kDrain,
                .next_repair = now};
  const Record* last = Find(uid);
  if (last == nullptr || last->target != record.target) return Store(uid, record);

  const bool second_half = last->drain && EndsDrain(decision);
  // While the placement was another, a second sharder may have moved the object with good reason.
  const bool excused = last->epoch != record.epoch && last->repairs < kRepairsToReport;
  const bool repair = !second_half && !excused;
  record.repairs = static_cast<uint16_t>(std::min(last->repairs + (repair ? 1 : 0), kMaxRepairs));
  // A drain pays for both halves of a handover, as the second does not wait.
  record.next_repair =
      second_half ? last->next_repair : now + PauseAfter(record.repairs) * (record.drain ? 2 : 1);
  Store(uid, record);
  if (repair && record.repairs >= kRepairsToReport) {
    Blame(id, {.cause = WhoFights(object, undone),
               .shard = decision.to,
               .look_at = record.next_repair,
               .until = record.next_repair + kBlameOutlasts});
  }
}

absl::Duration Fights::Delay(const ObjectMeta& object, const Decision& decision) {
  const Record* last = Find(Fingerprint(object.uid));
  if (last == nullptr || last->target != TargetOf(decision)) return absl::ZeroDuration();
  // An object does not wait between two shards, nor on one that has just died.
  if (last->drain && EndsDrain(decision)) return absl::ZeroDuration();
  if (decision.needs_fence && last->epoch != Epoch()) return absl::ZeroDuration();
  return std::max(absl::ZeroDuration(), last->next_repair - context_.env.Now());
}

uint32_t Fights::Epoch() {
  if (view_ != nullptr && &view_->placement() != &context_.ring().placement()) ++epoch_;
  view_ = context_.site().view;
  return epoch_;
}

void Fights::Forget(size_t resource) {
  const auto is_its = [&](const auto& entry) { return entry.first.resource == resource; };
  if (std::erase_if(culprits_, is_its) > 0) context_.listener.OnProblemsChanged();
}

const Fights::Record* Fights::Find(uint64_t uid) const {
  for (const Records* records : {&repaired_, &written_}) {
    if (const auto found = records->find(uid); found != records->end()) return &found->second;
  }
  return nullptr;
}

void Fights::Store(uint64_t uid, const Record& record) {
  written_.erase(uid);
  repaired_.erase(uid);
  const bool repaired = record.repairs > 0;
  Records& records = repaired ? repaired_ : written_;
  // A random one goes. With the oldest, a fight over more objects than fit would never be noticed.
  if (records.size() >= (repaired ? kMaxRepaired : kMaxWritten)) {
    const auto victim = records.lower_bound(context_.env.Random());
    records.erase(victim == records.end() ? records.begin() : victim);
  }
  records.emplace(uid, record);
  expire_.RingWithin(kForgiveAfter);
}

void Fights::Blame(const ObjectId& id, Culprit culprit) {
  const auto same_resource = [&](const auto& entry) { return entry.first.resource == id.resource; };
  if (!culprits_.contains(id) &&
      std::count_if(culprits_.begin(), culprits_.end(), same_resource) >= kCulpritsPerResource) {
    return;
  }
  Culprit& known = culprits_[id];
  if (known.cause != culprit.cause) context_.listener.OnProblemsChanged();
  known = std::move(culprit);
  review_.RingBy(known.look_at);
}

void Fights::Expire() {
  const Instant now = context_.env.Now();
  for (Records* records : {&repaired_, &written_}) {
    std::erase_if(*records, [&](const auto& entry) {
      return entry.second.next_repair + kForgiveAfter <= now;
    });
    if (!records->empty()) expire_.RingWithin(absl::Minutes(1));
  }
}

void Fights::Review() {
  const Instant now = context_.env.Now();
  if (std::erase_if(culprits_, [&](const auto& entry) { return entry.second.until <= now; }) > 0) {
    context_.listener.OnProblemsChanged();
  }
  for (auto& [id, culprit] : culprits_) {
    if (culprit.look_at <= now) {
      culprit.look_at = Instant::Future();
      look_again_(id, culprit.shard);
    }
    review_.RingBy(std::min(culprit.look_at, culprit.until));
  }
}

std::vector<Problem> Fights::Problems() const {
  std::vector<Problem> problems;
  problems.reserve(culprits_.size());
  for (const auto& [id, culprit] : culprits_) {
    problems.push_back(
        context_.ProblemWith(id, ProblemKind::kLabelOverwritten,
                             absl::StrCat("the sharder's labels on ", context_.site().Describe(id),
                                          " keep being overwritten: ", culprit.cause)));
  }
  return problems;
}

}  // namespace sharder
