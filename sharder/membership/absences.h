// Clears the labels that name no Lease, and so cannot be fenced.
#pragma once

#include <map>
#include <string>

#include "sharder/membership/lease_view.h"

namespace sharder {

// A shard whose Lease is deleted either recreates it or stops within the Lease's duration. So a
// name is clear once one list has shown no such Lease, and another has a duration later.
class Absences {
 public:
  Absences(Env& env, LeaseView& view, absl::Duration default_duration)
      : env_(env), view_(view), default_duration_(default_duration) {}

  // The shard has a Lease, of this duration. Must be called whenever the view has changed.
  void NotePresent(const std::string& shard, absl::Duration duration);

  // As in Membership, for a shard that has no Lease in the view.
  bool IsClear(const std::string& shard) const;
  bool Clear(const std::string& shard);

 private:
  struct Absence {
    absl::Duration duration;
    Instant touched;
    Instant asked = Instant::Future();
    Instant over = Instant::Future();
  };

  Absence& Touch(const std::string& shard);

  Env& env_;
  LeaseView& view_;
  const absl::Duration default_duration_;
  std::map<std::string, Absence> absences_;
};

}  // namespace sharder
