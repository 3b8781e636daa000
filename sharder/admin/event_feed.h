// Holds the daemon's writes for readers, each of whom has a bounded backlog.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "sharder/admin/call.h"
#include "sharder/admin/v1/admin.pb.h"
#include "sharder/base/alarm.h"

namespace sharder {

class EventReader;

// Outlives its readers.
class EventFeed {
 public:
  // Never waits for a reader, and costs nothing while there is none.
  void Publish(const WriteEvent& event);

 private:
  friend class EventReader;

  std::set<EventReader*> readers_;
};

class EventReader : public Operation {
 public:
  // Past this, the oldest events are dropped and counted.
  static constexpr size_t kBacklog = 1024;

  // Both follow the contract of a Handle's callbacks.
  struct Callbacks {
    // Called once at the start, and then at most once for each call of Resume.
    std::function<void(api::StreamEventsResponse)> send;
    // This replica no longer leads.
    std::function<void(absl::Status)> on_end;
  };

  static absl::StatusOr<std::unique_ptr<EventReader>> Open(const Backend& backend, EventFeed& feed,
                                                           const api::StreamEventsRequest& request,
                                                           Callbacks callbacks);
  ~EventReader() override;

  // The reader has taken what was sent last.
  void Resume();

 private:
  friend class EventFeed;

  EventReader(const Backend& backend, EventFeed& feed, const api::StreamEventsRequest& request,
              Callbacks callbacks);

  void Push(const WriteEvent& event);
  void Send();
  void CheckLeadership();

  const Backend& backend_;
  EventFeed& feed_;
  const std::string ring_;
  const std::optional<std::string> cluster_;
  Callbacks callbacks_;
  std::deque<WriteEvent> backlog_;
  uint32_t lost_ = 0;
  bool sending_ = false;
  Alarm send_;
  Alarm check_;
};

}  // namespace sharder
