#include "sharder/assign/find/pin_watch.h"

#include <string>
#include <utility>

#include "sharder/assign/find/queries.h"
#include "sharder/protocol/decide.h"

namespace sharder {

void PinWatch::Start() {
  if (reflector_ != nullptr) return;
  const auto on_remove = [this](const std::string& ns, const std::string& name) {
    assigner_.families().pins().erase({resource_, ns, name});
    context_.listener.OnPinsChanged();
  };
  reflector_ = Reflector::Start(
      context_.client, MakeQuery(context_, resource_, {HasLabel(context_.ring().keys().pin)}),
      {.on_update = [this](const Object& object) { OnPinned(object.meta); },
       .on_remove = on_remove});
}

void PinWatch::Stop() {
  reflector_.reset();
  if (ForgetPins()) context_.listener.OnPinsChanged();
}

void PinWatch::OnPinned(ObjectMeta object) {
  const std::string pin(PinOf(context_.ring(), object));
  std::string& known = assigner_.families().pins()[ObjectId::Of(resource_, object)];
  if (std::exchange(known, pin) == pin) return;
  context_.listener.OnPinsChanged();
  // The sweep would find it too, but may be busy for long.
  if (reflector_->synced() && assigner_.HasRoom(resource_, Lane::kHandover)) {
    assigner_.Offer(resource_, std::move(object), Lane::kHandover);
  }
}

// Returns whether there were any.
bool PinWatch::ForgetPins() {
  const auto is_ours = [this](const auto& pin) { return pin.first.resource == resource_; };
  return std::erase_if(assigner_.families().pins(), is_ours) > 0;
}

}  // namespace sharder
