#include "test/sim/scenarios/story.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "sharder/protocol/ring.h"

namespace sharder::sim {

Story::Story() { options.sync_period = absl::Hours(10); }

Story::~Story() {
  for (const Violation& violation : referee.violations()) FAIL_CHECK(violation.message);
}

void Story::StartShards(std::initializer_list<const char*> names) {
  for (const char* name : names) shard(name).Start();
}

void Story::CreateWidgets(int count, absl::string_view ns, ApiServer* cluster) {
  for (int i = 0; i < count; ++i) {
    CreateObject(cluster == nullptr ? control : *cluster, WidgetResource(), ns,
                 absl::StrCat("w", i));
  }
}

ObjectPtr Story::CreateWidget(absl::string_view name, const Json::Members& labels) {
  return CreateObject(control, WidgetResource(), "shop", name, labels);
}

void Story::Begin(std::initializer_list<const char*> shards, int widgets, absl::string_view spec) {
  CreateRing(spec);
  CreateWidgets(widgets);
  StartShards(shards);
  world.RunFor(Milliseconds(10));
  StartSharder();
  Settle();
}

void Story::Settle(absl::Duration limit) {
  const absl::Duration deadline = world.now() + limit;
  do {
    REQUIRE(Await([this] { return Misplaced(); }, deadline - world.now()) == "");
    world.RunFor(Seconds(1));
  } while (!Misplaced().empty());
}

ObjectPtr Story::Find(absl::string_view name) {
  ObjectPtr object = control.store().Get(WidgetResource(), "shop", name);
  if (!object) object = control.store().Get(ConfigMapResource(), "shop", name);
  if (!object) FAIL("there is no " << name);
  return object;
}

void Story::Label(absl::string_view widget, absl::string_view key, const Json& value) {
  control.store().Patch(WidgetResource(), "shop", widget, LabelPatch(key, value)).value();
}

std::map<std::string, std::string> Story::Placements(ApiServer* cluster) {
  std::map<std::string, std::string> shards;
  for (const ObjectPtr& widget :
       (cluster == nullptr ? control : *cluster).store().List(WidgetResource())) {
    shards.emplace(QualifiedName(widget->meta().ns, widget->meta().name),
                   widget->label(keys.shard));
  }
  return shards;
}

int Story::CountOn(absl::string_view shard, ApiServer* cluster) {
  const std::vector<ObjectPtr> widgets =
      (cluster == nullptr ? control : *cluster).store().List(WidgetResource());
  return static_cast<int>(std::count_if(widgets.begin(), widgets.end(), [&](const auto& widget) {
    return widget->label(keys.shard) == shard;
  }));
}

std::vector<std::string> Story::Draining() {
  std::vector<std::string> names;
  for (const ObjectPtr& widget : control.store().List(WidgetResource())) {
    if (!widget->label(keys.drain).empty()) names.push_back(widget->meta().name);
  }
  return names;
}

ObjectPtr Story::LeaseOf(absl::string_view shard) {
  return control.store().Get(LeaseResource(), kShardNamespace, shard);
}

std::string Story::HolderOf(absl::string_view shard) {
  const ObjectPtr lease = LeaseOf(shard);
  return lease ? lease->whole()["spec"]["holderIdentity"].string() : "none";
}

std::string Story::StateOf(absl::string_view shard) {
  const ObjectPtr lease = LeaseOf(shard);
  return lease ? std::string(lease->label(kStateLabel)) : "none";
}

std::string Story::Condition(absl::string_view type, absl::string_view ring) {
  const ObjectPtr object = control.store().Get(RingResource(), "", ring);
  for (const JsonView condition : object->whole()["status"]["conditions"].elements()) {
    if (condition["type"].view() != type) continue;
    return absl::StrCat(condition["status"].view(), "/", condition["reason"].view(), ": ",
                        condition["message"].view());
  }
  return "";
}

std::string Story::EventsAbout(absl::string_view reason) {
  return absl::StrJoin(control.Events(reason), "\n");
}

Handle Story::OnWidgetWrite(Network::Hook hook) {
  return network.Intercept([hook = std::move(hook)](Call& call, Fate& fate) {
    if (call.is_write() && call.About("/widgets/")) hook(call, fate);
  });
}

}  // namespace sharder::sim
