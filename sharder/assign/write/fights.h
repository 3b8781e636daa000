// Notices when another writer keeps undoing our writes to an object, so that we do not race it.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "sharder/assign/queue/site_context.h"
#include "sharder/base/alarm.h"
#include "sharder/status/report.h"

namespace sharder {

// A write is a repair if it sends the object where our last write to it did. That is the mark of
// every fight, whatever the other writer does to the labels. A change of placement, a pin or a
// failover sends the object somewhere else.
class Fights {
 public:
  // `look_again` is called for an object that is reported, when its next repair may be made. No
  // watch shows a label that names the wrong live shard, and the report must not lapse until a
  // sweep.
  using LookAgain = std::function<void(const ObjectId&, const std::string& shard)>;
  Fights(const SiteContext& context, LookAgain look_again);

  // `decision` was written to `object`. `undone` says that the reply did not show it.
  void NoteWrite(const ObjectId& id, const ObjectMeta& object, const Decision& decision,
                 bool undone);
  // How long that write has to wait.
  absl::Duration Delay(const ObjectMeta& object, const Decision& decision);
  // Changes whenever the placement has, and with it perhaps a Delay.
  uint32_t Epoch();
  // The resource is no longer worked on.
  void Forget(size_t resource);

  // For the first few objects of each resource.
  std::vector<Problem> Problems() const;

 private:
  // Our last write to an object. There may be many, so names are kept as hashes.
  struct Record {
    uint32_t target = 0;
    uint32_t epoch = 0;
    uint16_t repairs = 0;
    bool drain = false;
    Instant next_repair;
  };
  using Records = std::map<uint64_t, Record>;  // By uid.
  struct Culprit {
    std::string cause;
    std::string shard;
    Instant look_at;
    Instant until;
  };

  const Record* Find(uint64_t uid) const;
  void Store(uint64_t uid, const Record& record);
  void Blame(const ObjectId& id, Culprit culprit);
  void Expire();
  void Review();

  const SiteContext& context_;
  const LookAgain look_again_;
  // Apart, so that a large failover cannot push out the objects that are fought over.
  Records written_;
  Records repaired_;
  std::map<ObjectId, Culprit> culprits_;
  std::shared_ptr<const RingView> view_;  // Keeps the placement of `epoch_` alive.
  uint32_t epoch_ = 0;
  Alarm expire_;
  Alarm review_;
};

}  // namespace sharder
