#include "sharder/membership/missing_leases.h"

#include <algorithm>
#include <utility>

namespace sharder {
namespace {

constexpr absl::Duration kForgetLeaseAfter = absl::Minutes(10);

}  // namespace

void MissingLeases::Observe(const std::vector<const LeaseView::Entry*>& present,
                            absl::Duration min_duration) {
  min_duration_ = min_duration;
  std::map<std::string, std::vector<const LeaseView::Entry*>> by_name;
  for (const LeaseView::Entry* entry : present) {
    by_name[entry->lease.meta.name].push_back(entry);
    records_.try_emplace(entry->lease.meta.name);
  }
  for (auto& [name, record] : records_) Update(record, by_name[name]);
  std::erase_if(records_, [this](const auto& entry) {
    return env_.Now() - entry.second.touched > WaitFor(entry.second) + kForgetLeaseAfter;
  });
}

void MissingLeases::Update(Record& record,
                           const std::vector<const LeaseView::Entry*>& leases) const {
  std::set<std::string> present;
  for (const LeaseView::Entry* entry : leases) present.insert(entry->lease.meta.ns);
  if (!present.empty() || !record.present.empty()) record.touched = env_.Now();
  for (const std::string& ns : record.present) {
    if (present.contains(ns)) continue;
    record.missing.insert(ns);
    record.went_missing = env_.Now();
    record.awaiting = Awaiting::kNothing;
  }
  record.present = std::move(present);

  absl::Duration longest;
  for (const LeaseView::Entry* entry : leases) {
    const Lease& lease = entry->lease;
    longest = std::max(longest, lease.spec.duration);
    record.missing.erase(lease.meta.ns);
    if (!IsHeldByShard(lease)) continue;
    record.missing.erase("");
    // The shard lives on elsewhere, and the Lease that it had has not come back in time.
    if (entry->changed >= record.went_missing + WaitFor(record)) record.missing.clear();
  }
  record.duration = record.missing.empty() ? longest : std::max(record.duration, longest);
  if (record.missing.empty()) record.awaiting = Awaiting::kNothing;
}

void MissingLeases::Suspect(const std::string& name) {
  Record& record = records_.at(name);
  record.missing.insert("");
  record.awaiting = Awaiting::kSecondList;
  record.not_before = env_.Now() + WaitFor(record);
}

bool MissingLeases::IsGone(const std::string& name) const {
  const auto found = records_.find(name);
  if (found == records_.end()) return false;
  const Record& record = found->second;
  return record.missing.empty() ||
         (record.awaiting == Awaiting::kSecondList && view_.IsConfirmed(record.not_before));
}

bool MissingLeases::ConfirmGone(const std::string& name) {
  const auto [entry, added] = records_.try_emplace(name);
  Record& record = entry->second;
  record.touched = env_.Now();
  if (added) record.missing.insert("");
  if (record.missing.empty()) return true;

  if (record.awaiting == Awaiting::kNothing) {
    record.awaiting = Awaiting::kFirstList;
    record.not_before = env_.Now();
  }
  if (!view_.Confirm(record.not_before)) return false;
  if (record.awaiting == Awaiting::kSecondList) return true;
  record.awaiting = Awaiting::kSecondList;
  record.not_before = env_.Now() + WaitFor(record);
  return false;
}

absl::Duration MissingLeases::WaitFor(const Record& record) const {
  return std::max(record.duration, min_duration_);
}

}  // namespace sharder
