#include "sharder/assign/queue/throttle.h"

#include <algorithm>
#include <memory>
#include <utility>

namespace sharder {
namespace {

constexpr int kMaxWindow = 256;
// A request that waits for a webhook holds a seat of the server's Priority and Fairness.
constexpr int kMaxIsolatedWindow = 128;
constexpr absl::Duration kSlowReply = absl::Seconds(1);
constexpr int kFailuresToIsolate = 16;
constexpr absl::Duration kMaxPause = absl::Minutes(1);
// For how long a 429 or a slow reply explains why objects wait.
constexpr absl::Duration kBrakeMemory = absl::Seconds(15);

// The record drifts upwards, in case the path to the server has become longer.
void NoteLatency(absl::Duration latency, absl::Duration& fastest) {
  fastest = std::min(latency, fastest * 1.0005);
}

}  // namespace

void Throttle::Usage::Add(Lane lane, int by) {
  all += by;
  if (lane == Lane::kNew) fresh += by;
  if (lane >= Lane::kFailoverChildren) moves += by;
  if (lane == Lane::kRetry) retries += by;
}

void Throttle::Usage::Add(const Usage& other, int by) {
  all += other.all * by;
  fresh += other.fresh * by;
  moves += other.moves * by;
  retries += other.retries * by;
}

bool Throttle::Usage::HasRoom(Lane lane, int window, int max_moves) const {
  // New objects have room that nothing else can take.
  if (all >= window + std::min(window, Window::kBase)) return false;
  if (lane == Lane::kNew) return true;
  if (all - fresh >= window) return false;
  if (lane < Lane::kFailoverChildren) return true;
  // Requests that keep failing may be hanging, and must not take all the room.
  const int max_retries = std::max(1, std::min(window, max_moves) / 4);
  return moves < max_moves && (lane != Lane::kRetry || retries < max_retries);
}

// A place among the requests in flight, given back on a reply or on cancellation.
class Throttle::Slot : public Operation {
 public:
  Slot(Flow& flow, Lane lane, ApiRequest request, ApiCallback done)
      : throttle_(flow.throttle_),
        flow_(flow),
        lane_(lane),
        sent_(flow.sent_.insert(flow.sent_.end(), throttle_.env_.Now())) {
    Count(+1);
    auto on_reply = [this, write = request.method != "GET",
                     done = std::move(done)](absl::StatusOr<HttpResponse> reply) {
      throttle_.Adapt(flow_, write, reply, throttle_.env_.Now() - *sent_);
      GiveBack();
      done(std::move(reply));
    };
    call_ = throttle_.client_.Call(std::move(request), std::move(on_reply));
  }
  ~Slot() override { GiveBack(); }

 private:
  void Count(int by) {
    flow_.usage_.Add(lane_, by);
    if (!flow_.isolated_) throttle_.usage_.Add(lane_, by);
  }
  void GiveBack() {
    if (!std::exchange(held_, false)) return;
    flow_.sent_.erase(sent_);
    Count(-1);
    throttle_.Wake();
  }

  Throttle& throttle_;
  Flow& flow_;
  const Lane lane_;
  const std::list<Instant>::iterator sent_;
  bool held_ = true;
  Handle call_;
};

Throttle::Flow::Flow(Throttle& throttle) : throttle_(throttle) { throttle_.flows_.push_back(this); }

Throttle::Flow::~Flow() { throttle_.flows_.remove(this); }

Handle Throttle::Flow::Call(Lane lane, ApiRequest request, ApiCallback done) {
  throttle_.paid_until_ =
      std::max(throttle_.paid_until_, throttle_.env_.Now()) + throttle_.interval_;
  Handle slot = std::make_unique<Slot>(*this, lane, std::move(request), std::move(done));
  full_ = isolated_ && usage_.all >= throttle_.ShareOf(*this, throttle_.isolated_window_.size());
  return slot;
}

Throttle::Flow::Brake Throttle::Flow::brake() const {
  const Instant now = throttle_.env_.Now();
  if (std::max(paused_until_, throttle_.paused_until_) > now - kBrakeMemory) {
    return Brake::kServerBusy;
  }
  const bool slow = overdue_at() <= now || last_slow_reply_ > now - kBrakeMemory;
  return slow ? Brake::kSlowReplies : Brake::kNone;
}

Instant Throttle::Flow::overdue_at() const {
  return sent_.empty() ? Instant::Future() : sent_.front() + kSlowReply;
}

Throttle::Throttle(ApiClient& client, const Options& options)
    : client_(client),
      env_(client.env()),
      max_moves_(std::max(1, options.concurrent_moves)),
      interval_(options.qps > 0 ? absl::Seconds(1) / options.qps : absl::ZeroDuration()),
      burst_(std::max(1, options.burst)),
      window_(kMaxWindow),
      isolated_window_(kMaxIsolatedWindow),
      pump_(env_, [this] { Pump(); }) {}

void Throttle::Pump() {
  const Instant now = env_.Now();
  for (Flow* flow : flows_) {
    if (flow->overdue_at() <= now) OnSlow(*flow);
  }
  do {
    if (const Instant turn = NextTurn(); turn > env_.Now()) return pump_.RingBy(turn);
  } while (WorkOnOne());
  for (const Flow* flow : flows_) {
    if (!flow->isolated_) pump_.RingBy(flow->overdue_at());
    if (flow->paused_until_ > now) pump_.RingBy(flow->paused_until_);
  }
}

bool Throttle::WorkOnOne() {
  auto next = flows_.end();
  Lane next_lane = Lane::kNew;
  for (auto flow = flows_.begin(); flow != flows_.end(); ++flow) {
    if (next != flows_.end() && (*flow)->usage_.all >= (*next)->usage_.all) continue;
    if (const std::optional<Lane> lane = NextLane(**flow)) {
      next = flow;
      next_lane = *lane;
    }
  }
  if (next == flows_.end()) return false;
  flows_.splice(flows_.end(), flows_, next);
  (*next)->WorkOnOne(next_lane);
  return true;
}

std::optional<Lane> Throttle::NextLane(const Flow& flow) const {
  for (size_t index = 0; index < kLaneCount; ++index) {
    const auto lane = static_cast<Lane>(index);
    if (flow.HasWork(lane)) return MaySend(flow, lane) ? std::optional(lane) : std::nullopt;
  }
  return std::nullopt;
}

bool Throttle::MaySend(const Flow& flow, Lane lane) const {
  if (flow.paused_until_ > env_.Now()) return false;
  if (flow.isolated_) {
    return flow.usage_.HasRoom(lane, ShareOf(flow, isolated_window_.size()),
                               ShareOf(flow, max_moves_));
  }
  // A new object need not wait until the flow that has taken all the room is found to be slow.
  if (lane == Lane::kNew && flow.usage_.all == 0) return true;
  return usage_.HasRoom(lane, window_.size(), max_moves_);
}

// An isolated flow's part of `total`, which it divides with the others that are busy.
int Throttle::ShareOf(const Flow& flow, int total) const {
  const auto others = std::count_if(flows_.begin(), flows_.end(), [&](const Flow* other) {
    return other != &flow && other->isolated_ && other->usage_.all > 0;
  });
  return std::max(1, total / static_cast<int>(others + 1));
}

Instant Throttle::NextTurn() const {
  return std::max(paused_until_, paid_until_ - interval_ * (burst_ - 1));
}

void Throttle::Adapt(Flow& flow, bool write, const absl::StatusOr<HttpResponse>& reply,
                     absl::Duration elapsed) {
  const int code = HttpCodeOf(reply.status());
  if (code == 429) return OnServerBusy(flow, RetryAfterOf(reply.status()));
  const bool slow = elapsed >= kSlowReply;
  if (slow) {
    flow.last_slow_reply_ = env_.Now();
    OnSlow(flow);
  }
  if (!reply.ok()) {
    // It may have timed out in a queue of the server.
    if (slow) isolated_window_.Halve(Window::kBase);
    const bool failed = write && code != 404 && code != 409;
    if (failed && ++flow.failures_ >= kFailuresToIsolate) SetIsolated(flow, true);
    return;
  }

  // A window grows by new connections. Their handshakes are no sign of a queue in the server.
  const absl::Duration latency = elapsed - reply->connecting;
  // A webhook adds the same to each of its resource's writes. Only a queue makes them take longer.
  absl::Duration& fastest = latency >= kSlowReply ? flow.fastest_slow_reply_ : fastest_;
  NoteLatency(latency, fastest);
  if (flow.isolated_) {
    isolated_window_.OnReply(latency, fastest, flow.full_);
  } else {
    window_.OnReply(latency, fastest, usage_.all >= window_.size());
  }
  if (!write) return;
  flow.failures_ = 0;
  if (flow.overdue_at() > env_.Now()) SetIsolated(flow, false);
}

// The first 429 pauses all flows. A webhook can answer with one too, so those that follow it pause
// only their own. The requests of one burst are refused together, and count once.
void Throttle::OnServerBusy(Flow& flow, absl::Duration retry_after) {
  const Instant now = env_.Now();
  const Instant until = now + std::min(retry_after, kMaxPause);
  if (!flow.isolated_) {
    if (now >= paused_until_) window_.Halve(1);
    paused_until_ = std::max(paused_until_, until);
    SetIsolated(flow, true);
  } else if (now >= flow.paused_until_) {
    isolated_window_.Halve(1);
  }
  flow.paused_until_ = std::max(flow.paused_until_, until);
}

// It may be the server that is slow, so the other flows have to earn their room again.
void Throttle::OnSlow(Flow& flow) {
  if (flow.isolated_) return;
  SetIsolated(flow, true);
  window_.Halve(Window::kBase / 4);
}

void Throttle::SetIsolated(Flow& flow, bool isolated) {
  if (flow.isolated_ == isolated) return;
  const auto is_busy = [](const Flow* other) { return other->isolated_ && other->usage_.all > 0; };
  if (isolated && std::none_of(flows_.begin(), flows_.end(), is_busy)) {
    const bool paused = paused_until_ >= env_.Now();
    isolated_window_.Reset(paused ? window_.size() : std::max(window_.size(), Window::kBase));
  }
  flow.isolated_ = isolated;
  flow.full_ = flow.usage_.all >= isolated_window_.size();
  flow.fastest_slow_reply_ = absl::InfiniteDuration();
  usage_.Add(flow.usage_, isolated ? -1 : +1);
}

}  // namespace sharder
