// Follows a small collection for as long as it lives: list, watch, back off, list again.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "sharder/kube/api_client.h"
#include "sharder/kube/query.h"

namespace sharder {

// Remembers names only. Backs off for at most 5 s, or as long as Retry-After asks.
class Reflector {
 public:
  // None of these may destroy the Reflector. Any may be empty.
  struct Callbacks {
    // For each object of each list, changed or not, and for each change.
    std::function<void(const Object&)> on_update;
    // Also for an object that a later list no longer has.
    std::function<void(const std::string& ns, const std::string& name)> on_remove;
    // After the updates and removals of each whole list, and after each failure.
    std::function<void()> on_status;
  };

  static std::unique_ptr<Reflector> Start(ApiClient& client, Query query, Callbacks callbacks);
  virtual ~Reflector() = default;

  // Lists again now, unless a list is already on its way or we are backing off. It proves the view
  // current when a watch may have gone silent, and leaves status() as it is until the outcome.
  virtual void Relist() = 0;

  // Whether a list has ever completed.
  virtual bool synced() const = 0;
  // OK from a completed list until the next failure. Not OK before the first list.
  virtual absl::Status status() const = 0;
  // When the last completed list was asked for: what it showed was true then, or later.
  virtual Instant listed_at() const = 0;
  virtual Instant last_heard() const = 0;
};

}  // namespace sharder
