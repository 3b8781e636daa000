#include "sharder/kube/watch.h"

#include <cstdint>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sharder/base/assert.h"
#include "sharder/base/backoff.h"
#include "sharder/base/text.h"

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

}  // namespace

std::unique_ptr<Watch> Watch::Start(ApiClient& client, Query query, std::string resource_version,
                                    Callbacks callbacks) {
  std::unique_ptr<Watch> watch(new Watch(client, std::move(query)));
  watch->resource_version_ = std::move(resource_version);
  watch->callbacks_ = std::make_shared<Callbacks>(std::move(callbacks));
  watch->Connect();
  return watch;
}

void Watch::Connect() {
  SHARDER_ASSERT(state_ != State::kFailed);
  Env& env = client_.env();
  const int64_t seconds = absl::ToInt64Seconds(RandomBetween(env, kShortestWatch, kLongestWatch));
  state_ = State::kStreaming;
  connection_ = {.ends_at = env.Now() + absl::Seconds(seconds), .resumed_from = resource_version_};
  step_ = client_.Stream(
      {.target = query_.Target(
           absl::StrCat("watch=true&allowWatchBookmarks=true&timeoutSeconds=", seconds,
                        "&resourceVersion=", UrlEscape(resource_version_))),
       .accept = query_.whole_objects ? Accept::kJson : Accept::kMetadata,
       .timeout = absl::Seconds(seconds) + kWatchOvertime},
      [this](absl::string_view data) { OnData(data); },
      [this](const absl::StatusOr<HttpResponse>& reply) { OnEnd(reply.status()); });
}

void Watch::OnData(absl::string_view data) {
  SHARDER_ASSERT(state_ == State::kStreaming);
  const std::shared_ptr<const Callbacks> callbacks = callbacks_;
  const auto destroyed = [&callbacks] { return callbacks.use_count() == 1; };
  while (!destroyed()) {
    const auto frame = connection_.framer.Next(data);
    if (!frame.ok()) return Fail(frame.status(), "malformed");
    if (!frame->has_value()) return;
    absl::StatusOr<WatchEvent> event = DecodeEvent(connection_.framer.encoding(), **frame);
    if (!event.ok()) return Fail(event.status(), "malformed");
    if (event->type == WatchEvent::Type::kError) return Fail(ApiError(event->error));

    Object& object = event->object;
    last_heard_ = client_.env().Now();
    if (!object.meta.resource_version.empty()) resource_version_ = object.meta.resource_version;
    if (event->type == WatchEvent::Type::kBookmark) continue;
    if (!query_.whole_objects) object.whole = JsonView();
    const bool removed = event->type == WatchEvent::Type::kRemoved;
    callbacks->on_change(removed ? Change::kRemoved : Change::kUpdated, std::move(object));
  }
}

// All recovery is decided here: a connection that ends leads to another, a pause, or failure.
void Watch::OnEnd(const absl::Status& status) {
  SHARDER_ASSERT(state_ == State::kStreaming && empty_closes_ < kMaxEmptyCloses);
  if (absl::IsDeadlineExceeded(status)) {
    return Fail({status.code(), absl::StrCat("the watch went silent: ", status.message())});
  }
  if (!status.ok()) return Fail(status);
  if (connection_.framer.in_mid_event()) {
    return Fail(absl::UnavailableError("the watch ended in the middle of an event"));
  }

  Env& env = client_.env();
  const bool advanced = resource_version_ != connection_.resumed_from;
  if (advanced || env.Now() >= connection_.ends_at - kWatchUndertime) {
    last_heard_ = env.Now();
    empty_closes_ = 0;
    return Connect();
  }
  if (empty_closes_ + 1 == kMaxEmptyCloses) {
    return Fail(absl::UnavailableError("the server keeps closing the watch with no event"),
                "closed_empty");
  }
  const Backoff backoff(absl::Milliseconds(250), absl::Seconds(1));
  state_ = State::kPausing;
  step_ = env.After(backoff.Delay(env, empty_closes_++), [this] { Connect(); });
}

void Watch::Fail(const absl::Status& error, absl::string_view reason) {
  state_ = State::kFailed;
  step_.reset();
  connection_ = {};
  client_.env().metrics().CountWatchRestart(reason.empty() ? RestartReason(error) : reason);
  std::exchange(callbacks_, nullptr)->on_failure(error);
}

}  // namespace sharder
