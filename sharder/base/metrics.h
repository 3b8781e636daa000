// What the loop counts. Gauges are not here: they are read from a report when metrics are scraped.
#pragma once

#include "absl/strings/string_view.h"
#include "absl/time/time.h"

namespace sharder {

enum class WriteKind {
  kAssignment,  // An object with no shard got one.
  kMovement,    // An object went from one shard to another in a single write.
  kDrain,       // A shard was asked to let go of an object.
};

// The base class counts nothing.
class Metrics {
 public:
  virtual ~Metrics() = default;

  virtual void CountWrite(WriteKind /*kind*/, absl::string_view /*ring*/,
                          absl::string_view /*group*/, absl::string_view /*resource*/) {}
  // From first seeing an object with no shard until its label was written.
  virtual void ObserveAssignment(absl::string_view /*ring*/, absl::Duration /*latency*/) {}
  virtual void CountRingCalculation(absl::string_view /*ring*/) {}
  virtual void CountFence(absl::string_view /*ring*/) {}
  virtual void CountWatchRestart(absl::string_view /*reason*/) {}
  // `code` is 0 for a request that got no reply.
  virtual void CountRequest(absl::string_view /*verb*/, int /*code*/) {}
  // Drops the series of a ring that was deleted.
  virtual void ForgetRing(absl::string_view /*ring*/) {}
};

}  // namespace sharder
