// Follows the Leases that are labelled for a ring that does not exist.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "sharder/base/alarm.h"
#include "sharder/kube/event_recorder.h"
#include "sharder/kube/reflector.h"
#include "sharder/status/hints.h"

namespace sharder {

// The watch leaves out the rings that exist, so it costs their shards' renewals nothing.
class StrayLeases {
 public:
  // `on_change` must only set alarms.
  StrayLeases(ApiClient& client, EventRecorder& events, std::function<void()> on_change);

  // The names of all rings, sorted.
  void SetRings(std::vector<std::string> rings);
  // About those that were probably meant for `ring`, or for none that exists if that is empty.
  std::vector<Problem> Hints(const std::string& ring) const;

 private:
  void Restart();
  void OnUpdate(const ObjectMeta& lease);

  ApiClient& client_;
  EventRecorder& events_;
  const std::function<void()> on_change_;
  std::vector<std::string> rings_;
  std::map<std::string, StrayLeaseHint> hints_;  // By the Lease's namespace and name.
  std::unique_ptr<Reflector> reflector_;
  Alarm restart_;
};

}  // namespace sharder
