// How many requests the throttle lets out, as servers answer in different ways.
#include "sharder/assign/queue/throttle.h"

#include <algorithm>
#include <functional>
#include <list>

#include "test/unit/assign/site_rig.h"

namespace sharder {
namespace {

// Always has work in one lane.
struct EndlessFlow : Throttle::Flow {
  EndlessFlow(Throttle& throttle, std::string target, Lane in)
      : Flow(throttle), path(std::move(target)), lane(in) {
    throttle.Wake();
  }

  bool HasWork(Lane other) const override { return other == lane; }
  void WorkOnOne(Lane /*lane*/) override {
    const auto call = calls.emplace(calls.end());
    *call = Call(lane, {.method = "PATCH", .target = path, .timeout = absl::Minutes(1)},
                 [this, call](const auto& /*reply*/) {
                   ++replies;
                   calls.erase(call);
                 });
  }

  const std::string path;
  const Lane lane;
  std::list<Handle> calls;
  int replies = 0;
};

struct ThrottleRig {
  sim::World world;
  sim::Network network{world};
  sim::Process process{network, "sharder"};
  std::shared_ptr<ApiClient> client = ApiClient::Create(process, {.endpoint = {"https://cluster"}});
  Throttle throttle{*client, {.concurrent_moves = 100}};
  std::function<absl::Duration(absl::string_view path)> latency;
  Handle server = network.Intercept([this](sim::Call& call, sim::Fate& fate) {
    fate.answer = sim::StatusResponse(200);
    fate.reply_delay = latency(call.path());
  });
};

TEST_CASE_METHOD(ThrottleRig, "slow admission gets more requests at once, up to a bound") {
  absl::Duration webhook = absl::Milliseconds(100);
  latency = [&](absl::string_view) { return webhook; };
  EndlessFlow flow(throttle, "/slow", Lane::kBacklog);
  world.RunFor(absl::Milliseconds(150));
  webhook = absl::Seconds(GENERATE(10, 30));
  world.RunFor(webhook * 4.5);
  CHECK(flow.calls.size() == 128);
}

TEST_CASE_METHOD(ThrottleRig, "a server that queues requests gets few, however many flows ask") {
  latency = [&](absl::string_view) { return absl::Milliseconds(200) * (1 + network.CountOpen()); };
  std::list<EndlessFlow> flows;
  for (int i = 0; i < 8; ++i) flows.emplace_back(throttle, "/busy", Lane::kBacklog);
  world.RunFor(absl::Minutes(1));
  int most = 0;
  for (int second = 0; second < 300; ++second) {
    world.RunFor(absl::Seconds(1));
    most = std::max(most, network.CountOpen());
  }
  CHECK(most <= 48);
}

TEST_CASE_METHOD(ThrottleRig, "an endless flow in an urgent lane leaves others their share") {
  const absl::Duration other = absl::Milliseconds(GENERATE(900, 30'000));
  latency = [&](absl::string_view path) {
    return path == "/fast" ? absl::Milliseconds(50) : other;
  };
  EndlessFlow flood(throttle, "/other", Lane::kNew);
  world.RunFor(absl::Seconds(2));
  EndlessFlow drains(throttle, "/fast", Lane::kDrain);
  world.RunFor(absl::Seconds(3));
  CHECK(drains.replies > 300);
}

}  // namespace
}  // namespace sharder
