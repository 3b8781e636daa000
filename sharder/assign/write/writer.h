// Sends the requests for single objects, sorts their replies, and keeps the record of our writes.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>

#include "sharder/assign/queue/site_context.h"
#include "sharder/assign/queue/work_queue.h"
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
      : context_(context), queue_(queue), membership_(membership) {}

  void Read(Item& item, Callback done);
  void ReadWhole(Item& item, Callback done);
  // Conditional on the object as the item knows it, and on the fence if the decision needs one.
  void Patch(Item& item, const Decision& decision, Callback done);

 private:
  void MarkAndMove(Item& item, const Decision& decision, Callback done);
  // `testing_patch` is sent in place of a versioned one.
  void Send(Item& item, const Decision& decision, std::optional<std::string> testing_patch,
            Callback done);
  ApiRequest MakeRequest(const Item& item, absl::string_view content_type, std::string body) const;
  // Returns whether the write ran out of time.
  bool NotePace(const Item& item, Instant sent, const absl::Status& status);
  void Record(const Item& item, const Decision& decision);

  const SiteContext& context_;
  WorkQueue& queue_;
  Membership& membership_;
  std::set<size_t> slow_resources_;  // Their last write was slow.
};

}  // namespace sharder
