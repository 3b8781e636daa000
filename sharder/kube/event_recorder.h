// Writes Kubernetes Events, on a best-effort basis.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "sharder/api/object.h"
#include "sharder/kube/api_client.h"

namespace sharder {

struct EventSubject {
  ApiResource resource;
  std::string ns;
  std::string name;
  std::string uid;

  friend bool operator==(const EventSubject&, const EventSubject&) = default;
};

// Events go out one at a time from a bounded queue, and are also logged. One that repeats within
// ten minutes is dropped, and so is a flood about one subject for one reason.
class EventRecorder : public Operation {
 public:
  // `client` must outlive the recorder. `instance` names this replica.
  static std::unique_ptr<EventRecorder> Create(ApiClient& client, std::string instance) {
    return std::make_unique<EventRecorder>(client, std::move(instance));
  }
  EventRecorder(ApiClient& client, std::string instance)
      : client_(client), env_(client.env()), instance_(std::move(instance)) {}

  // Events that differ in `aspect` do not count towards the same flood.
  void Warn(const EventSubject& subject, absl::string_view reason, absl::string_view message,
            absl::string_view aspect = "") {
    Record(Type::kWarning, subject, reason, message, aspect);
  }
  void Note(const EventSubject& subject, absl::string_view reason, absl::string_view message) {
    Record(Type::kNormal, subject, reason, message, "");
  }

 private:
  enum class Type { kNormal, kWarning };
  struct Queued {
    std::string topic;  // A subject, a reason and an aspect.
    ApiRequest request;
    int failures = 0;
  };
  struct Recorded {
    size_t message_hash;
    Instant at;
  };

  void Record(Type type, const EventSubject& subject, absl::string_view reason,
              absl::string_view message, absl::string_view aspect);
  bool Admit(const std::string& topic, const std::string& message);
  ApiRequest Render(Type type, const EventSubject& subject, absl::string_view reason,
                    const std::string& message);
  void Send();
  void OnReply(const absl::Status& status);

  ApiClient& client_;
  Env& env_;
  const std::string instance_;
  std::map<std::string, std::vector<Recorded>> recent_;  // By topic; never empty, and oldest first.
  Instant next_pruning_ = Instant::Past();
  std::deque<Queued> queue_;
  Handle step_;  // For the front of the queue.
};

}  // namespace sharder
