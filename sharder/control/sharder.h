// The whole daemon but for its edges: it campaigns, and while it leads it runs every ring.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "sharder/assign/connected_site.h"
#include "sharder/base/env.h"
#include "sharder/control/options.h"
#include "sharder/status/report.h"

namespace sharder {

// What a sharder knows of its rings, or what one would, going by the cluster.
class SharderView {
 public:
  virtual ~SharderView() = default;

  virtual Report MakeReport() const = 0;

  // A snapshot of the ring in each of its clusters; none for an unknown ring, or on a standby.
  virtual std::vector<ConnectedSite> Sites(absl::string_view ring) const = 0;
  // Whether a process may be reconciling the objects labelled `shard`, for Handover::Review.
  virtual bool MayBeRunning(absl::string_view ring, absl::string_view shard) const = 0;
};

// Lives on the loop. Destroying it without Stop is the same as a crash, and as safe.
class Sharder : public SharderView {
 public:
  static std::unique_ptr<Sharder> Start(Env& env, SharderOptions options);

  // Starts no further write, gives up leadership, and then calls back.
  virtual void Stop(std::function<void()> done) = 0;

  // Whether the control cluster has answered. Workload clusters play no part.
  virtual bool ready() const = 0;

  // `observer` is told of every write to an object, and must not block.
  virtual void Observe(std::function<void(const WriteEvent&)> observer) = 0;
};

}  // namespace sharder
