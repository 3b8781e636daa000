// Follows the pinned objects of one main resource. They need a watch of their own, because a
// selector cannot say "or".
#pragma once

#include <memory>
#include <string>

#include "sharder/assign/write/assigner.h"
#include "sharder/kube/reflector.h"

namespace sharder {

class PinWatch {
 public:
  PinWatch(const SiteContext& context, Assigner& assigner, size_t resource)
      : context_(context), assigner_(assigner), resource_(resource) {}
  PinWatch(const PinWatch&) = delete;
  PinWatch& operator=(const PinWatch&) = delete;
  ~PinWatch();

  // Does nothing if it has started already.
  void Start(absl::Duration stagger);

 private:
  void OnPinned(ObjectMeta object);
  void OnRemoved(const ObjectId& id);
  void NoteIfUnknown(const std::string& pin);
  void Offer(ObjectMeta object, const std::string& uid);

  const SiteContext& context_;
  Assigner& assigner_;
  const size_t resource_;
  std::unique_ptr<Reflector> reflector_;
};

}  // namespace sharder
