#include "sharder/kube/watch.h"

#include <cstdint>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sharder/base/backoff.h"
#include "sharder/base/text.h"
#include "sharder/kube/api_error.h"
#include "sharder/kube/wire/codec.h"
#include "sharder/kube/wire/framer.h"

namespace sharder {
namespace {

// Random within these bounds, so that watches that began together do not reconnect together.
constexpr absl::Duration kShortestWatch = absl::Seconds(45);
constexpr absl::Duration kLongestWatch = absl::Seconds(75);
// How late the server may be in ending a watch, and how early.
constexpr absl::Duration kWatchOvertime = absl::Seconds(5);
constexpr absl::Duration kWatchUndertime = absl::Seconds(3);

constexpr int kMaxEmptyCloses = 3;

// The `reason` of watch_restarts_total.
absl::string_view RestartReason(const absl::Status& error) {
  if (absl::IsOutOfRange(error)) return "expired";
  if (absl::IsDeadlineExceeded(error)) return "silent";
  return HttpCodeOf(error) == 0 ? "disconnected" : "refused";
}

class ResumingWatch final : public Watch {
 public:
  ResumingWatch(ApiClient& client, Query query, std::string resource_version, Callbacks callbacks)
      : client_(client),
        query_(std::move(query)),
        listener_(std::make_shared<Listener>(Listener{std::move(callbacks)})),
        resource_version_(std::move(resource_version)),
        last_heard_(client.env().Now()) {
    Connect();
  }
  ~ResumingWatch() override { listener_->gone = true; }

  Instant last_heard() const override { return last_heard_; }
  const std::string& resource_version() const override { return resource_version_; }

 private:
  // Shared with a delivery in progress, which has to notice that a callback destroyed the Watch.
  struct Listener {
    Callbacks callbacks;
    bool gone = false;
  };

  void Connect() {
    Env& env = client_.env();
    const int64_t seconds = absl::ToInt64Seconds(RandomBetween(env, kShortestWatch, kLongestWatch));
    ends_at_ = env.Now() + absl::Seconds(seconds);
    advanced_ = false;
    framer_ = Framer();
    step_ = client_.Stream(
        {.target = query_.Target(
             absl::StrCat("watch=true&allowWatchBookmarks=true&timeoutSeconds=", seconds,
                          "&resourceVersion=", UrlEscape(resource_version_))),
         .accept = query_.whole_objects ? Accept::kJson : Accept::kMetadata,
         .timeout = absl::Seconds(seconds) + kWatchOvertime},
        [this](absl::string_view data) { OnData(data); },
        [this](const absl::StatusOr<HttpResponse>& reply) { OnEnd(reply.status()); });
  }

  void OnData(absl::string_view data) {
    const std::shared_ptr<Listener> listener = listener_;
    while (!listener->gone) {
      const auto frame = framer_.Next(data);
      if (!frame.ok()) return Fail("malformed", frame.status());
      if (!frame->has_value()) return;
      absl::StatusOr<WatchEvent> event = DecodeEvent(framer_.encoding(), **frame);
      if (!event.ok()) return Fail("malformed", event.status());
      if (event->type == WatchEvent::Type::kError) return Fail(ApiError(event->error));

      Advance(event->object.meta.resource_version);
      if (event->type == WatchEvent::Type::kBookmark) continue;
      if (!query_.whole_objects) event->object.whole = JsonView();
      listener->callbacks.on_change(
          event->type == WatchEvent::Type::kRemoved ? Change::kRemoved : Change::kUpdated,
          std::move(event->object));
    }
  }

  void Advance(const std::string& resource_version) {
    last_heard_ = client_.env().Now();
    if (resource_version.empty() || resource_version == resource_version_) return;
    resource_version_ = resource_version;
    advanced_ = true;
  }

  void OnEnd(const absl::Status& status) {
    if (absl::IsDeadlineExceeded(status)) {
      return Fail(
          absl::DeadlineExceededError(absl::StrCat("the watch went silent: ", status.message())));
    }
    if (!status.ok()) return Fail(status);
    if (framer_.in_mid_event()) {
      return Fail(absl::UnavailableError("the watch ended in the middle of an event"));
    }

    Env& env = client_.env();
    if (advanced_ || env.Now() >= ends_at_ - kWatchUndertime) {
      last_heard_ = env.Now();
      empty_closes_ = 0;
      return Connect();
    }
    if (empty_closes_ + 1 == kMaxEmptyCloses) {
      return Fail("closed_empty",
                  absl::UnavailableError("the server keeps closing the watch with no event"));
    }
    const Backoff backoff(absl::Milliseconds(250), absl::Seconds(1));
    step_ = env.After(backoff.Delay(env, empty_closes_++), [this] { Connect(); });
  }

  void Fail(const absl::Status& error) { Fail(RestartReason(error), error); }

  void Fail(absl::string_view reason, const absl::Status& error) {
    step_.reset();
    framer_ = Framer();
    client_.env().metrics().CountWatchRestart(reason);
    const std::shared_ptr<Listener> listener = listener_;
    listener->callbacks.on_failure(error);
  }

  ApiClient& client_;
  const Query query_;
  const std::shared_ptr<Listener> listener_;
  std::string resource_version_;
  Instant last_heard_;
  int empty_closes_ = 0;

  // Of the current connection.
  Instant ends_at_;
  bool advanced_ = false;
  Framer framer_;
  Handle step_;
};

}  // namespace

std::unique_ptr<Watch> Watch::Start(ApiClient& client, Query query, std::string resource_version,
                                    Callbacks callbacks) {
  return std::make_unique<ResumingWatch>(client, std::move(query), std::move(resource_version),
                                         std::move(callbacks));
}

}  // namespace sharder
