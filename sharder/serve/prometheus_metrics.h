// The daemon's metrics, in Prometheus's text format.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "sharder/base/metrics.h"
#include "sharder/status/report.h"

namespace sharder {

// Used from the loop's thread only.
class PrometheusMetrics final : public Metrics {
 public:
  explicit PrometheusMetrics(const std::string& version);
  ~PrometheusMetrics() override;

  // The counters, the gauges that `report` yields, and the process's own figures.
  std::string Scrape(const Report& report) const;

  void CountWrite(WriteKind kind, absl::string_view ring, absl::string_view group,
                  absl::string_view resource) override;
  void ObserveAssignment(absl::string_view ring, absl::Duration latency) override;
  void CountRingCalculation(absl::string_view ring) override;
  void CountFence(absl::string_view ring) override;
  void CountWatchRestart(absl::string_view reason) override;
  void CountRequest(absl::string_view verb, int code) override;
  void ForgetRing(absl::string_view ring) override;
  void CountDroppedLogLines(int64_t lines);

 private:
  struct Families;

  std::unique_ptr<Families> families_;
};

}  // namespace sharder
