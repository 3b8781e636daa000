// The changes after one resource version, over as many connections as that takes.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "sharder/kube/api_client.h"
#include "sharder/kube/query.h"

namespace sharder {

enum class Change {
  kUpdated,  // Added or modified.
  // Deleted, or no longer matching. The object then has its old content and its new version.
  kRemoved,
};

// Each connection asks the server to end it after 45 to 75 s, and is cut soon after that if it has
// not. When the server ends one in good order, the next resumes from the last event or bookmark.
class Watch {
 public:
  // Both follow the contract of a Handle's callbacks.
  struct Callbacks {
    std::function<void(Change, Object)> on_change;
    // The watch is over, and the caller lists again after a backoff: an error in or instead of the
    // reply, a broken or silent connection, or connections that keep closing empty.
    std::function<void(absl::Status)> on_failure;
  };

  static std::unique_ptr<Watch> Start(ApiClient& client, Query query, std::string resource_version,
                                      Callbacks callbacks);
  virtual ~Watch() = default;

  // When the watch began, or last had a sign of life from the server.
  virtual Instant last_heard() const = 0;
  // From which another watch would go on where this one is.
  virtual const std::string& resource_version() const = 0;
};

}  // namespace sharder
