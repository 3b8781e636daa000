#include "sharder/assign/find/pin_watch.h"

#include <string>
#include <utility>

#include "sharder/assign/find/queries.h"
#include "sharder/assign/queue/listed_object.h"
#include "sharder/protocol/decide.h"

namespace sharder {

PinWatch::~PinWatch() {
  std::erase_if(assigner_.families().pins(),
                [this](const auto& pin) { return pin.first.resource == resource_; });
}

void PinWatch::Start(absl::Duration stagger) {
  if (reflector_ != nullptr) return;
  const auto on_remove = [this](const std::string& ns, const std::string& name) {
    OnRemoved({resource_, ns, name});
  };
  reflector_ = Reflector::Start(
      context_.client, MakeQuery(context_, resource_, {HasLabel(context_.ring().keys().pin)}),
      {.on_update = [this](const Object& object) { OnPinned(object.meta); },
       .on_remove = on_remove});
  reflector_->set_stagger(stagger);
}

void PinWatch::OnPinned(ObjectMeta object) {
  const ObjectId id = ObjectId::Of(resource_, object);
  const Families::Pin pin = {.to = std::string(PinOf(context_.ring(), object)),
                             .shard = std::string(ShardOf(context_.ring(), object)),
                             .uid = object.uid};
  const Families::Pin before = std::exchange(assigner_.families().pins()[id], pin);
  NoteIfUnknown(before.to);
  NoteIfUnknown(pin.to);
  if (before.uid != pin.uid) {
    assigner_.families().RecheckChildren(pin.uid);
    context_.listener.OnHomesChanged();
  }
  // One with no shard is on the Finder's watch, which is all that a new object needs.
  if ((before.to == pin.to && before.uid == pin.uid) || pin.shard.empty()) return;
  if (context_.DecideMain(resource_, object).action == Action::kLeave) return;
  // The first list shows all pins, and not changes, so they are left to a sweep.
  if (!reflector_->synced()) return context_.listener.OnMisplaced();
  Offer(std::move(object), pin.uid);
}

// The watch does not say whether the object was deleted or has lost its pin. A read does.
void PinWatch::OnRemoved(const ObjectId& id) {
  const auto pin = assigner_.families().pins().extract(id);
  context_.listener.OnHomesChanged();
  if (!pin.empty()) NoteIfUnknown(pin.mapped().to);
  if (pin.empty() || pin.mapped().shard.empty()) return;
  Offer(UnreadObject(context_.ring(), id, pin.mapped().shard), pin.mapped().uid);
}

// A hint about it begins or ends.
void PinWatch::NoteIfUnknown(const std::string& pin) {
  if (!pin.empty() && context_.ring().Find(pin) == nullptr) context_.listener.OnProblemsChanged();
}

void PinWatch::Offer(ObjectMeta object, const std::string& uid) {
  const ObjectId id = ObjectId::Of(resource_, object);
  const std::string shard(ShardOf(context_.ring(), object));
  // The children of an owner that is failing over may have gone ahead to any shard.
  if (!context_.ring().IsAvailable(shard)) return assigner_.families().ExpectMove(id, uid, "");
  // With this many at once, a sweep is the cheaper way.
  if (!assigner_.HasRoom(resource_, Lane::kHandover)) return context_.listener.OnSweepWanted();
  assigner_.families().ExpectMove(id, uid, shard);
  assigner_.Offer(resource_, std::move(object), Lane::kHandover);
}

}  // namespace sharder
