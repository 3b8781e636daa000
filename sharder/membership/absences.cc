#include "sharder/membership/absences.h"

#include <algorithm>

namespace sharder {
namespace {

constexpr absl::Duration kForgetAbsenceAfter = absl::Minutes(10);

}  // namespace

void Absences::NotePresent(const std::string& shard, absl::Duration duration) {
  Touch(shard) = {.duration = std::max(duration, default_duration_), .touched = env_.Now()};
}

bool Absences::IsClear(const std::string& shard) const {
  const auto found = absences_.find(shard);
  return found != absences_.end() && view_.IsConfirmed(found->second.over);
}

bool Absences::Clear(const std::string& shard) {
  Absence& absence = Touch(shard);
  const Instant now = env_.Now();
  if (absence.over == Instant::Future()) {
    absence.asked = std::min(absence.asked, now);
    if (!view_.Confirm(absence.asked)) return false;
    absence.over = now + absence.duration;
  }
  return view_.Confirm(absence.over);
}

Absences::Absence& Absences::Touch(const std::string& shard) {
  const Instant now = env_.Now();
  if (!absences_.contains(shard)) {
    std::erase_if(absences_, [&](const auto& entry) {
      return now - entry.second.touched > entry.second.duration + kForgetAbsenceAfter;
    });
    absences_[shard].duration = default_duration_;
  }
  Absence& absence = absences_[shard];
  absence.touched = now;
  return absence;
}

}  // namespace sharder
