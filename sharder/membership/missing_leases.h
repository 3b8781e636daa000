// Says when objects may leave a name that has no Lease, and so cannot be fenced.
#pragma once

#include <map>
#include <string>

#include "sharder/membership/lease_view.h"

namespace sharder {

// A shard whose Lease is deleted either recreates it or stops within the Lease's duration. So it is
// gone once one list has shown no such Lease, and another has a duration later.
class MissingLeases {
 public:
  MissingLeases(Env& env, LeaseView& view, absl::Duration default_duration)
      : env_(env), view_(view), default_duration_(default_duration) {}

  // Must be called for each Lease whenever the view has changed.
  void NotePresent(const Lease& lease);

  // For a name that has no Lease in the view. ConfirmGone also starts the list that is due.
  bool IsGone(const std::string& name) const;
  bool ConfirmGone(const std::string& name);

 private:
  enum class Awaiting { kNothing, kFirstList, kSecondList };
  struct Record {
    absl::Duration duration;
    Instant touched;
    Awaiting awaiting = Awaiting::kNothing;
    Instant not_before;  // A list that was asked for earlier does not count.
  };

  Record& Touch(const std::string& name);

  Env& env_;
  LeaseView& view_;
  const absl::Duration default_duration_;
  std::map<std::string, Record> records_;
};

}  // namespace sharder
