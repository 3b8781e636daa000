// Notices objects that keep losing their label to another writer, so that we do not race it.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "sharder/assign/write/site_context.h"
#include "sharder/status/report.h"

namespace sharder {

class Overwrites {
 public:
  explicit Overwrites(const SiteContext& context) : context_(context) {}

  // The object was given to `shard`.
  void NoteAssigned(const ObjectId& id, const ObjectMeta& object, const std::string& shard);
  // The object is about to lose its label for a good reason.
  void NoteDrained(const ObjectMeta& object);

  // How long to wait before labelling the object again.
  absl::Duration Delay(const ObjectMeta& object) const;
  std::vector<Problem> Problems() const;

 private:
  struct Offender {
    ObjectId id;
    std::string shard;
    std::string manager;
    int repairs = 0;
    Instant last_repair;
  };

  const SiteContext& context_;
  // The latest assignments, as hashes of a uid and its shard, in two generations. Never iterated.
  std::unordered_map<size_t, size_t> recent_;
  std::unordered_map<size_t, size_t> older_;
  std::map<std::string, Offender> offenders_;  // By uid.
};

}  // namespace sharder
