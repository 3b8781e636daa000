#include "sharder/assign/write/overwrites.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "sharder/base/backoff.h"
#include "sharder/base/text.h"

namespace sharder {
namespace {

constexpr size_t kAssignmentsPerGeneration = 2048;
constexpr size_t kMaxOffenders = 256;
constexpr int kRepairsToReport = 2;
constexpr absl::Duration kForgiveAfter = absl::Minutes(5);

}  // namespace

void Overwrites::NoteAssigned(const ObjectId& id, const ObjectMeta& object,
                              const std::string& shard) {
  const size_t uid = std::hash<std::string>()(object.uid);
  const size_t to = std::hash<std::string>()(shard);
  // An object that now goes elsewhere was most likely drained, by another sharder.
  const auto& generation = recent_.contains(uid) ? recent_ : older_;
  const bool again = generation.contains(uid) && generation.at(uid) == to;
  if (const auto known = offenders_.find(object.uid);
      known != offenders_.end() && known->second.shard != shard) {
    offenders_.erase(known);
  }
  recent_[uid] = to;
  if (recent_.size() >= kAssignmentsPerGeneration) older_ = std::exchange(recent_, {});
  if (!again && !offenders_.contains(object.uid)) return;

  const Instant now = context_.env.Now();
  std::erase_if(offenders_,
                [&](const auto& entry) { return now - entry.second.last_repair > kForgiveAfter; });
  if (offenders_.size() >= kMaxOffenders && !offenders_.contains(object.uid)) return;
  Offender& offender = offenders_[object.uid];
  offender = {id, shard, object.last_manager, offender.repairs + 1, now};
  if (offender.repairs == kRepairsToReport) context_.listener.OnProblemsChanged();
}

void Overwrites::NoteDrained(const ObjectMeta& object) {
  const size_t hash = std::hash<std::string>()(object.uid);
  recent_.erase(hash);
  older_.erase(hash);
  offenders_.erase(object.uid);
}

absl::Duration Overwrites::Delay(const ObjectMeta& object) const {
  const auto found = offenders_.find(object.uid);
  if (found == offenders_.end()) return absl::ZeroDuration();
  const Offender& offender = found->second;
  const Backoff backoff(absl::Milliseconds(250), absl::Minutes(1));
  return offender.last_repair + backoff.Delay(context_.env, offender.repairs - 1) -
         context_.env.Now();
}

std::vector<Problem> Overwrites::Problems() const {
  std::vector<Problem> problems;
  for (const auto& [uid, offender] : offenders_) {
    if (offender.repairs < kRepairsToReport) continue;
    if (context_.env.Now() - offender.last_repair > kForgiveAfter) continue;
    problems.push_back(context_.ProblemWith(
        offender.id, ProblemKind::kLabelOverwritten,
        absl::StrCat(context_.site().Describe(offender.id),
                     " keeps losing its shard label; it was last ", "written by field manager ",
                     Quoted(offender.manager),
                     ", which should patch the object, or keep its labels when it replaces it")));
  }
  return problems;
}

}  // namespace sharder
