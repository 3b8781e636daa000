// One ring's membership, on a simulated clock, against Leases that the test writes by hand.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "sharder/membership/membership.h"
#include "sharder/protocol/labels.h"
#include "test/catch.h"
#include "test/sim/api_server.h"
#include "test/sim/process.h"

namespace sharder {

struct MembershipRig {
  static constexpr absl::Duration kMoment = absl::Milliseconds(100);

  void Start() {
    Membership::Callbacks callbacks{
        .on_change = [] {},
        .on_fenced = [this] { ++wakeups; },
        .search =
            [this](const std::string&, const std::function<void(ShardObjects)>& done) {
              return process.After(kMoment, [this, done] { done(objects); });
            }};
    membership = Membership::For(*client, upkeep, *events, spec, callbacks);
    REQUIRE(world.RunUntil([this] { return membership->synced(); }));
  }

  // Creates or renews a Lease, and gives the news a moment to arrive.
  void WriteLease(const std::string& name, const std::string& holder, int seconds = 15,
                  const std::string& ns = "shards") {
    const Json metadata =
        Json::Object({{"namespace", ns},
                      {"name", name},
                      {"labels", Json::Object({{std::string(kRingLabel), spec.name}})}});
    const Json lease = Json::Object({{"holderIdentity", holder},
                                     {"leaseDurationSeconds", seconds},
                                     {"acquireTime", "2026-01-01T00:00:00Z"},
                                     {"renewTime", absl::FormatTime(world.wall_time())}});
    const std::string json = Json::Object({{"metadata", metadata}, {"spec", lease}}).text();
    sim::Store& store = server.store();
    REQUIRE((store.Get(LeaseResource(), ns, name) ? store.Patch(LeaseResource(), ns, name, json)
                                                  : store.Create(LeaseResource(), json))
                .ok());
    world.RunFor(kMoment);
  }
  void Hold(const std::string& shard) { WriteLease(shard, shard); }
  void Release(const std::string& shard) { WriteLease(shard, "", 1); }
  void DeleteLease(const std::string& name) {
    REQUIRE(server.store().Delete(LeaseResource(), "shards", name).ok());
    world.RunFor(kMoment);
  }

  bool HasLease(const std::string& name) {
    return server.store().Get(LeaseResource(), "shards", name) != nullptr;
  }
  Lease LeaseOf(const std::string& name, const std::string& ns = "shards") {
    const sim::ObjectPtr lease = server.store().Get(LeaseResource(), ns, name);
    REQUIRE(lease != nullptr);
    return ParseLease(lease->whole());
  }
  std::string StateOf(const std::string& name) const {
    for (const Shard& shard : membership->shards()) {
      if (shard.name == name) return std::string(StateName(shard.state));
    }
    return "unknown";
  }
  std::vector<std::string> ProblemNames() const {
    std::vector<std::string> names;
    for (const Problem& problem : membership->Problems()) {
      names.emplace_back(ProblemName(problem.kind));
    }
    return names;
  }

  // The time until `done`, to the nearest second. It must be under `limit`.
  int64_t SecondsUntil(const std::function<bool()>& done, absl::Duration limit = absl::Minutes(5)) {
    const absl::Duration start = world.now();
    while (!done() && world.now() - start < limit) world.RunFor(kMoment);
    REQUIRE(world.now() - start < limit);
    return absl::ToInt64Seconds(world.now() - start + absl::Seconds(0.5));
  }
  // Asks again and again, as a cluster does that has an object on the shard.
  int64_t AwaitFence(const std::string& shard, const std::string& cluster = "eu") {
    return SecondsUntil([&] { return membership->RequestFence(shard, cluster); });
  }
  bool IsRefusedFor(absl::Duration duration, const std::string& shard) {
    for (const absl::Duration end = world.now() + duration; world.now() < end;) {
      if (membership->RequestFence(shard, "eu") || membership->IsFenced(shard)) return false;
      world.RunFor(kMoment);
    }
    return true;
  }

  void SilenceWatch() {
    network.Silence([](const sim::Call& call) { return call.is_watch(); });
  }
  [[nodiscard]] Handle OnLeaseWrite(const std::function<void(sim::Fate&)>& hook) {
    return network.Intercept([hook](sim::Call& call, sim::Fate& fate) {
      if (call.is_write() && call.About("/leases/")) hook(fate);
    });
  }

  sim::World world;
  sim::Network network{world};
  sim::ApiServer server{network, "cluster"};
  sim::Process process{network, "sharder"};
  std::shared_ptr<ApiClient> client = ApiClient::Create(process, {.endpoint = {server.url()}});
  std::unique_ptr<EventRecorder> events = EventRecorder::Create(*client, "sharder");
  Turns upkeep{process, 8};

  RingSpec spec{.name = "web"};
  ShardObjects objects = ShardObjects::kSome;  // What a search for a shard's objects finds.
  int wakeups = 0;                             // Calls of on_fenced.
  std::unique_ptr<Membership> membership;
};

}  // namespace sharder
