#include "sharder/membership/missing_leases.h"

#include <algorithm>

namespace sharder {
namespace {

constexpr absl::Duration kForgetLeaseAfter = absl::Minutes(10);

}  // namespace

void MissingLeases::NotePresent(const Lease& lease) {
  Record& record = Touch(lease.meta.name);
  record.duration = std::max(lease.spec.duration, default_duration_);
  record.awaiting = Awaiting::kNothing;
}

bool MissingLeases::IsGone(const std::string& name) const {
  const auto found = records_.find(name);
  return found != records_.end() && found->second.awaiting == Awaiting::kSecondList &&
         view_.IsConfirmed(found->second.not_before);
}

bool MissingLeases::ConfirmGone(const std::string& name) {
  Record& record = Touch(name);
  if (record.awaiting == Awaiting::kNothing) {
    record.awaiting = Awaiting::kFirstList;
    record.not_before = env_.Now();
  }
  if (!view_.Confirm(record.not_before)) return false;
  if (record.awaiting == Awaiting::kSecondList) return true;
  record.awaiting = Awaiting::kSecondList;
  record.not_before = env_.Now() + record.duration;
  return false;
}

MissingLeases::Record& MissingLeases::Touch(const std::string& name) {
  const Instant now = env_.Now();
  if (!records_.contains(name)) {
    std::erase_if(records_, [&](const auto& entry) {
      return now - entry.second.touched > entry.second.duration + kForgetLeaseAfter;
    });
    records_[name].duration = default_duration_;
  }
  Record& record = records_[name];
  record.touched = now;
  return record;
}

}  // namespace sharder
