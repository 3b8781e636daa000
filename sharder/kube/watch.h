// The changes after one resource version, over as many connections as that takes.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "sharder/kube/api_client.h"
#include "sharder/kube/query.h"
#include "sharder/kube/wire/framer.h"

namespace sharder {

enum class Change {
  kUpdated,  // Added or modified.
  // Deleted, or no longer matching. The object then has its old content and its new version.
  kRemoved,
};

// Each connection asks the server to end it after 45 to 75 s, and is cut soon after that if it has
// not. When the server ends one in good order, the next resumes from the last event or bookmark.
class Watch : public Operation {
 public:
  enum class State {
    kStreaming,  // A connection is open, or being opened.
    kPausing,    // The last one closed early and empty, and the next waits a moment.
    kFailed,     // For good.
  };
  // Both follow the contract of a Handle's callbacks.
  struct Callbacks {
    std::function<void(Change, Object)> on_change;
    // The watch is over, and the caller lists again after a backoff: an error in or instead of the
    // reply, a broken or silent connection, or connections that keep closing empty.
    std::function<void(absl::Status)> on_failure;
  };

  static std::unique_ptr<Watch> Start(ApiClient& client, Query query, std::string resource_version,
                                      Callbacks callbacks);

  State state() const { return state_; }
  // When the watch began, or last had a sign of life from the server.
  Instant last_heard() const { return last_heard_; }
  // From which another watch would go on where this one is.
  const std::string& resource_version() const { return resource_version_; }

 private:
  struct Connection {
    Instant ends_at;
    std::string resumed_from;
    Framer framer;
  };

  Watch(ApiClient& client, Query query) : client_(client), query_(std::move(query)) {}

  void Connect();
  void OnData(absl::string_view data);
  void OnEnd(const absl::Status& status);
  void Fail(const absl::Status& error, absl::string_view reason = "");

  ApiClient& client_;
  const Query query_;
  // A delivery shares them, and knows that one has destroyed the Watch if it is then alone.
  std::shared_ptr<const Callbacks> callbacks_;
  std::string resource_version_;
  Instant last_heard_ = client_.env().Now();
  int empty_closes_ = 0;  // In a row.

  State state_ = State::kStreaming;
  Connection connection_;  // While streaming.
  Handle step_;            // The request or the pause.
};

}  // namespace sharder
