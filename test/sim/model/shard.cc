#include "test/sim/model/shard.h"

#include <algorithm>
#include <utility>

#include "test/sim/model/resources.h"

namespace sharder::sim {

struct ModelShard::Item {
  Store* store = nullptr;
  const ApiResource* resource = nullptr;
  ObjectPtr cached;  // Null once it has left the cache.
  bool reconciling = false;
};

struct ModelShard::Run {
  std::unique_ptr<Elector> elector;
  Handle feed;
  std::map<std::string, absl::Duration> last_arrival;  // For each watch.
  std::map<std::string, Item> items;                   // By uid.
};

ModelShard::ModelShard(World& world, Store& control, Journal& journal, Referee& referee,
                       std::string ring, std::string name)
    : world_(world),
      control_(control),
      journal_(journal),
      referee_(referee),
      ring_(std::move(ring)),
      name_(std::move(name)),
      keys_(LabelKeys::ForRing(ring_)) {}

ModelShard::~ModelShard() = default;

void ModelShard::Start() {
  if (run_) return;
  world_.Trace(name_, "starts");
  const auto lead = [this](bool created_lease) {
    world_.Trace(name_, "has its Lease");
    if (std::exchange(has_led_, true) && created_lease) {
      no_cache_until_ =
          world_.now() + LeaseRules::kTimeToNoticeLease + behaviour_.cache_lag_at_start;
    }
    Later(absl::ZeroDuration(), [this] { StartCache(); });
  };
  run_ = std::make_shared<Run>();
  run_->elector = std::make_unique<Elector>(
      world_, control_, ring_, name_, behaviour_.lease_namespaces, behaviour_.lease,
      behaviour_.clock,
      Elector::Callbacks{[this] { return connected(); }, lead, [this] { Crash(); }});
}

void ModelShard::Stop() {
  if (!run_) return;
  const std::unique_ptr<Elector> elector = std::move(run_->elector);
  Crash();
  elector->Release();
}

void ModelShard::Crash() {
  if (!run_) return;
  world_.Trace(name_, "exits");
  for (const auto& [uid, item] : run_->items) {
    if (item.reconciling) referee_.EndReconciling(ring_, name_, uid);
  }
  run_.reset();
}

void ModelShard::CutOff(absl::Duration duration) {
  world_.Trace(name_, "is cut off for ", absl::FormatDuration(duration));
  cut_off_until_ = std::max(cut_off_until_, world_.now() + duration);
}

bool ModelShard::leading() const { return run_ && run_->elector->leading(); }

const std::string& ModelShard::lease_namespace() const { return run_->elector->lease_namespace(); }

bool ModelShard::Reconciles(const StoredObject& object) const {
  if (!run_) return false;
  const auto item = run_->items.find(object.meta().uid);
  return item != run_->items.end() && item->second.reconciling;
}

void ModelShard::Later(absl::Duration delay, std::function<void()> step) {
  world_.Post(delay, [run = std::weak_ptr(run_), step = std::move(step)] {
    if (!run.expired()) step();
  });
}

void ModelShard::StartCache() {
  // Assumed: no cache of a shard that had no Lease starts close to a move under rule 7.
  const absl::Duration earliest = std::max(
      no_cache_until_, referee_.leases().UnfencedMovesUntil(name_) + behaviour_.cache_lag_at_start);
  if (world_.now() < earliest) return Later(earliest - world_.now(), [this] { StartCache(); });

  // Assumed: the cache is not from before the shard's own last acknowledgement. The shard would
  // take up again what it has let go of, and no sharder could prevent that.
  const absl::Duration as_of =
      std::max(acknowledged_at_,
               world_.now() - world_.Between(absl::ZeroDuration(), behaviour_.cache_lag_at_start));
  std::map<std::string, const Journal::Entry*> listed;
  for (const Journal::Entry& entry : journal_.entries()) {
    if (entry.time <= as_of) {
      listed[entry.commit.object().meta().uid] = &entry;
    } else {
      Feed(entry);
    }
  }
  for (const auto& [uid, entry] : listed) Apply(*entry);
  run_->feed = journal_.Follow([this](const Journal::Entry& entry) { Feed(entry); });
}

void ModelShard::Feed(const Journal::Entry& entry) {
  const auto mine = [&](const ObjectPtr& object) {
    return object && object->label(keys_.shard) == name_;
  };
  if (!mine(entry.commit.before) && !mine(entry.commit.after)) return;
  const absl::Duration lag = world_.Between(absl::ZeroDuration(), behaviour_.cache_lag);
  absl::Duration& arrival = run_->last_arrival[entry.store->name() + entry.commit.resource->kind];
  arrival = std::max({arrival, cut_off_until_, world_.now() + lag});
  Later(arrival - world_.now(), [this, entry] { Apply(entry); });
}

void ModelShard::Apply(const Journal::Entry& entry) {
  const ObjectPtr& object = entry.commit.after;
  const std::string& uid = entry.commit.object().meta().uid;
  const bool mine = object && object->label(keys_.shard) == name_;
  if (!mine && !run_->items.contains(uid)) return;
  Item& item = run_->items[uid];
  item = {entry.store, entry.commit.resource, mine ? object : nullptr, item.reconciling};

  const absl::Duration work = world_.Between(absl::ZeroDuration(), behaviour_.work);
  if (!MayReconcile(item)) return Later(work, [this, uid] { Finish(uid); });
  if (std::exchange(item.reconciling, true)) return;
  if (world_.tracing()) world_.Trace(name_, "reconciles ", Describe(*object), " (", uid, ")");
  referee_.BeginReconciling(ring_, name_, *object);
  Later(work, [this, uid] { CreateChild(uid); });
}

bool ModelShard::MayReconcile(const Item& item) const {
  return item.cached && FindLabel(item.cached->meta().labels, keys_.drain) == nullptr;
}

void ModelShard::Finish(const std::string& uid) {
  Item& item = run_->items[uid];
  if (MayReconcile(item)) return;
  if (std::exchange(item.reconciling, false)) {
    world_.Trace(name_, "lets go of ", uid);
    referee_.EndReconciling(ring_, name_, uid);
  }
  if (!item.cached) return;
  if (!connected() || !behaviour_.acknowledges) {
    return Later(absl::Seconds(1), [this, uid] { Finish(uid); });
  }
  // After a conflict, the newer version is on its way to the cache.
  const ObjectMeta& meta = item.cached->meta();
  const Json labels = Json::Object({{keys_.shard, nullptr}, {keys_.drain, nullptr}});
  const Json patch = Json::Object(
      {{"metadata",
        Json::Object({{"resourceVersion", meta.resource_version}, {"labels", labels}})}});
  if (item.store->Patch(*item.resource, meta.ns, meta.name, patch.text(), {name_}).ok()) {
    acknowledged_at_ = world_.now();
    referee_.NoteAcknowledgement(name_, uid);
  }
}

void ModelShard::CreateChild(const std::string& uid) {
  const Item& item = run_->items[uid];
  if (!behaviour_.creates_children || !connected() || !item.reconciling || !item.cached ||
      *item.resource == SecretResource()) {
    return;
  }
  Json::Members labels;
  if (behaviour_.labels_children) labels.emplace_back(keys_.shard, name_);
  // Mostly it exists already.
  const std::string child = ChildOf(*item.cached, item.cached->meta().name + "-child", labels);
  item.store->Create(ConfigMapResource(), child, {name_}).IgnoreError();
}

}  // namespace sharder::sim
