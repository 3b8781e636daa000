#include "sharder/kube/watch.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "sharder/base/assert.h"
#include "sharder/base/backoff.h"
#include "sharder/base/text.h"

namespace sharder {
namespace {

// Random within these bounds, so that watches that began together do not reconnect together. A
// connection that was dropped silently is replaced before an object has waited a minute.
constexpr absl::Duration kLongWatchFrom = absl::Seconds(36);
constexpr absl::Duration kLongWatchTo = absl::Seconds(52);
// The least that gets a bookmark, which is due 2 s before the end.
constexpr absl::Duration kShortWatch = absl::Seconds(3);
// How late the server may be in ending a watch. A short one may have to connect first.
constexpr absl::Duration kLongWatchOvertime = absl::Seconds(5);
constexpr absl::Duration kShortWatchOvertime = absl::Seconds(12);

// A connection that brings nothing and ends sooner than this was refused, and not cut.
constexpr absl::Duration kLastingConnection = absl::Milliseconds(500);
// For how long watches may be refused before lists take over.
constexpr absl::Duration kWatchPatience = absl::Seconds(10);
// No API server comes back from a restore sooner.
constexpr absl::Duration kShortestRestart = absl::Seconds(2);

// The `reason` of watch_restarts_total.
absl::string_view RestartReason(const absl::Status& error) {
  if (absl::IsOutOfRange(error)) return "expired";
  if (absl::IsDeadlineExceeded(error)) return "silent";
  return HttpCodeOf(error) == 0 ? "disconnected" : "refused";
}

}  // namespace

void Watch::Start(Query query, std::string resource_version) {
  Stop();
  query_ = std::move(query);
  resource_version_ = std::move(resource_version);
  reach_ = absl::OkStatus();
  started_ = last_heard_ = server_up_until_ = client_.env().Now();
  failures_ = 0;
  refused_since_.reset();
  Connect(lists_needed_ > 0 ? Length::kShort : Length::kLong);
}

void Watch::Reselect(Query query) {
  query_ = std::move(query);
  if (state_ != State::kStreaming) return;
  if (connection_.length == Length::kLong) server_up_until_ = client_.env().Now();
  Connect(connection_.length);
}

void Watch::Stop() {
  Enter(State::kStopped);
  version_check_.reset();
}

void Watch::Connect(Length length) {
  Enter(State::kStreaming);
  Env& env = client_.env();
  const bool is_long = length == Length::kLong;
  const int64_t seconds = absl::ToInt64Seconds(
      is_long ? RandomBetween(env, kLongWatchFrom, kLongWatchTo) : kShortWatch);
  connection_ = {.length = length, .planned = absl::Seconds(seconds), .opened = env.Now()};
  step_ = client_.Stream(
      {.target = query_.Target(
           absl::StrCat("watch=true&allowWatchBookmarks=true&timeoutSeconds=", seconds,
                        "&resourceVersion=", UrlEscape(resource_version_))),
       .accept = query_.whole_objects ? Accept::kJson : Accept::kMetadata,
       .timeout = connection_.planned + (is_long ? kLongWatchOvertime : kShortWatchOvertime)},
      [this](absl::string_view data) { OnData(data); },
      [this](const absl::StatusOr<HttpResponse>& reply) { OnEnd(reply); });
}

void Watch::OnData(absl::string_view data) {
  SHARDER_ASSERT(state_ == State::kStreaming);
  for (const uint64_t began = transitions_; began == transitions_;) {
    const auto frame = connection_.framer.Next(data);
    if (frame.ok() && !frame->has_value()) return;
    absl::StatusOr<WatchEvent> event =
        frame.ok() ? DecodeEvent(connection_.framer.encoding(), **frame) : frame.status();
    if (!event.ok()) {
      // Another connection would stumble over the same event.
      client_.env().metrics().CountWatchRestart("malformed");
      return NeedList(event.status());
    }
    if (event->type == WatchEvent::Type::kError) {
      const absl::Status error = ApiError(event->error);
      return OnFailure(error, RestartReason(error));
    }

    Object& object = event->object;
    const std::string& version = object.meta.resource_version;
    const bool advances = !version.empty() && version != resource_version_;
    if (advances) {
      resource_version_ = version;
      connection_.advanced = true;
      version_check_.reset();
    }
    if (!query_.whole_objects) object.whole = JsonView();
    if (event->type == WatchEvent::Type::kUpdated) {
      const Change change = query_.Keeps(object.meta) ? Change::kUpdated : Change::kFilteredOut;
      callbacks_.on_change(change, std::move(object));
    } else if (event->type == WatchEvent::Type::kRemoved && query_.Keeps(object.meta)) {
      callbacks_.on_change(Change::kRemoved, std::move(object));
    }
    if (advances && began == transitions_) OnWorking();
  }
}

void Watch::OnEnd(const absl::StatusOr<HttpResponse>& reply) {
  SHARDER_ASSERT(state_ == State::kStreaming);
  Env& env = client_.env();
  const Instant since = connection_.opened + (reply.ok() ? reply->connecting : absl::Duration());
  const absl::Duration age = env.Now() - since;
  const bool in_mid_event = connection_.framer.in_mid_event();
  if (reply.ok() && !in_mid_event && age >= connection_.planned * 0.9) {
    // A late end tells of a late start: a balancer may have held the request until a server was up.
    const Instant served_since = env.Now() - connection_.planned;
    const bool quiet = !connection_.advanced;
    Connect(Length::kLong);
    return quiet ? OnServedQuietly(served_since) : OnWorking();
  }

  const absl::Status& error = reply.status();
  if (absl::IsDeadlineExceeded(error) && !WasNeverSent(error)) {
    return OnFailure({error.code(), absl::StrCat("the watch went silent: ", error.message())},
                     "silent");
  }
  const bool cut = HttpCodeOf(error) == 0 && !WasNeverSent(error);
  if (cut && (connection_.advanced || (age >= kLastingConnection && !in_mid_event))) {
    if (!reply.ok() || in_mid_event) env.metrics().CountWatchRestart("disconnected");
    Pause(absl::ZeroDuration());
    return connection_.advanced ? OnWorking() : OnServedQuietly(since);
  }
  if (!reply.ok()) return OnFailure(error, RestartReason(error));
  if (in_mid_event) {
    return OnFailure(absl::UnavailableError("the watch ended in the middle of an event"),
                     "disconnected");
  }
  OnFailure(absl::UnavailableError("the server keeps closing the watch with no event"),
            "closed_empty");
}

void Watch::OnServedQuietly(Instant since) {
  if (since - server_up_until_ >= kShortestRestart) CheckVersion();
  OnWorking();
}

void Watch::OnWorking() {
  last_heard_ = server_up_until_ = client_.env().Now();
  failures_ = 0;
  refused_since_.reset();
  if (last_heard_ - started_ >= kWatchPatience) lists_needed_ = 0;
  if (reach_.ok() && status_.ok()) return;
  reach_ = status_ = absl::OkStatus();
  callbacks_.on_status();
}

// A connection has failed, and was not merely cut: another follows after a pause, or else a list.
void Watch::OnFailure(const absl::Status& error, absl::string_view reason) {
  Env& env = client_.env();
  env.metrics().CountWatchRestart(reason);
  if (absl::StrContains(error.message(), "Too large resource version")) {
    return NeedList(absl::DataLossError(error.message()));
  }
  if (!IsWorthRetrying(error)) return NeedList(error);

  const Instant now = env.Now();
  const bool timed_out = absl::IsDeadlineExceeded(error);
  // One long connection that is lost silently says nothing about the next.
  const bool lost = timed_out && !WasNeverSent(error) && connection_.length == Length::kLong;
  if (WasNeverSent(error)) {
    refused_since_.reset();  // A list would fare no better.
  } else if (!lost) {
    if (!refused_since_) refused_since_ = now;
    if (!status_.ok() || now - *refused_since_ >= kWatchPatience) {
      status_ = error;
      return NeedList(error);
    }
  }

  const Backoff backoff(absl::Milliseconds(200), absl::Seconds(4));
  const absl::Duration pause = Pause(std::max(backoff.Delay(env, failures_), RetryAfterOf(error)));
  if (HttpCodeOf(error) == 429 && now - server_up_until_ < kShortestRestart) {
    server_up_until_ = now + pause;
  }
  // A cut can also hit one handshake, so it takes two that fail.
  const bool again = failures_++ > 0;
  if (timed_out ? !lost : WasNeverSent(error) && again) {
    reach_ = error;
    callbacks_.on_status();
  }
}

// A server that was restored to a version before ours accepts the watch, and sends nothing until it
// has got there again. Only a list tells its version, and one object of that is enough.
void Watch::CheckVersion() {
  const auto on_page = [this](const absl::StatusOr<Page>& page) {
    version_check_.reset();
    if (!page.ok() || !WentBack(resource_version_, page->resource_version)) return;
    client_.env().metrics().CountWatchRestart("expired");
    NeedList(absl::DataLossError(absl::StrCat("the server has gone back from version ",
                                              resource_version_, " to ", page->resource_version)));
  };
  version_check_ = Pager::Start(client_, {.resource = query_.resource, .ns = query_.ns}, on_page,
                                {.page_size = 1, .on_stalled = [](const absl::Status&) {}});
}

absl::Duration Watch::Pause(absl::Duration least) {
  Enter(State::kPausing);
  Env& env = client_.env();
  const absl::Duration pause = RandomBetween(env, least, least + stagger_);
  step_ = env.After(pause, [this] { Connect(Length::kShort); });
  return pause;
}

void Watch::NeedList(const absl::Status& error) {
  Stop();
  const bool never_worked = last_heard_ == started_;
  if (lists_needed_++ > 0 && never_worked) status_ = error;
  callbacks_.on_list_needed(error);
}

void Watch::Enter(State next) {
  ++transitions_;
  state_ = next;
  step_.reset();
}

}  // namespace sharder
