#include "test/sim/seeded/sabotage.h"

#include <set>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "test/sim/draft.h"

namespace sharder::sim {
namespace {

constexpr absl::string_view kFenceName = "shardlease-controller";

bool PatchesObject(const Call& call) {
  return call.request.method == "PATCH" && (call.About("/widgets/") || call.About("/zones/"));
}

bool TakesFence(const Call& call) {
  return call.request.method == "PATCH" && call.About("/leases/") &&
         absl::StrContains(call.request.body, kFenceName);
}

std::string LastSegment(const Call& call) {
  return std::string(call.path().substr(call.path().rfind('/') + 1));
}

// Applies a merge patch to the body of a request, unless that is a JSON patch.
void EditBody(Call& call, absl::string_view patch) {
  const std::unique_ptr<Draft> body = Draft::Parse(call.request.body).value();
  if (!body->root().IsObject()) return;
  body->MergePatch(*Draft::Parse(patch).value());
  call.request.body = Serialize(body->root());
}

void DropCondition(Call& call) { EditBody(call, R"({"metadata":{"resourceVersion":null}})"); }

void LeapAll(Testbed& bed, absl::Duration by) {
  for (const char* name : {"sharder-1", "sharder-2"}) {
    if (bed.replica(name).running()) bed.replica(name).process().Leap(by);
  }
}

Handle SkipAcknowledgement(Testbed& bed) {
  return bed.network.Intercept([&bed](Call& call, Fate&) {
    if (!PatchesObject(call) || !absl::StrContains(call.request.body, R"(":"true")")) return;
    absl::StrReplaceAll({{bed.keys.drain + R"(":"true")", bed.keys.shard + R"(":null)"}},
                        &call.request.body);
  });
}

Handle FakeFence(Testbed& bed) {
  return bed.network.Intercept([&bed](Call& call, Fate& fate) {
    if (!TakesFence(call)) return;
    const ObjectPtr lease =
        bed.control.store().Get(LeaseResource(), kShardNamespace, LastSegment(call));
    if (!lease || !lease->whole()["spec"]["holderIdentity"].view().empty()) return;
    const std::unique_ptr<Draft> fenced = lease->draft().Clone();
    fenced->MergePatch(*Draft::Parse(call.request.body).value());
    fate.answer = HttpResponse{
        .code = 200, .content_type = "application/json", .body = Serialize(fenced->root())};
  });
}

Handle WriteUnconditionally(Testbed& bed) {
  return bed.network.Intercept([](Call& call, Fate&) {
    if (PatchesObject(call)) DropCondition(call);
  });
}

Handle FenceUnconditionally(Testbed& bed) {
  return bed.network.Intercept([](Call& call, Fate&) {
    if (TakesFence(call)) DropCondition(call);
  });
}

Handle HoldWritesBack(Testbed& bed) {
  return bed.network.Intercept([&bed](Call& call, Fate& fate) {
    if (PatchesObject(call) && bed.world.Chance(0.9)) {
      fate.request_delay = bed.world.Between(absl::Seconds(15), absl::Seconds(70));
    }
  });
}

Handle ReleaseEarly(Testbed& bed) {
  Store& store = bed.control.store();
  return store.Observe([&bed, &store](const Commit& commit) {
    if (!commit.after || commit.after->whole()["spec"]["holderIdentity"].view() != kFenceName)
      return;
    bed.world.Post(absl::Milliseconds(200), [&store, meta = commit.after->meta()] {
      const std::string release =
          absl::StrCat(R"({"spec":{"holderIdentity":"","leaseDurationSeconds":1},)",
                       R"("metadata":{"resourceVersion":")", meta.resource_version, "\"}}");
      store.Patch(LeaseResource(), meta.ns, meta.name, release, {"sharder"}).IgnoreError();
    });
  });
}

Handle FenceOnce(Testbed& bed) {
  return bed.network.Intercept([&bed, fenced = std::set<std::string>()](Call& call,
                                                                        Fate& fate) mutable {
    if (!TakesFence(call)) return;
    const ObjectPtr lease =
        bed.control.store().Get(LeaseResource(), kShardNamespace, LastSegment(call));
    if (!lease) return;
    const JsonView spec = lease->whole()["spec"];
    // One death is told from the next by when the shard, or else the fence, was last acquired.
    const std::string death = absl::StrCat(lease->meta().uid, spec["acquireTime"].view());
    const std::unique_ptr<Draft> patch = Draft::Parse(call.request.body).value();
    if (spec["holderIdentity"].view().empty() && fenced.contains(death)) {
      fate.request_delay = absl::InfiniteDuration();
    } else {
      fenced.insert(absl::StrCat(lease->meta().uid, patch->view()["spec"]["acquireTime"].view()));
    }
  });
}

Handle SkipWaitForLease(Testbed& bed) {
  return bed.control.store().Observe([&bed](const Commit& commit) {
    if (commit.after || *commit.resource != LeaseResource() || commit.writer != "test") return;
    bed.world.Post(absl::Milliseconds(20), [&bed] { LeapAll(bed, absl::Seconds(16)); });
  });
}

Handle TrustWallClock(Testbed& bed) {
  return bed.world.After(bed.world.Between(absl::Seconds(5), absl::Seconds(60)),
                         [&bed] { LeapAll(bed, absl::Hours(1)); });
}

}  // namespace

const std::vector<Sabotage>& Sabotages() {
  static const std::vector<Sabotage> all = {
      {"1-no-acknowledgement", "a drain takes the shard label off by itself", Check::kOverlap,
       SkipAcknowledgement},
      {"1-no-fence", "a released Lease is only said to be fenced", Check::kOverlap, FakeFence},
      {"2-unconditional-write", "patches of objects lose their resourceVersion", Check::kOverlap,
       WriteUnconditionally},
      {"3-unconditional-fence", "patches that take a fence lose their resourceVersion",
       Check::kOverlap, FenceUnconditionally},
      {"4-late-write", "writes wait in the transport after the fence was checked", Check::kOverlap,
       HoldWritesBack},
      {"5-early-release", "a fence is released 200 ms after it was taken", Check::kOverlap,
       ReleaseEarly},
      {"6-single-fence", "a dead shard is fenced only once", Check::kUnsettled, FenceOnce},
      {"7-no-wait", "the wait for a deleted Lease to return is skipped", Check::kOverlap,
       SkipWaitForLease},
      {"8-wall-clock", "Leases are timed on a clock that jumps", Check::kOverlap, TrustWallClock},
  };
  return all;
}

}  // namespace sharder::sim
