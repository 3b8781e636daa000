#include "sharder/assign/queue/throttle.h"

#include <algorithm>
#include <memory>
#include <utility>

namespace sharder {
namespace {

constexpr double kBaseWindow = 16;
constexpr double kMaxWindow = 256;
constexpr absl::Duration kLatencySlack = absl::Milliseconds(10);
constexpr absl::Duration kMaxPause = absl::Minutes(1);

}  // namespace

// A place among the requests in flight, given back on a reply or on cancellation.
class Throttle::Slot : public Operation {
 public:
  Slot(Throttle& throttle, ApiRequest request, ApiCallback done) : throttle_(throttle) {
    ++throttle_.in_flight_;
    call_ = throttle_.client_.Call(std::move(request),
                                   [this, sent = throttle_.env_.Now(),
                                    done = std::move(done)](absl::StatusOr<HttpResponse> reply) {
                                     throttle_.Adapt(reply, throttle_.env_.Now() - sent);
                                     GiveBack();
                                     done(std::move(reply));
                                   });
  }
  ~Slot() override { GiveBack(); }

 private:
  void GiveBack() {
    if (!std::exchange(held_, false)) return;
    --throttle_.in_flight_;
    throttle_.Wake();
  }

  Throttle& throttle_;
  bool held_ = true;
  Handle call_;
};

Throttle::Throttle(ApiClient& client, const Options& options)
    : client_(client),
      env_(client.env()),
      max_moves_(std::max(1, options.concurrent_moves)),
      interval_(options.qps > 0 ? absl::Seconds(1) / options.qps : absl::ZeroDuration()),
      burst_(std::max(1, options.burst)),
      window_(kBaseWindow),
      pump_(env_, [this] { Pump(); }) {}

Handle Throttle::Call(ApiRequest request, ApiCallback done) {
  paid_until_ = std::max(paid_until_, env_.Now()) + interval_;
  return std::make_unique<Slot>(*this, std::move(request), std::move(done));
}

void Throttle::Pump() {
  do {
    if (const Instant turn = NextTurn(); turn > env_.Now()) {
      pump_.RingBy(turn);
      return;
    }
  } while (WorkOnMostUrgent());
}

bool Throttle::WorkOnMostUrgent() {
  for (size_t index = 0; index < kLaneCount; ++index) {
    const auto lane = static_cast<Lane>(index);
    if (in_flight_ >= Limit(lane)) return false;
    for (auto source = sources_.begin(); source != sources_.end(); ++source) {
      if (!(*source)->WorkOnOne(lane)) continue;
      sources_.splice(sources_.end(), sources_, source);
      return true;
    }
  }
  return false;
}

int Throttle::Limit(Lane lane) const {
  const int window = static_cast<int>(window_);
  // New objects have room that nothing else can take.
  if (lane == Lane::kNew) return window + static_cast<int>(std::min(window_, kBaseWindow));
  const int moves = std::min(window, max_moves_);
  if (lane <= Lane::kBacklogChildren) return window;
  // Requests that keep failing may be hanging, and must not take all the room.
  return lane == Lane::kRetry ? std::max(1, moves / 4) : moves;
}

Instant Throttle::NextTurn() const {
  return std::max(paused_until_, paid_until_ - interval_ * (burst_ - 1));
}

void Throttle::Adapt(const absl::StatusOr<HttpResponse>& reply, absl::Duration elapsed) {
  const absl::Status& outcome = reply.status();
  if (HttpCodeOf(outcome) == 429) {
    // The requests of one burst are refused together, and count once.
    if (env_.Now() >= paused_until_) window_ = std::max(1.0, window_ / 2);
    paused_until_ =
        std::max(paused_until_, env_.Now() + std::min(RetryAfterOf(outcome), kMaxPause));
    return;
  }
  if (!outcome.ok()) return;
  // A window grows by new connections. Their handshakes are no sign of a queue in the server.
  const absl::Duration latency = elapsed - reply->connecting;
  // The record drifts upwards, in case the path to the server has become longer.
  fastest_ = std::min(latency, fastest_ * 1.0005);
  if (window_ < kBaseWindow) {
    window_ += 1 / window_;
  } else if (latency > fastest_ * 1.5 + kLatencySlack) {
    window_ = std::max(kBaseWindow, window_ - 0.5);
  } else if (in_flight_ >= static_cast<int>(window_)) {
    window_ = std::min(kMaxWindow, window_ + 1);
  }
}

}  // namespace sharder
