// Writes Kubernetes Events, on a best-effort basis.
#pragma once

#include <memory>
#include <string>

#include "absl/strings/string_view.h"
#include "sharder/api/object.h"
#include "sharder/kube/api_client.h"

namespace sharder {

struct EventSubject {
  ApiResource resource;
  std::string ns;
  std::string name;
  std::string uid;
};

// Events go out one at a time from a bounded queue, and are also logged. One that repeats within
// ten minutes is dropped, and so is a flood about one subject for one reason.
class EventRecorder {
 public:
  // `client` must outlive the recorder. `instance` names this replica.
  static std::unique_ptr<EventRecorder> Create(ApiClient& client, std::string instance);
  virtual ~EventRecorder() = default;

  virtual void Warn(const EventSubject& subject, absl::string_view reason,
                    absl::string_view message) = 0;
};

}  // namespace sharder
