#include "test/sim/seeded/outages.h"

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "test/sim/seeded/weather.h"

namespace sharder::sim {
namespace {

// A Lease write that has failed is tried again within this time.
constexpr absl::Duration kLongestLeaseBackoff = absl::Seconds(10);

bool IsAboutObjects(const Call& call) {
  return call.About("/widgets") || call.About("/zones") || call.About("/configmaps");
}

const ApiResource& AnyObjectResource(World& world) {
  const std::array resources = {&WidgetResource(), &WidgetResource(), &ZoneResource(),
                                &ConfigMapResource()};
  return *world.Pick(resources);
}

}  // namespace

Outages::Outages(Testbed& bed, const Hindrances& hindrances)
    : bed_(bed),
      world_(bed.world),
      hindrances_(hindrances),
      gate_(bed.network.Intercept([this](const Call& call, Fate& fate) {
        if (!call.is_write()) return;
        fate.may_commit_late = [this](const Call& late) { return MayCommitLate(late); };
      })) {}

Handle Outages::BeginAny(absl::Duration expected) {
  ApiServer& cluster = *world_.Pick(bed_.clusters());
  switch (world_.Between(0, 6)) {
    case 0:
      return CutWatches(world_.Chance(0.5) ? bed_.control : cluster);
    case 1:
      return FailLists(cluster);
    case 2:
      return FailLeaseWrites();
    case 3:
      return SlowDownAdmission(cluster);
    case 4:
      return SlowDownConnects(cluster);
    default:
      return LoseQuorum(cluster, expected);
  }
}

Handle Outages::CutWatches(ApiServer& cluster) {
  static constexpr std::array kPaths = {"/", "/leases", "/leases", "/widgets"};
  const char* path = world_.Pick(kPaths);
  const absl::Duration period = world_.Between(absl::Seconds(2), absl::Seconds(12));
  world_.Trace("chaos", "cuts the watches of ", path, " in ", cluster.name(), " every ",
               absl::FormatDuration(period));
  return world_.Every(period, [this, &cluster, path] {
    bed_.network.Break([&](const Call& call) {
      return call.url == cluster.url() && call.About(path) && call.is_watch();
    });
  });
}

Handle Outages::FailLists(ApiServer& cluster) {
  const bool leases = &cluster == &bed_.control && world_.Chance(0.2);
  const ApiResource& resource = leases ? LeaseResource() : AnyObjectResource(world_);
  static constexpr std::array kCodes = {403, 403, 429, 500};
  const int code = world_.Pick(kCodes);
  world_.Trace("chaos", "answers lists of ", resource.resource, " in ", cluster.name(), " with ",
               code);
  if (code == 403) {
    const std::string name = resource.name().ToString();
    cluster.Deny("list", name);
    return OnDestroy([&cluster, name] { cluster.Allow("list", name); });
  }
  const bool later_pages_only = world_.Chance(0.3);
  return bed_.network.Intercept([=, &cluster, &resource](const Call& call, Fate& fate) {
    if (call.url != cluster.url() || !call.About(resource.resource) || !call.is_list()) return;
    if (!later_pages_only || !call.Parameter("continue").empty())
      fate.answer = StatusResponse(code);
  });
}

Handle Outages::FailLeaseWrites() {
  static constexpr std::array kCodes = {0, 403, 429, 500};
  const int code = world_.Pick(kCodes);
  const absl::Duration delay = world_.Between(absl::Seconds(6), absl::Seconds(30));
  world_.Trace("chaos", "answers the sharders' writes of shard Leases ",
               code == 0 ? "after " + absl::FormatDuration(delay) : absl::StrCat("with ", code));
  return bed_.network.Intercept([code, delay](const Call& call, Fate& fate) {
    if (!call.is_write() || !call.About("/leases/") || call.About("/sharding-system/")) return;
    if (code == 0) {
      fate.server_delay = delay;
    } else {
      fate.answer = StatusResponse(code);
    }
  });
}

Handle Outages::SlowDownAdmission(ApiServer& cluster) {
  const ApiResource& resource = AnyObjectResource(world_);
  const absl::Duration delay = world_.Between(absl::Seconds(1), absl::Seconds(30));
  world_.Trace("chaos", "makes admission of ", resource.resource, " in ", cluster.name(), " take ",
               absl::FormatDuration(delay));
  return bed_.network.Intercept([&cluster, &resource, delay](const Call& call, Fate& fate) {
    if (call.is_write() && call.url == cluster.url() && call.About(resource.resource)) {
      fate.server_delay = delay;
    }
  });
}

Handle Outages::SlowDownConnects(ApiServer& cluster) {
  const absl::Duration longest = world_.Between(absl::Seconds(2), absl::Seconds(12));
  world_.Trace("chaos", "makes connections to ", cluster.name(), " take up to ",
               absl::FormatDuration(longest));
  return bed_.network.Intercept([this, &cluster, longest](const Call& call, Fate& fate) {
    // Leases have connections of their own, which stay open.
    if (call.url != cluster.url() || call.About("/leases") || world_.Chance(0.2)) return;
    fate.connect_delay = world_.Between(longest / 2, longest);
  });
}

// The objects are in an etcd of their own, which commits what it has accepted once it has a quorum
// again. Or a proxy sits on the writes, and then reads go through.
Handle Outages::LoseQuorum(ApiServer& cluster, absl::Duration duration) {
  const bool readable = duration < kLatestCommit && world_.Chance(0.5);
  world_.Trace("chaos", "holds the writes of objects in ", cluster.name(), " for ",
               absl::FormatDuration(duration), readable ? "" : ", and fails their reads");
  const absl::Duration commit_at = world_.now() + duration - absl::Seconds(1);
  // Mostly the quorum goes as a write is accepted. If reads fail before, few writes are sent.
  bool lost = world_.Chance(0.2);
  const auto hook = std::make_shared<Handle>(bed_.network.Intercept(
      [this, &cluster, readable, commit_at, lost](const Call& call, Fate& fate) mutable {
        if (call.url != cluster.url() || !IsAboutObjects(call) || call.is_watch()) return;
        if (call.is_write()) {
          lost = true;
          fate.commit_delay = std::max(commit_at - world_.now(), absl::ZeroDuration());
        } else if (lost && !readable) {
          fate.answer = StatusResponse(500, "etcdserver: request timed out");
        }
      }));
  const auto entry = unreadable_.insert(readable ? "" : cluster.url());
  return OnDestroy([this, hook, entry] { unreadable_.erase(entry); });
}

// Assumed: a move commits late only while its sender can keep the fence, and not after a read that
// waited a minute for it. Whether the sender does keep the fence is not asked here.
bool Outages::MayCommitLate(const Call& call) {
  const std::string shard = bed_.referee.ShardLeftBy(call);
  if (shard.empty()) return true;
  if (world_.now() > call.sent_at + call.timeout() + kLatestCommit &&
      !(unreadable_.contains(call.url) && IsAboutObjects(call))) {
    return false;
  }
  return bed_.replica(call.from).active_since() <= call.sent_at &&
         hindrances_.LastHindered(call.from, Hindrances::Activity::kKeepingFences) <
             call.sent_at - kLongestLeaseBackoff &&
         bed_.referee.leases().HasKeptLeasesSince(shard,
                                                  call.sent_at - LeaseRules::kTimeToNoticeLease);
}

}  // namespace sharder::sim
