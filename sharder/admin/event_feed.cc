#include "sharder/admin/event_feed.h"

#include <utility>

#include "sharder/admin/describe.h"

namespace sharder {
namespace {

constexpr absl::Duration kLeadershipCheckPeriod = absl::Seconds(2);

}  // namespace

void EventFeed::Publish(const WriteEvent& event) {
  for (EventReader* reader : readers_) reader->Push(event);
}

absl::StatusOr<std::unique_ptr<EventReader>> EventReader::Open(
    const Backend& backend, EventFeed& feed, const api::StreamEventsRequest& request,
    Callbacks callbacks) {
  const absl::StatusOr<Report> report = LeaderReport(backend, request.ring(), ClusterOf(request));
  if (!report.ok()) return report.status();
  return std::unique_ptr<EventReader>(
      new EventReader(backend, feed, request, std::move(callbacks)));
}

EventReader::EventReader(const Backend& backend, EventFeed& feed,
                         const api::StreamEventsRequest& request, Callbacks callbacks)
    : backend_(backend),
      feed_(feed),
      ring_(request.ring()),
      cluster_(ClusterOf(request)),
      callbacks_(std::move(callbacks)),
      send_(backend.env, [this] { Send(); }),
      check_(backend.env, [this] { CheckLeadership(); }) {
  feed_.readers_.insert(this);
  send_.RingSoon();
  check_.RingAfter(kLeadershipCheckPeriod);
}

EventReader::~EventReader() { feed_.readers_.erase(this); }

void EventReader::Resume() {
  sending_ = false;
  if (!backlog_.empty()) send_.RingSoon();
}

void EventReader::Push(const WriteEvent& event) {
  if ((!ring_.empty() && event.ring != ring_) || (cluster_ && event.cluster != *cluster_)) return;
  if (backlog_.size() == kBacklog) {
    backlog_.pop_front();
    ++lost_;
  }
  backlog_.push_back(event);
  if (!sending_) send_.RingSoon();
}

void EventReader::Send() {
  api::StreamEventsResponse response;
  response.set_lost(std::exchange(lost_, 0));
  for (const WriteEvent& event : backlog_) *response.add_events() = DescribeEvent(event);
  backlog_.clear();
  sending_ = true;
  const auto send = callbacks_.send;
  send(std::move(response));
}

void EventReader::CheckLeadership() {
  const absl::StatusOr<Report> report = LeaderReport(backend_);
  if (report.ok()) return check_.RingAfter(kLeadershipCheckPeriod);
  std::exchange(callbacks_.on_end, nullptr)(report.status());
}

}  // namespace sharder
