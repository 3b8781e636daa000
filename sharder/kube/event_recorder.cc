#include "sharder/kube/event_recorder.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "sharder/api/names.h"
#include "sharder/base/backoff.h"
#include "sharder/base/text.h"

namespace sharder {
namespace {

constexpr absl::Duration kEventWindow = absl::Minutes(10);
constexpr size_t kMaxEventsPerTopic = 10;  // Within the window.
constexpr size_t kMaxEventTopics = 2000;
constexpr size_t kMaxQueuedEvents = 200;
constexpr size_t kMaxEventMessageBytes = 1024;
constexpr int kMaxEventAttempts = 5;

bool IsTransient(const absl::Status& error) {
  return absl::IsUnavailable(error) || absl::IsDeadlineExceeded(error) ||
         absl::IsResourceExhausted(error);
}

}  // namespace

void EventRecorder::Record(Type type, const EventSubject& subject, absl::string_view reason,
                           absl::string_view message, absl::string_view aspect) {
  const std::string name = QualifiedName(subject.ns, subject.name);
  const std::string text = Truncated(Printable(message), kMaxEventMessageBytes);
  std::string topic =
      absl::StrCat(subject.resource.kind, "/", name, "/", subject.uid, "/", reason, "/", aspect);
  if (queue_.size() >= kMaxQueuedEvents || !Admit(topic, text)) return;

  const auto log = type == Type::kWarning ? &Logger::Warning : &Logger::Info;
  (env_.log().*log)(
      "event",
      {{"reason", reason}, {"kind", subject.resource.kind}, {"name", name}, {"message", text}});
  queue_.push_back({std::move(topic), Render(type, subject, reason, text)});
  if (!step_) Send();
}

bool EventRecorder::Admit(const std::string& topic, const std::string& message) {
  const Instant now = env_.Now();
  const auto old = [now](const Recorded& event) { return now - event.at >= kEventWindow; };
  if (now >= next_pruning_) {
    next_pruning_ = now + kEventWindow / 10;
    std::erase_if(recent_, [&old](const auto& entry) { return old(entry.second.back()); });
  }
  if (recent_.size() >= kMaxEventTopics && !recent_.contains(topic)) return false;

  std::vector<Recorded>& events = recent_[topic];
  std::erase_if(events, old);
  const size_t hash = Fingerprint(message);
  const auto same = [hash](const Recorded& event) { return event.message_hash == hash; };
  if (events.size() >= kMaxEventsPerTopic || absl::c_any_of(events, same)) return false;
  events.push_back({hash, now});
  return true;
}

ApiRequest EventRecorder::Render(Type type, const EventSubject& subject, absl::string_view reason,
                                 const std::string& message) {
  const std::string ns = subject.ns.empty() ? "default" : subject.ns;
  // The name is ours, and not generated, so that a retry cannot make a second Event.
  const std::string suffix = absl::StrCat(".", absl::Hex(env_.Random(), absl::kZeroPad16));
  std::string name = subject.name + suffix;
  if (!IsDnsSubdomain(name)) name = absl::StrCat(kFieldManager, suffix);
  const std::string now = FormatTimestamp(env_.WallTime());
  const Json involved = Json::Object({{"apiVersion", subject.resource.api_version()},
                                      {"kind", subject.resource.kind},
                                      {"namespace", subject.ns},
                                      {"name", subject.name},
                                      {"uid", subject.uid}});
  const Json event = Json::Object({{"apiVersion", "v1"},
                                   {"kind", "Event"},
                                   {"metadata", Json::Object({{"namespace", ns}, {"name", name}})},
                                   {"involvedObject", involved},
                                   {"type", type == Type::kWarning ? "Warning" : "Normal"},
                                   {"reason", reason},
                                   {"message", message},
                                   {"source", Json::Object({{"component", kFieldManager}})},
                                   {"reportingComponent", kFieldManager},
                                   {"reportingInstance", instance_},
                                   {"firstTimestamp", now},
                                   {"lastTimestamp", now},
                                   {"count", 1}});
  return {.method = "POST",
          .target = absl::StrCat("/api/v1/namespaces/", UrlEscape(ns), "/events"),
          .body = event.text(),
          .timeout = kSlowWriteTimeout};
}

void EventRecorder::Send() {
  step_ =
      client_.Call(queue_.front().request, [this](const auto& reply) { OnReply(reply.status()); });
}

void EventRecorder::OnReply(const absl::Status& status) {
  step_.reset();
  Queued& event = queue_.front();
  if (IsTransient(status) && event.failures + 1 < kMaxEventAttempts) {
    const Backoff backoff(absl::Seconds(1), absl::Seconds(30));
    const absl::Duration delay = backoff.Delay(env_, event.failures++);
    step_ = env_.After(std::max(delay, RetryAfterOf(status)), [this] { Send(); });
    return;
  }
  // What could not be said may be said again, once the server is back or we lead.
  if (IsTransient(status) || absl::IsCancelled(status)) recent_.erase(event.topic);
  if (!status.ok() && !absl::IsAborted(status) && !absl::IsCancelled(status)) {
    env_.log().Warning("Cannot record an Event", {{"error", status}});
  }
  queue_.pop_front();
  if (!queue_.empty()) Send();
}

}  // namespace sharder
