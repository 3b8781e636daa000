// A ring's Leases, and for how long each has stayed the same on our own clock.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "sharder/base/alarm.h"
#include "sharder/kube/reflector.h"
#include "sharder/protocol/lease.h"
#include "sharder/status/report.h"

namespace sharder {

// Finds the Leases that may be a ring's shards, as whole objects.
Query LeaseQuery(const RingSpec& ring);

class LeaseView {
 public:
  using Key = std::pair<std::string, std::string>;  // Namespace and name.
  struct Entry {
    Lease lease;
    Instant changed;         // When we saw the spec change, moved on by the view's outages.
    bool restarted = false;  // An outage has given it a fresh start since.
  };
  // None may destroy the view.
  struct Callbacks {
    std::function<void()> on_change;
    // In place of on_change, when the holder, the duration, weight and cordon are as they were.
    std::function<void(const Lease&)> on_renewed;
    // While a Lease that has been deleted is still in the view.
    std::function<void(const Entry&)> on_leaving;
  };

  LeaseView(ApiClient& client, const RingSpec& ring, Callbacks callbacks);

  const std::map<Key, Entry>& leases() const { return leases_; }
  bool synced() const { return reflector_->synced(); }
  // False while the view is known to be behind. No time passes for the Leases then.
  bool current() const { return synced() && !stale_since_; }
  absl::Duration UnchangedFor(const Entry& entry) const;

  // A watch can go silent without our knowing, so only a list proves that the view is current.
  // Whether one was asked for at or after `since`, and ended only moments ago.
  bool IsConfirmed(Instant since) const;
  // The same, and starts such a list if there was none.
  bool Confirm(Instant since);
  void Relist() { reflector_->Relist(); }

  std::optional<Problem> problem() const;

 private:
  void OnUpdate(Lease lease);
  void OnStatus();

  Env& env_;
  const Callbacks callbacks_;
  std::map<Key, Entry> leases_;
  std::optional<Instant> stale_since_;
  Alarm outage_;
  std::unique_ptr<Reflector> reflector_;
};

}  // namespace sharder
