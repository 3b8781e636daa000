// Says when objects may leave a name whose Lease is missing, and so cannot be fenced.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "sharder/membership/lease_view.h"

namespace sharder {

// A shard whose Lease is deleted either recreates it or stops within the Lease's duration. So it is
// gone once one list has shown no such Lease, and another has a duration later. A Lease is its
// namespace and name: one of the same name elsewhere does not stand in for it.
class MissingLeases {
 public:
  MissingLeases(Env& env, LeaseView& view) : env_(env), view_(view) {}

  // Must be called with all Leases that count whenever the view has changed. `min_duration` is the
  // shortest wait, and so the one for a Lease that we have never seen.
  void Observe(const std::vector<const LeaseView::Entry*>& present, absl::Duration min_duration);
  // A Lease of this name may have been deleted just before our first list.
  void Suspect(const std::string& name);

  // Whether the name has no Lease that is missing, or only such as have been for long enough.
  // ConfirmGone also starts the list that is due.
  bool IsGone(const std::string& name) const;
  bool ConfirmGone(const std::string& name);

 private:
  enum class Awaiting { kNothing, kFirstList, kSecondList };
  struct Record {
    // Namespaces. The empty one stands for a Lease that we have never seen.
    std::set<std::string> present;
    std::set<std::string> missing;
    absl::Duration duration;  // The longest of those Leases'.
    Instant went_missing;
    Instant touched;
    Awaiting awaiting = Awaiting::kNothing;
    Instant not_before;  // A list that was asked for earlier does not count.
  };

  void Update(Record& record, const std::vector<const LeaseView::Entry*>& leases) const;
  absl::Duration WaitFor(const Record& record) const;

  Env& env_;
  LeaseView& view_;
  absl::Duration min_duration_;
  std::map<std::string, Record> records_;
};

}  // namespace sharder
