// Rings of Flux controllers, which acknowledge nothing and whose Leases are only read.
#include "sharder/protocol/flux.h"

#include <map>
#include <string>

#include "absl/strings/str_cat.h"
#include "sharder/base/text.h"
#include "test/sim/scenarios/story.h"

namespace sharder::sim {
namespace {

// Widgets stand for Kustomizations. The shards a and b run, and so does the main instance.
class FluxStory : public Story {
 public:
  FluxStory() {
    CreateRing(R"({"resources": [{"group": "example.com", "resource": "widgets"}],
                   "flux": {"controller": "kustomize-controller", "shards": ["a", "b"]}})");
    for (const char* instance : {"a", "b", "main"}) StartInstance(instance);
    StartSharder();
    world.RunFor(Seconds(5));
  }

  void StartInstance(const std::string& name) {
    const std::string lease = FluxLeaseName({.controller = "kustomize-controller"}, name);
    const Json spec = Json::Object({{"holderIdentity", "pod"},
                                    {"leaseDurationSeconds", 35},
                                    {"renewTime", FormatTimestamp(world.wall_time())}});
    const Json body = Json::Object({{"metadata", Json::Object({{"name", lease}})}, {"spec", spec}});
    control.store()
        .Patch(LeaseResource(), "flux-system", lease, body.text(), {}, PatchType::kApply)
        .value();
    renewals_[name] = world.After(Seconds(5), [this, name] { StartInstance(name); });
  }
  void KillInstance(const std::string& name) { renewals_.erase(name); }

  void CreateAs(const std::string& manager, const std::string& name, const std::string& shard) {
    const Json labels =
        shard.empty() ? Json::Object() : Json::Object({{std::string(kFluxShardLabel), shard}});
    const Json metadata = Json::Object({{"name", name}, {"labels", labels}});
    control.store()
        .Create(WidgetResource(), Json::Object({{"metadata", metadata}}).text(),
                {.manager = manager}, "shop")
        .value();
  }
  std::string InstanceOf(absl::string_view name) {
    return std::string(Find(name)->label(kFluxShardLabel));
  }

 private:
  std::map<std::string, Handle> renewals_;
};

TEST_CASE_METHOD(FluxStory, "a person's label is reported only once its Flux instance is dead") {
  const std::string instance = GENERATE("b", "dedicated");
  CAPTURE(instance);
  StartInstance(instance);
  CreateAs("kubectl-label", "cart", instance);
  world.RunFor(Minutes(3));
  CHECK_THAT(Condition("Ready"), !Contains("cart"));

  KillInstance(instance);
  CHECK(
      Within(Seconds(70) + Minutes(1), [&] { return Contains("cart").match(Condition("Ready")); }));
  CHECK(InstanceOf("cart") == instance);

  StartInstance(instance);
  CHECK(Within(Minutes(1), [&] { return !Contains("cart").match(Condition("Ready")); }));
}

TEST_CASE_METHOD(FluxStory, "a restored label fails over, unless it names a dedicated instance") {
  CreateAs("velero-server", "ours", "b");
  CreateAs("velero-server", "theirs", "dedicated");
  KillInstance("b");
  world.RunFor(Minutes(3));
  CHECK(InstanceOf("ours") == "a");
  CHECK(InstanceOf("theirs") == "dedicated");
}

TEST_CASE_METHOD(FluxStory, "a label with no field manager stays while its instance runs") {
  StartInstance("dedicated");
  CreateAs("", "cart", "dedicated");
  world.RunFor(Minutes(3));
  CHECK(InstanceOf("cart") == "dedicated");

  KillInstance("dedicated");
  CHECK(Within(Seconds(80), [&] { return InstanceOf("cart") != "dedicated"; }));
}

TEST_CASE_METHOD(FluxStory, "a long reconciliation is seldom read, and ends with its instance") {
  constexpr const char* kBusy = R"({"status": {"conditions": [
      {"type": "Reconciling", "status": "True", "reason": "Progressing"}]}})";
  CreateAs("", "cart", "");
  control.store()
      .Patch(WidgetResource(), "shop", "cart", kBusy, {}, PatchType::kMerge, Part::kStatus)
      .value();
  world.RunFor(absl::Hours(1));
  CHECK(InstanceOf("cart") == "");
  CHECK(control.CountRequests("get", "widgets.example.com") < 25);

  KillInstance("main");
  CHECK(Within(Seconds(80), [&] { return !InstanceOf("cart").empty(); }));
}

TEST_CASE_METHOD(FluxStory, "an object that never stops changing leaves a dead Flux shard") {
  CreateAs("sharder", "cart", "b");
  KillInstance("b");
  world.RunFor(Minutes(1));
  const Handle far = network.Intercept([](Call& call, Fate& fate) {
    if (!call.is_watch() && call.About("/widgets/cart")) fate.request_delay = Milliseconds(150);
  });
  for (int i = 0; i < 600 && InstanceOf("cart") == "b"; ++i) {
    Label("cart", "tick", absl::StrCat(i));
    world.RunFor(Milliseconds(100));
  }
  CHECK(InstanceOf("cart") == "a");
}

TEST_CASE_METHOD(FluxStory, "a dead Flux shard fails over when lists of Leases take long") {
  CreateAs("sharder", "cart", "b");
  const Handle slow = network.Intercept([](const Call& call, Fate& fate) {
    if (call.is_list() && call.About("/leases")) fate.reply_delay = Seconds(8);
  });
  KillInstance("b");
  CHECK(Within(Minutes(2), [&] { return InstanceOf("cart") == "a"; }));
}

TEST_CASE_METHOD(FluxStory, "labels that people have set cost no read at rest") {
  replica().Crash();
  options.sync_period = Minutes(1);
  StartSharder();
  StartInstance("dedicated");
  for (int i = 0; i < 30; ++i) {
    CreateAs("kubectl-label", absl::StrCat("w", i), i % 2 == 0 ? "dedicated" : "b");
  }
  world.RunFor(Minutes(2));
  const int reads = control.CountRequests("get", "widgets.example.com");
  world.RunFor(Minutes(5));
  CHECK(control.CountRequests("get", "widgets.example.com") == reads);
}

}  // namespace
}  // namespace sharder::sim
