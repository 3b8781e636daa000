#include "sharder/kube/election.h"

#include <algorithm>
#include <utility>

#include "rapidjson/document.h"
#include "rapidjson/pointer.h"
#include "rapidjson/stringbuffer.h"
#include "rapidjson/writer.h"
#include "sharder/base/assert.h"
#include "sharder/base/backoff.h"
#include "sharder/base/text.h"
#include "sharder/kube/wire/codec.h"

namespace sharder {
namespace {

constexpr absl::Duration kResignTimeout = absl::Seconds(3);

// An update replaces the whole Lease, so all that others have put on it is sent back.
std::string WithLeaseSpec(const std::string& lease, const LeaseSpec& spec, const Labels& labels) {
  rapidjson::Document document;
  document.Parse<rapidjson::kParseIterativeFlag>(lease.c_str());
  const auto set = [&document](const char* path, auto value) {
    rapidjson::Pointer(path).Set(document, value);
  };
  set("/spec/holderIdentity", spec.holder.c_str());
  set("/spec/leaseDurationSeconds",
      absl::ToInt64Seconds(absl::Ceil(spec.duration, absl::Seconds(1))));
  set("/spec/acquireTime", spec.acquire_time.c_str());
  set("/spec/renewTime", spec.renew_time.c_str());
  set("/spec/leaseTransitions", spec.transitions);
  for (const auto& [key, value] : labels) {
    rapidjson::Pointer("/metadata/labels")
        .Append(key.data(), key.size())
        .Set(document, value.c_str());
  }
  rapidjson::StringBuffer text;
  rapidjson::Writer<rapidjson::StringBuffer> writer(text);
  document.Accept(writer);
  return {text.GetString(), text.GetSize()};
}

}  // namespace

Election::Election(ApiClient& client, ElectionConfig config, std::string identity,
                   std::function<void()> on_change)
    : client_(client),
      env_(client.env()),
      config_(std::move(config)),
      identity_(std::move(identity)),
      on_change_(std::move(on_change)) {
  Step(absl::OkStatus());
}

void Election::Resign(std::function<void()> done) {
  on_resigned_ = std::move(done);
  leading_until_ = Instant::Past();
  step_.reset();
  FinishResigningAfter(may_hold_ ? kResignTimeout : absl::ZeroDuration());
  if (may_hold_) Read(State::kReadingToRelease);
  Announce();
}

// Every transition but Resign: the state's request or timer has ended with `status`.
void Election::Step(const absl::Status& status) {
  SHARDER_ASSERT(state_ != State::kResigned);
  SHARDER_ASSERT(resign_timer_ == nullptr || !leading());
  switch (state_) {
    case State::kWaiting:
      round_began_ = env_.Now();
      return leading() && !lease_.empty() ? Write(State::kRenewing) : Read(State::kReading);
    case State::kReading:
      return status.ok() && env_.Now() >= FreeAt() ? Write(State::kClaiming) : EndRound(status);
    case State::kRenewing:
      if (absl::IsAborted(status) || absl::IsNotFound(status)) return Read(State::kReading);
      [[fallthrough]];
    case State::kClaiming:
      if (status.ok()) leading_until_ = sent_at_ + config_.renew_deadline;
      return EndRound(status);
    case State::kReadingToRelease:
      if (status.ok() && seen_.holder == identity_) return Write(State::kReleasing);
      return FinishResigningAfter(absl::ZeroDuration());
    case State::kReleasing:
      if (absl::IsAborted(status)) return Read(State::kReadingToRelease);
      return FinishResigningAfter(absl::ZeroDuration());
    case State::kResigned:
      break;
  }
}

void Election::EndRound(const absl::Status& status) {
  if (!on_round_ && !status.ok() && !absl::IsAborted(status)) {
    env_.log().Warning("Cannot read or write the leader election Lease",
                       {{"lease", QualifiedName(config_.ns, config_.name)}, {"error", status}});
  }
  // A standby looks more often than the leader writes: that is how long a handover takes.
  const absl::Duration period = config_.retry_period;
  Instant next =
      round_began_ + (leading() ? period : RandomBetween(env_, period * 0.5, period * 0.75));
  if (FreeAt() > env_.Now()) next = std::min(next, FreeAt());
  WaitUntil(std::max(next, env_.Now() + RetryAfterOf(status)));
  if (on_round_) on_round_(status);
}

// Wakes earlier too, if the end of our leadership has to be announced.
void Election::WaitUntil(Instant next) {
  const Instant wake = leading() ? std::min(next, leading_until_) : next;
  state_ = State::kWaiting;
  step_ = env_.After(std::max(wake - env_.Now(), absl::ZeroDuration()), [this, wake, next] {
    if (wake < next) {
      WaitUntil(next);
    } else {
      Step(absl::OkStatus());
    }
    Announce();
  });
}

// A release that is begun after this has `delay` to complete.
void Election::FinishResigningAfter(absl::Duration delay) {
  state_ = State::kResigned;
  resign_timer_ = env_.After(delay, [this] {
    state_ = State::kResigned;
    step_.reset();
    std::exchange(on_resigned_, nullptr)();
  });
}

Instant Election::FreeAt() const {
  if (seen_.holder.empty() || seen_.holder == identity_) return Instant::Past();
  return seen_at_ + seen_.duration;
}

void Election::Read(State state) {
  Send(state, {.target = LeaseResource().Path(config_.ns, config_.name)});
}

void Election::Write(State state) {
  const std::string now = FormatMicroTimestamp(env_.WallTime());
  LeaseSpec spec{"", absl::Seconds(1), now, now, seen_.transitions};  // That of a free Lease.
  if (state != State::kReleasing) {
    const bool renewal = seen_.holder == identity_ && !seen_.acquire_time.empty();
    spec.holder = identity_;
    spec.duration = config_.lease_duration;
    if (renewal) spec.acquire_time = seen_.acquire_time;
    if (!renewal && !lease_.empty()) ++spec.transitions;
    may_hold_ = true;
  }
  const bool exists = !lease_.empty();
  const Json blank = Json::Object(
      {{"apiVersion", LeaseResource().api_version()},
       {"kind", LeaseResource().kind},
       {"metadata", Json::Object({{"namespace", config_.ns}, {"name", config_.name}})}});
  Send(state, {.method = exists ? "PUT" : "POST",
               .target = LeaseResource().Path(config_.ns, exists ? config_.name : ""),
               .body = WithLeaseSpec(exists ? lease_ : blank.text(), spec, config_.labels)});
}

void Election::Send(State state, ApiRequest request) {
  state_ = state;
  sent_at_ = env_.Now();
  // One hung request leaves time for another, and none outlasts our leadership.
  request.timeout = std::max(config_.renew_deadline / 2, absl::Seconds(1));
  if (leading()) request.timeout = std::min(request.timeout, leading_until_ - sent_at_);
  step_ = client_.Call(std::move(request), [this, state](absl::StatusOr<HttpResponse> reply) {
    Announce();  // A lapse is announced even if this very reply ends it.
    if (state_ != state) return;
    Step(Observe(std::move(reply)));
    Announce();
  });
}

absl::Status Election::Observe(absl::StatusOr<HttpResponse> reply) {
  lease_.clear();
  const bool reading = state_ == State::kReading || state_ == State::kReadingToRelease;
  // A Lease that does not exist reads as one that nobody holds.
  if (reading && absl::IsNotFound(reply.status())) {
    reached_ = true;
    seen_ = LeaseSpec();
    return absl::OkStatus();
  }
  const absl::StatusOr<JsonDocument> document = DecodeJson(reply);
  if (!document.ok()) return document.status();
  const LeaseSpec spec = ParseLeaseSpec(document->root());
  if (ParseObjectMeta(document->root()).resource_version.empty()) {
    return absl::UnavailableError("the server's reply is not a Lease");
  }
  reached_ = true;
  lease_ = std::move(reply->body);
  if (spec != seen_) seen_at_ = env_.Now();
  seen_ = spec;
  may_hold_ = seen_.holder == identity_;
  if (!may_hold_) leading_until_ = Instant::Past();
  return absl::OkStatus();
}

// Comes last in whatever calls it, or else is followed by a check: `on_change` may call Resign.
void Election::Announce() {
  auto view = std::make_tuple(leading(), seen_.holder, reached_);
  if (view == announced_) return;
  announced_ = std::move(view);
  on_change_();
}

}  // namespace sharder
