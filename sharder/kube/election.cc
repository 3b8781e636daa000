#include "sharder/kube/election.h"

#include <algorithm>
#include <optional>
#include <tuple>
#include <utility>

#include "rapidjson/document.h"
#include "rapidjson/pointer.h"
#include "rapidjson/stringbuffer.h"
#include "rapidjson/writer.h"
#include "sharder/api/lease_spec.h"
#include "sharder/base/backoff.h"
#include "sharder/base/text.h"
#include "sharder/kube/wire/codec.h"

namespace sharder {
namespace {

constexpr absl::Duration kResignTimeout = absl::Seconds(3);

// An update replaces the whole Lease, so all that others have put on it is sent back.
std::string WithLeaseSpec(const std::string& lease, const LeaseSpec& spec) {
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
  rapidjson::StringBuffer text;
  rapidjson::Writer<rapidjson::StringBuffer> writer(text);
  document.Accept(writer);
  return {text.GetString(), text.GetSize()};
}

// Works in rounds, with one request or timer at a time. A standby's round reads the Lease and takes
// it if it is free. A leader's round writes straight away, and reads only if that was refused.
class LeaseElection final : public Election {
 public:
  LeaseElection(ApiClient& client, ElectionConfig config, std::string identity,
                std::function<void()> on_change)
      : client_(client),
        env_(client.env()),
        config_(std::move(config)),
        identity_(std::move(identity)),
        on_change_(std::move(on_change)) {
    BeginRound();
  }

  bool leading() const override { return env_.Now() < leading_until_; }
  const std::string& leader() const override { return seen_.holder; }
  bool reached() const override { return reached_; }

  void Resign(std::function<void()> done) override {
    on_resigned_ = std::move(done);
    leading_until_ = Instant::Past();
    step_.reset();
    resign_timer_ =
        env_.After(may_hold_ ? kResignTimeout : absl::ZeroDuration(), [this] { EndResigning(); });
    if (may_hold_) Release();
    Announce();
  }

 private:
  using Next = std::function<void(const absl::Status&)>;

  void BeginRound() {
    round_began_ = env_.Now();
    if (!leading() || lease_.empty()) return ReadAndClaim();
    Claim([this](const absl::Status& status) {
      if (absl::IsAborted(status) || absl::IsNotFound(status)) return ReadAndClaim();
      EndRound(status);
    });
  }

  void ReadAndClaim() {
    Read([this](const absl::Status& status) {
      if (!status.ok() || env_.Now() < FreeAt()) return EndRound(status);
      Claim([this](const absl::Status& outcome) { EndRound(outcome); });
    });
  }

  void EndRound(const absl::Status& status) {
    if (!status.ok() && !absl::IsAborted(status)) {
      env_.log().Warning("Cannot read or write the leader election Lease",
                         {{"lease", QualifiedName(config_.ns, config_.name)}, {"error", status}});
    }
    // A standby looks more often than the leader writes: that is how long a handover takes.
    const absl::Duration period = config_.retry_period;
    Instant next =
        round_began_ + (leading() ? period : RandomBetween(env_, period * 0.5, period * 0.75));
    if (FreeAt() > env_.Now()) next = std::min(next, FreeAt());
    WakeAt(std::max(next, env_.Now() + RetryAfterOf(status)));
  }

  // Wakes earlier too, if the end of our leadership has to be announced.
  void WakeAt(Instant next) {
    const Instant wake = leading() ? std::min(next, leading_until_) : next;
    step_ = env_.After(std::max(wake - env_.Now(), absl::ZeroDuration()), [this, wake, next] {
      if (wake < next) {
        WakeAt(next);
      } else {
        BeginRound();
      }
      Announce();
    });
  }

  Instant FreeAt() const {
    if (seen_.holder.empty() || seen_.holder == identity_) return Instant::Past();
    return seen_at_ + seen_.duration;
  }

  void Claim(Next next) {
    const std::string now = FormatMicroTimestamp(env_.WallTime());
    const bool renewal = seen_.holder == identity_ && !seen_.acquire_time.empty();
    const LeaseSpec spec{.holder = identity_,
                         .duration = config_.lease_duration,
                         .acquire_time = renewal ? seen_.acquire_time : now,
                         .renew_time = now,
                         .transitions = seen_.transitions + (renewal || lease_.empty() ? 0 : 1)};
    may_hold_ = true;
    Write(spec, [this, sent = env_.Now(), next = std::move(next)](const absl::Status& status) {
      if (status.ok()) leading_until_ = sent + config_.renew_deadline;
      next(status);
    });
  }

  // Reads first, because a renewal that was cancelled may yet have been written.
  void Release() {
    Read([this](const absl::Status& status) {
      if (!status.ok() || seen_.holder != identity_) return EndResigningSoon();
      const std::string now = FormatMicroTimestamp(env_.WallTime());
      Write({"", absl::Seconds(1), now, now, seen_.transitions},
            [this](const absl::Status& outcome) {
              if (absl::IsAborted(outcome)) return Release();
              EndResigningSoon();
            });
    });
  }

  void EndResigningSoon() {
    resign_timer_ = env_.After(absl::ZeroDuration(), [this] { EndResigning(); });
  }

  void EndResigning() {
    step_.reset();
    const std::function<void()> done = std::move(on_resigned_);
    done();
  }

  // A Lease that does not exist reads as one that nobody holds.
  void Read(Next next) {
    Send({.target = LeaseResource().Path(config_.ns, config_.name)},
         [this, next = std::move(next)](const absl::Status& status) {
           if (!absl::IsNotFound(status)) return next(status);
           reached_ = true;
           seen_ = LeaseSpec();
           next(absl::OkStatus());
         });
  }

  void Write(const LeaseSpec& spec, Next next) {
    if (!lease_.empty()) {
      return Send({.method = "PUT",
                   .target = LeaseResource().Path(config_.ns, config_.name),
                   .body = WithLeaseSpec(lease_, spec)},
                  std::move(next));
    }
    const Json lease = Json::Object(
        {{"apiVersion", LeaseResource().api_version()},
         {"kind", LeaseResource().kind},
         {"metadata", Json::Object({{"namespace", config_.ns}, {"name", config_.name}})}});
    Send({.method = "POST",
          .target = LeaseResource().Path(config_.ns),
          .body = WithLeaseSpec(lease.text(), spec)},
         std::move(next));
  }

  void Send(ApiRequest request, Next next) {
    // One hung request leaves time for another, and none outlasts our leadership.
    request.timeout = std::max(config_.renew_deadline / 2, absl::Seconds(1));
    if (leading()) request.timeout = std::min(request.timeout, leading_until_ - env_.Now());
    step_ = client_.Call(std::move(request),
                         [this, next = std::move(next)](absl::StatusOr<HttpResponse> reply) {
                           // A lapse is announced even if this very reply ends it.
                           const bool was_resigning = resign_timer_ != nullptr;
                           Announce();
                           if (was_resigning != (resign_timer_ != nullptr)) return;
                           next(Observe(std::move(reply)));
                           Announce();
                         });
  }

  absl::Status Observe(absl::StatusOr<HttpResponse> reply) {
    lease_.clear();
    if (!reply.ok()) return reply.status();
    const absl::StatusOr<JsonDocument> document = DecodeJson(reply->body);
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
  void Announce() {
    auto state = std::make_tuple(leading(), seen_.holder, reached_);
    if (state == announced_) return;
    announced_ = std::move(state);
    on_change_();
  }

  ApiClient& client_;
  Env& env_;
  const ElectionConfig config_;
  const std::string identity_;
  const std::function<void()> on_change_;

  std::string lease_;  // As the last reply had it; empty if that was an error.
  LeaseSpec seen_;
  Instant seen_at_;  // When `seen_` last changed.
  bool reached_ = false;
  bool may_hold_ = false;  // True from the moment that a claim is sent.
  Instant leading_until_ = Instant::Past();
  std::tuple<bool, std::string, bool> announced_;

  Instant round_began_;
  Handle step_;
  std::function<void()> on_resigned_;
  Handle resign_timer_;
};

}  // namespace

std::unique_ptr<Election> Election::Start(ApiClient& client, ElectionConfig config,
                                          std::string identity, std::function<void()> on_change) {
  return std::make_unique<LeaseElection>(client, std::move(config), std::move(identity),
                                         std::move(on_change));
}

}  // namespace sharder
