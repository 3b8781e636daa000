// Sends the requests for single objects, sorts their replies, and keeps the record of our writes.
#pragma once

#include <cstdint>
#include <functional>

#include "sharder/assign/queue/work_queue.h"
#include "sharder/assign/write/overwrites.h"
#include "sharder/assign/write/site_context.h"
#include "sharder/membership/membership.h"

namespace sharder {

struct ObjectReply {
  enum class Outcome { kOk, kNotFound, kConflict, kFailed };

  bool ok() const { return outcome == Outcome::kOk; }

  Outcome outcome = Outcome::kOk;
  absl::Status status;
  ObjectMeta object;
  JsonView whole;      // From ReadWhole only, and valid only during the callback.
  uint64_t asked = 0;  // From Patch only: when it was sent, in the order of WorkQueue::Tick.
};

// Each request ends the item's turn, and its callback is the item's next.
class Writer {
 public:
  using Callback = std::function<void(ObjectReply)>;

  Writer(const SiteContext& context, WorkQueue& queue, Membership& membership)
      : context_(context), queue_(queue), membership_(membership), overwrites_(context) {}

  void Read(Item& item, Callback done);
  void ReadWhole(Item& item, Callback done);
  // Conditional on the object as the item knows it, and on the fence if the decision needs one.
  void Patch(Item& item, const Decision& decision, Callback done);

  const Overwrites& overwrites() const { return overwrites_; }

 private:
  ApiRequest MakePatch(const Item& item, const Decision& decision) const;
  void Record(const Item& item, const Decision& decision);

  const SiteContext& context_;
  WorkQueue& queue_;
  Membership& membership_;
  Overwrites overwrites_;
};

}  // namespace sharder
