#include "sharder/kube/event_recorder.h"

#include <algorithm>
#include <deque>
#include <map>
#include <utility>
#include <vector>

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

bool IsPassingFault(const absl::Status& error) {
  return absl::IsUnavailable(error) || absl::IsDeadlineExceeded(error) ||
         absl::IsResourceExhausted(error);
}

class QueuedEventRecorder final : public EventRecorder {
 public:
  QueuedEventRecorder(ApiClient& client, std::string instance)
      : client_(client), env_(client.env()), instance_(std::move(instance)) {}

  void Warn(const EventSubject& subject, absl::string_view reason,
            absl::string_view message) override {
    const std::string name = QualifiedName(subject.ns, subject.name);
    const std::string text = Truncated(Printable(message), kMaxEventMessageBytes);
    std::string topic =
        absl::StrCat(subject.resource.kind, "/", name, "/", subject.uid, "/", reason);
    if (queue_.size() >= kMaxQueuedEvents || !Admit(topic, text)) return;

    env_.log().Warning(
        "event",
        {{"reason", reason}, {"kind", subject.resource.kind}, {"name", name}, {"message", text}});
    const std::string ns = subject.ns.empty() ? "default" : subject.ns;
    queue_.push_back({.topic = std::move(topic),
                      .target = absl::StrCat("/api/v1/namespaces/", UrlEscape(ns), "/events"),
                      .body = Render(subject, ns, reason, text)});
    if (!step_) Send();
  }

 private:
  struct Queued {
    std::string topic;  // A subject and a reason.
    std::string target;
    std::string body;
    int failures = 0;
  };
  struct Said {
    size_t message_hash;
    Instant at;
  };

  bool Admit(const std::string& topic, const std::string& message) {
    const Instant now = env_.Now();
    if (now >= next_pruning_) {
      next_pruning_ = now + kEventWindow / 10;
      std::erase_if(
          said_, [now](const auto& entry) { return now - entry.second.back().at >= kEventWindow; });
    }
    if (said_.size() >= kMaxEventTopics && !said_.contains(topic)) return false;

    std::vector<Said>& recent = said_[topic];
    std::erase_if(recent, [now](const Said& said) { return now - said.at >= kEventWindow; });
    const size_t hash = std::hash<std::string>()(message);
    const bool repeats = std::any_of(recent.begin(), recent.end(), [hash](const Said& said) {
      return said.message_hash == hash;
    });
    if (repeats || recent.size() >= kMaxEventsPerTopic) return false;
    recent.push_back({hash, now});
    return true;
  }

  std::string Render(const EventSubject& subject, const std::string& ns, absl::string_view reason,
                     const std::string& message) {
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
    return Json::Object({{"apiVersion", "v1"},
                         {"kind", "Event"},
                         {"metadata", Json::Object({{"namespace", ns}, {"name", name}})},
                         {"involvedObject", involved},
                         {"type", "Warning"},
                         {"reason", reason},
                         {"message", message},
                         {"source", Json::Object({{"component", kFieldManager}})},
                         {"reportingComponent", kFieldManager},
                         {"reportingInstance", instance_},
                         {"firstTimestamp", now},
                         {"lastTimestamp", now},
                         {"count", 1}})
        .text();
  }

  void Send() {
    step_ = client_.Call(
        {.method = "POST", .target = queue_.front().target, .body = queue_.front().body},
        [this](const absl::StatusOr<HttpResponse>& reply) { OnReply(reply.status()); });
  }

  void OnReply(const absl::Status& status) {
    step_.reset();
    Queued& event = queue_.front();
    if (IsPassingFault(status) && event.failures + 1 < kMaxEventAttempts) {
      const Backoff backoff(absl::Seconds(1), absl::Seconds(30));
      const absl::Duration delay = backoff.Delay(env_, event.failures++);
      step_ = env_.After(std::max(delay, RetryAfterOf(status)), [this] { Send(); });
      return;
    }
    // What could not be said may be said again, once the server is back or we lead.
    if (IsPassingFault(status) || absl::IsCancelled(status)) said_.erase(event.topic);
    if (!status.ok() && !absl::IsAborted(status) && !absl::IsCancelled(status)) {
      env_.log().Warning("Cannot record an Event", {{"error", status}});
    }
    queue_.pop_front();
    if (!queue_.empty()) Send();
  }

  ApiClient& client_;
  Env& env_;
  const std::string instance_;
  std::map<std::string, std::vector<Said>> said_;  // By topic; never empty, and oldest first.
  Instant next_pruning_ = Instant::Past();
  std::deque<Queued> queue_;
  Handle step_;  // For the front of the queue.
};

}  // namespace

std::unique_ptr<EventRecorder> EventRecorder::Create(ApiClient& client, std::string instance) {
  return std::make_unique<QueuedEventRecorder>(client, std::move(instance));
}

}  // namespace sharder
