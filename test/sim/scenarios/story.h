// The fixture of the scenarios: a testbed, and the words in which they are told.
#pragma once

#include <initializer_list>
#include <map>
#include <string>
#include <vector>

#include "test/catch.h"
#include "test/sim/model/testbed.h"

namespace sharder::sim {

using absl::Milliseconds;
using absl::Minutes;
using absl::Seconds;
using Catch::Contains;

inline bool WatchesWidgets(const Call& call) { return call.is_watch() && call.About("/widgets"); }

// A story fails if the referee has seen anything wrong by its end.
class Story : public Testbed {
 public:
  // The periodic sweep is out of reach, so that it cannot cover up for what was missed.
  Story();
  ~Story();

  void StartSharder(const std::string& name = "sharder-1") { replica(name).Start(options); }
  void StartShards(std::initializer_list<const char*> names);
  // w0, w1 and so on, in the control cluster unless another is given.
  void CreateWidgets(int count, absl::string_view ns = "shop", ApiServer* cluster = nullptr);
  ObjectPtr CreateWidget(absl::string_view name, const Json::Members& labels = {});
  // A ring, a sharder and these shards, with `widgets` and their children in place.
  void Begin(std::initializer_list<const char*> shards, int widgets, absl::string_view spec = "{}");

  // Waits until every object is with its owner, and has stayed there for a moment.
  void Settle(absl::Duration limit = Minutes(2));
  [[nodiscard]] bool Within(absl::Duration limit, const std::function<bool()>& done) {
    return world.RunUntil(done, limit);
  }

  // These are about the namespace shop of the control cluster. `name` is a widget or a ConfigMap.
  ObjectPtr Find(absl::string_view name);
  std::string ShardOf(absl::string_view name) { return std::string(Find(name)->label(keys.shard)); }
  void Label(absl::string_view widget, absl::string_view key, const Json& value);
  // The shard of each widget in any namespace, by namespace and name.
  std::map<std::string, std::string> Placements(ApiServer* cluster = nullptr);
  int CountOn(absl::string_view shard, ApiServer* cluster = nullptr);
  std::vector<std::string> Draining();

  ObjectPtr LeaseOf(absl::string_view shard);
  // Both are "none" without a Lease.
  std::string HolderOf(absl::string_view shard);
  std::string StateOf(absl::string_view shard);
  // "True/ReconciliationSucceeded: message", or empty.
  std::string Condition(absl::string_view type, absl::string_view ring = kRing);
  // The messages of all Events with this reason.
  std::string EventsAbout(absl::string_view reason);

  // Applies `hook` to the sharder's writes of widgets.
  [[nodiscard]] Handle OnWidgetWrite(Network::Hook hook);
};

}  // namespace sharder::sim
