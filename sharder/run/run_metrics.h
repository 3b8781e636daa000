// The metrics of sharder-run, in Prometheus's text format.
#pragma once

#include <memory>
#include <string>

#include "sharder/shard/supervisor.h"

namespace sharder {

class RunMetrics {
 public:
  RunMetrics(const std::string& ring, const std::string& shard);
  ~RunMetrics();

  void CountRestart(RestartReason reason, absl::Duration stood_still);
  void CountAcknowledged(int objects);
  void CountRelayed(absl::string_view verb, int code);

  std::string Scrape(bool holds_lease, bool controller_runs) const;

 private:
  struct Families;

  std::unique_ptr<Families> families_;
};

}  // namespace sharder
