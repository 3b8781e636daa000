// Decides for the listed objects of one cluster, in a ring that moves whole families.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "sharder/admin/survey.h"

namespace sharder {

// Objects may come in any order. Each is reported once its owner has been, or is known to be
// missing. The table has 16 bytes for each possible owner, and 24 for each member that came before
// its owner. Objects that are alike share everything else.
class FamilyTable {
 public:
  // Both outlive the table.
  FamilyTable(const Site& site, const std::function<void(const SurveyedObject&)>& report)
      : site_(site), report_(report) {}

  void Add(size_t resource, const ObjectMeta& object);
  // After the last Add. Reports some of the objects that are left, and says whether that was all.
  bool Flush();

 private:
  struct Fate {
    Decision decision;
    Outcome outcome;
  };
  using FateKey =
      std::tuple<Action, Reason, std::string, std::string, bool, std::string, bool, bool>;

  // Gets the same decision as the members that it stands for, whatever becomes of their owners.
  struct StandIn {
    size_t resource;
    ObjectMeta object;
  };
  using Likeness = std::tuple<size_t, Reason, std::string, std::string, std::string, bool, bool>;

  enum class Progress : uint8_t { kWaiting, kOnPath, kReported };
  struct EarlyMember {
    size_t self;  // These two are keys of `fates_`.
    size_t owner;
    uint32_t stand_in;
    uint32_t name;  // Where it starts in `names_`.
  };

  void Defer(size_t self, size_t owner, size_t resource, const ObjectMeta& object);
  // Reports an early member and the early members above it, and returns how many those are.
  size_t ReportChain(size_t first);
  void ReportEarly(size_t index, const Fate* owner);

  Fate Decide(size_t resource, const ObjectMeta& object, const Fate* owner) const;
  void Report(size_t self, size_t resource, const ObjectMeta& object, const Fate& fate);
  // Null unless that object has been reported.
  const Fate* FateOf(size_t key) const;

  const Site& site_;
  const std::function<void(const SurveyedObject&)>& report_;

  absl::flat_hash_map<size_t, const Fate*> fates_;
  std::map<FateKey, Fate> distinct_fates_;

  std::deque<EarlyMember> early_;  // Sorted by `self` once Flush has been called.
  std::vector<Progress> progress_;
  size_t flushed_ = 0;
  std::deque<StandIn> stand_ins_;
  std::map<Likeness, uint32_t> stand_in_for_;
  // A namespace and a name, each ended by a zero byte. The first pair is empty.
  std::string names_ = std::string(2, '\0');
};

}  // namespace sharder
