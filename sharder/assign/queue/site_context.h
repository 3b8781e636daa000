// What the parts that work in one site share, and the one way in which they report back.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "sharder/assign/queue/throttle.h"
#include "sharder/protocol/site.h"
#include "sharder/status/report.h"

namespace sharder {

// Called in the middle of a part's work. So it must not destroy a part, or touch the queue.
class SiteListener {
 public:
  virtual ~SiteListener() = default;

  // A lane may have room again.
  virtual void OnRoom() {}
  // An object was given up for lack of room, and has to be found again.
  virtual void OnDropped() {}
  // Objects that were given up while their shard could not be fenced can go on now.
  virtual void OnStraysWanted(size_t /*resource*/) {}
  // The children of this owner are to be listed: on `shard`, or anywhere if that is empty.
  virtual void OnChildrenWanted(const ObjectId& /*owner*/, const std::string& /*shard*/) {}
  // Children with no live shard that were left alone have lost their owner.
  virtual void OnOrphansWanted() {}
  // The resource may be served no more, or be forbidden to us.
  virtual void OnRefused(size_t /*resource*/) {}

  // A sweep has work to do, or to check on.
  virtual void OnMisplaced() {}
  // An object stays where it is until a shard that is away comes back.
  virtual void OnShardAwaited() {}
  // A drain has begun or ended.
  virtual void OnDrainsChanged() {}
  // More pins have changed than the queue has room for.
  virtual void OnPinsDropped() {}
  // Families::ChildrenFollowKeys may have changed.
  virtual void OnHomesChanged() {}
  // A list has succeeded after one that failed.
  virtual void OnListRecovered() {}
  // A sweep has ended, or the shards that objects have yet to leave have changed.
  virtual void OnSwept() {}

  // The ring selects an object.
  virtual void OnSelected() {}
  // A write has changed an object's shard from `from`.
  virtual void OnMoved(size_t /*resource*/, const std::string& /*from*/,
                       const ObjectMeta& /*before*/, const ObjectMeta& /*after*/) {}

  virtual void OnProblemsChanged() {}
  virtual void OnWrite(const WriteEvent& /*event*/) {}
};

// Where sites differ in kind. By default, a site holds the ring's own objects.
struct SiteRules {
  bool follows_pins = true;
  bool counts_objects = false;
  std::function<Decision(const Site&, size_t resource, const ObjectMeta&)> decide_main =
      [](const Site& site, size_t resource, const ObjectMeta& object) {
        return site.Decide(resource, object);
      };
};

// The parts hold it as const. Its owner replaces `current` between their turns on the loop.
struct SiteContext {
  const Site& site() const { return *current; }
  const RingView& ring() const { return current->ring(); }

  Decision DecideMain(size_t resource, const ObjectMeta& object) const {
    return rules.decide_main(site(), resource, object);
  }
  // With no regard to an owner.
  Decision Decide(size_t resource, const ObjectMeta& object) const {
    return site().IsMain(resource) ? DecideMain(resource, object) : site().Decide(resource, object);
  }
  // Whole families see to their own order, and keep the lanes of children for that.
  bool HasChildLanes(size_t resource) const {
    return !site().IsMain(resource) && !ring().spec().moves_whole_families();
  }
  Lane BacklogLane(size_t resource) const {
    return HasChildLanes(resource) ? Lane::kBacklogChildren : Lane::kBacklog;
  }
  Lane FailoverLane(size_t resource) const {
    return HasChildLanes(resource) ? Lane::kFailoverChildren : Lane::kFailover;
  }
  Problem ProblemWith(const ObjectId& id, ProblemKind kind, std::string message) const {
    return {.kind = kind,
            .message = std::move(message),
            .cluster = site().cluster,
            .resource = site().resources[id.resource].spec.name.ToString(),
            .object = QualifiedName(id.ns, id.name)};
  }

  Env& env;
  ApiClient& client;
  Throttle& throttle;  // For all requests about single objects.
  SiteListener& listener;
  const SiteRules rules;
  std::shared_ptr<const Site> current;
};

}  // namespace sharder
