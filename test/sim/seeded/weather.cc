#include "test/sim/seeded/weather.h"

#include <array>

namespace sharder::sim {
namespace {

constexpr absl::Duration kLatestConnect = absl::Seconds(12);
constexpr absl::Duration kLatestWrite = absl::Milliseconds(4900);
constexpr absl::Duration kLatestRead = absl::Seconds(25);

}  // namespace

absl::Duration AnyScale(World& world, absl::Duration limit) {
  static constexpr std::array kDivisors = {1, 1, 8, 300};
  return world.Between(absl::ZeroDuration(), limit / world.Pick(kDivisors));
}

Weather::Weather(Network& network) : world_(network.world()) {
  // A run with a few kinds reaches states that one with all of them is knocked out of.
  for (int fault = 0; fault < static_cast<int>(Fault::kCount); ++fault) {
    if (world_.Chance(0.4)) faults_.push_back(static_cast<Fault>(fault));
  }
  static constexpr std::array kRates = {0.02, 0.1, 0.2, 0.4};
  rate_ = world_.Pick(kRates);
  hook_ = network.Intercept([this](const Call& call, Fate& fate) {
    if (!faults_.empty() && world_.Chance(rate_)) Inflict(world_.Pick(faults_), call, fate);
  });
}

void Weather::Inflict(Fault fault, const Call& call, Fate& fate) {
  switch (fault) {
    case Fault::kSlowConnect:
      fate.connect_delay = AnyScale(world_, kLatestConnect);
      break;
    case Fault::kSlowRequest:
      fate.request_delay = AnyScale(world_, call.is_write() ? kLatestWrite : kLatestRead);
      break;
    case Fault::kSlowServer:
      fate.server_delay = AnyScale(world_, kLatestRead);
      break;
    case Fault::kLateCommit:
      if (call.is_write()) fate.commit_delay = AnyScale(world_, kLatestCommit);
      break;
    case Fault::kSlowReply:
      fate.reply_delay = AnyScale(world_, kLatestRead);
      break;
    case Fault::kLostRequest:
      fate.request_delay = absl::InfiniteDuration();
      break;
    case Fault::kLostReply:
      fate.reply_delay = absl::InfiniteDuration();
      break;
    case Fault::kResetAfterCommit:
      fate.on_reply = [](auto& reply) { reply = absl::UnavailableError("connection reset"); };
      break;
    case Fault::kErrorAfterCommit:
      fate.on_reply = [](auto& reply) { reply = StatusResponse(500, "etcd timed out"); };
      break;
    case Fault::kRefused:
      fate.answer = absl::UnavailableError("connection refused");
      break;
    case Fault::kConflictOrGone:
      fate.answer = StatusResponse(call.is_write() ? 409 : 410);
      break;
    case Fault::kTooManyRequests:
      fate.answer = StatusResponse(429);
      (*fate.answer)->retry_after = absl::Seconds(world_.Between(1, 8));
      break;
    case Fault::kServerError:
    case Fault::kCount:
      fate.answer = StatusResponse(500);
      break;
  }
}

}  // namespace sharder::sim
