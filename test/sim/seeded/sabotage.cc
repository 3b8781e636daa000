#include "test/sim/seeded/sabotage.h"

#include <map>
#include <memory>
#include <set>
#include <string>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "sharder/base/text.h"
#include "test/sim/draft.h"

namespace sharder::sim {
namespace {

bool PatchesObject(const Call& call) {
  return call.request.method == "PATCH" && (call.About("/widgets/") || call.About("/zones/"));
}

bool TakesFence(const Call& call) {
  return call.request.method == "PATCH" && call.About("/leases/") &&
         absl::StrContains(call.request.body, kFenceName);
}

bool WatchesLeases(const Call& call) { return call.About("/leases") && call.is_watch(); }

// As the API server would answer a merge patch of `object`.
HttpResponse PretendToPatch(const StoredObject& object, const Call& call) {
  const std::unique_ptr<Draft> patched = object.draft().Clone();
  patched->MergePatch(*Draft::Parse(call.request.body).value());
  return {.code = 200, .content_type = "application/json", .body = Serialize(patched->root())};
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
    const ObjectPtr lease = bed.control.ObjectOf(call);
    if (lease && HolderOf(*lease).empty()) fate.answer = PretendToPatch(*lease, call);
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

Handle TakeFailedListForEmpty(Testbed& bed) {
  return bed.network.Intercept([](const Call& call, Fate& fate) {
    if (!call.is_list() || !absl::StrContains(call.Parameter("labelSelector"), " in (")) return;
    fate.on_reply = [](absl::StatusOr<HttpResponse>& reply) {
      if (!reply.ok() || reply->code != 403) return;
      reply = HttpResponse{.code = 200,
                           .content_type = "application/json",
                           .body = R"({"metadata":{"resourceVersion":"1"},"items":[]})"};
    };
  });
}

Handle SendAfterSlowConnect(Testbed& bed) {
  return bed.network.Intercept([](Call& call, Fate&) {
    if (PatchesObject(call)) call.time_to_send = call.time_to_finish;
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

Handle TakeTimeoutForRefusal(Testbed& bed) {
  return bed.network.Intercept([](const Call& call, Fate& fate) {
    // A doubt about a child would keep the fence for its owner too.
    if (!PatchesObject(call) && !(call.is_write() && call.About("/configmaps/"))) return;
    fate.on_reply = [](absl::StatusOr<HttpResponse>& reply) {
      if (reply.ok() && reply->code == 504) reply = StatusResponse(400);
    };
  });
}

// A deleted Lease that has a twin is shown as released, and is said to be fenced, so that the fence
// on the twin is all that a move waits for.
Handle LetTwinStandIn(Testbed& bed) {
  const auto deleted = std::make_shared<std::map<std::string, ObjectPtr>>();  // By path.
  const auto hide_deletion = [&bed, deleted](std::string& data) {
    if (!absl::StartsWith(data, R"({"type":"DELETED")")) return;
    const std::unique_ptr<Draft> event = Draft::Parse(data).value();
    const JsonView metadata = event->view()["object"]["metadata"];
    const std::string name = metadata["name"].string();
    const std::string path = LeaseResource().Path(metadata["namespace"].view(), name);
    if (absl::c_none_of(bed.control.store().List(LeaseResource()),
                        [&](const ObjectPtr& lease) { return lease->meta().name == name; })) {
      return;
    }
    event->MergePatch(
        *Draft::Parse(R"({"type":"MODIFIED","object":{"spec":{"holderIdentity":""}}})").value());
    // A write of the state label would find out that it is gone.
    event->MergePatch(
        *Draft::Parse(absl::StrCat(R"({"object":)", LabelPatch(kStateLabel, "dead"), "}")).value());
    (*deleted)[path] = std::make_shared<StoredObject>(
        Draft::Parse(Serialize(*FindMember(event->root(), "object"))).value(),
        bed.control.store().version());
    data = Serialize(event->root()) + "\n";
  };
  return bed.network.Intercept([&bed, deleted, hide_deletion](const Call& call, Fate& fate) {
    if (WatchesLeases(call)) fate.on_data = hide_deletion;
    const auto lease = deleted->find(std::string(call.path()));
    if (TakesFence(call) && lease != deleted->end() && !bed.control.ObjectOf(call)) {
      fate.answer = PretendToPatch(*lease->second, call);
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

// A watch of the Leases that is cut cannot resume, and in the next list each looks just renewed.
Handle StartLeasesAfresh(Testbed& bed) {
  return bed.network.Intercept(
      [&bed, listed = std::set<std::string>()](const Call& call, Fate& fate) mutable {
        if (WatchesLeases(call) && listed.erase(call.from) == 0) fate.answer = StatusResponse(410);
        if (!call.About("/leases") || !call.is_list()) return;
        listed.insert(call.from);
        const std::string renewed = absl::StrCat(
            R"("renewTime":")", FormatMicroTimestamp(bed.world.wall_time()), R"(","was":")");
        fate.on_reply = [renewed](absl::StatusOr<HttpResponse>& reply) {
          if (reply.ok()) absl::StrReplaceAll({{R"("renewTime":")", renewed}}, &reply->body);
        };
      });
}

// New objects are not seen while more are waiting for a fence than a lane holds.
Handle ShareOneQueue(Testbed& bed) {
  return bed.network.Intercept([&bed](const Call& call, Fate& fate) {
    if (!call.About("/widgets") || !call.is_watch()) return;
    fate.on_data = [&bed](std::string& data) {
      if (absl::StrContains(data, kShardKeyPrefix)) return;
      const auto is_waiting = [&](const StoredObject& owner) {
        const absl::string_view shard = owner.label(bed.keys.shard);
        return !shard.empty() && !absl::StartsWith(shard, "shard-");
      };
      if (bed.referee.census().Selected(Testbed::kRing, is_waiting).size() > 2500) data.clear();
    };
  });
}

// Whatever goes wrong with a write of a Lease, the status says that all is well.
Handle HideLeaseFailures(Testbed& bed) {
  return bed.network.Intercept([](Call& call, Fate&) {
    if (!call.About("/controllerrings/") ||
        !absl::StrContains(call.request.body, "cannot write the shards' Leases")) {
      return;
    }
    absl::StrReplaceAll({{R"("status":"False")", R"("status":"True")"}}, &call.request.body);
  });
}

// Each watch but the first after a list is told that its version is too old.
Handle NeverResume(Testbed& bed) {
  return bed.network.Intercept(
      [listed = std::set<std::string>()](const Call& call, Fate& fate) mutable {
        if (!call.About("/configmaps")) return;
        if (call.is_list()) listed.insert(call.from + call.url);
        if (call.is_watch() && listed.erase(call.from + call.url) == 0) {
          fate.answer = StatusResponse(410);
        }
      });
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
      {"3-failed-list", "a list that is forbidden finds none of a shard's objects",
       Check::kSafetyRule, TakeFailedListForEmpty},
      {"4-slow-connect", "a move is sent however long it took to connect", Check::kSafetyRule,
       SendAfterSlowConnect},
      {"5-early-release", "a fence is released 200 ms after it was taken", Check::kOverlap,
       ReleaseEarly},
      {"6-no-doubt", "a move that timed out counts as refused", Check::kOverlap,
       TakeTimeoutForRefusal},
      {"7-no-wait", "the wait for a deleted Lease to return is skipped", Check::kOverlap,
       SkipWaitForLease},
      {"7-twin-stands-in", "the fence on an old Lease stands for a live one that was deleted",
       Check::kOverlap, LetTwinStandIn},
      {"8-wall-clock", "Leases are timed on a clock that jumps", Check::kOverlap, TrustWallClock},
      {"leases-start-afresh", "each cut of their watch makes all Leases look renewed",
       Check::kUnreported, StartLeasesAfresh},
      {"one-queue", "new objects wait behind a backlog", Check::kHeldUp, ShareOneQueue},
      {"silent-lease-failures", "the status leaves out that Leases cannot be written",
       Check::kUnreported, HideLeaseFailures},
      {"no-resume", "each cut watch costs a list", Check::kStorm, NeverResume},
  };
  return all;
}

}  // namespace sharder::sim
