#include "sharder/serve/prometheus_metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <vector>

#include "absl/strings/str_cat.h"
#include "sharder/status/gauges.h"

namespace sharder {
namespace {

constexpr const char* kRingMetricLabel = "controllerring";

template <typename Metric>
void RemoveRing(prometheus::Family<Metric>& family, absl::string_view ring,
                const auto&... arguments) {
  for (const prometheus::MetricFamily& collected : family.Collect()) {
    for (const prometheus::ClientMetric& series : collected.metric) {
      prometheus::Labels labels;
      for (const auto& label : series.label) labels[label.name] = label.value;
      if (labels[kRingMetricLabel] == ring) family.Remove(&family.Add(labels, arguments...));
    }
  }
}

}  // namespace

struct PrometheusMetrics::Families {
  using Counters = prometheus::Family<prometheus::Counter>;

  Counters& Counter(absl::string_view name, const std::string& help) {
    return prometheus::BuildCounter()
        .Name(absl::StrCat(kMetricPrefix, name))
        .Help(help)
        .Register(registry);
  }

  prometheus::Registry registry;
  Counters& assignments = Counter("assignments_total", "Objects with no shard that got one.");
  Counters& movements =
      Counter("movements_total", "Objects moved from one shard to another in a single write.");
  Counters& drains = Counter("drains_total", "Objects that a shard was asked to let go of.");
  Counters& ring_calculations =
      Counter("ring_calculations_total", "Times that a ring's placement was calculated.");
  Counters& fences = Counter("fences_total", "Times that a dead shard's Lease was taken.");
  Counters& watch_restarts = Counter("watch_restarts_total", "Watches that were started again.");
  Counters& requests = Counter("requests_total", "Requests to API servers, by outcome.");
  prometheus::Counter& dropped_log_lines =
      Counter("dropped_log_lines_total", "Log lines that standard error did not take.").Add({});

  prometheus::Family<prometheus::Histogram>& assignment_duration =
      prometheus::BuildHistogram()
          .Name(absl::StrCat(kMetricPrefix, "assignment_duration_seconds"))
          .Help("Time from first seeing an object with no shard until its label was written.")
          .Register(registry);
  const prometheus::Histogram::BucketBoundaries buckets{
      0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60};
};

PrometheusMetrics::PrometheusMetrics(const std::string& version)
    : families_(std::make_unique<Families>()) {
  prometheus::BuildGauge()
      .Name(absl::StrCat(kMetricPrefix, "build_info"))
      .Help("Always 1, with the sharder's version as a label.")
      .Register(families_->registry)
      .Add({{"version", version}})
      .Set(1);
}

PrometheusMetrics::~PrometheusMetrics() = default;

std::string PrometheusMetrics::Scrape(const Report& report) const {
  const prometheus::TextSerializer serializer;
  return absl::StrCat(serializer.Serialize(families_->registry.Collect()),
                      serializer.Serialize(ReportGauges(report)),
                      serializer.Serialize(ProcessGauges()));
}

void PrometheusMetrics::CountWrite(WriteKind kind, absl::string_view ring, absl::string_view group,
                                   absl::string_view resource) {
  Families::Counters& family = kind == WriteKind::kAssignment ? families_->assignments
                               : kind == WriteKind::kMovement ? families_->movements
                                                              : families_->drains;
  family
      .Add({{kRingMetricLabel, std::string(ring)},
            {"group", std::string(group)},
            {"resource", std::string(resource)}})
      .Increment();
}

void PrometheusMetrics::ObserveAssignment(absl::string_view ring, absl::Duration latency) {
  families_->assignment_duration.Add({{kRingMetricLabel, std::string(ring)}}, families_->buckets)
      .Observe(absl::ToDoubleSeconds(latency));
}

void PrometheusMetrics::CountRingCalculation(absl::string_view ring) {
  families_->ring_calculations.Add({{kRingMetricLabel, std::string(ring)}}).Increment();
}

void PrometheusMetrics::CountFence(absl::string_view ring) {
  families_->fences.Add({{kRingMetricLabel, std::string(ring)}}).Increment();
}

void PrometheusMetrics::CountWatchRestart(absl::string_view reason) {
  families_->watch_restarts.Add({{"reason", std::string(reason)}}).Increment();
}

void PrometheusMetrics::CountRequest(absl::string_view verb, int code) {
  families_->requests
      .Add({{"verb", std::string(verb)}, {"code", code == 0 ? "error" : absl::StrCat(code)}})
      .Increment();
}

void PrometheusMetrics::CountDroppedLogLines(int64_t lines) {
  families_->dropped_log_lines.Increment(static_cast<double>(lines));
}

void PrometheusMetrics::ForgetRing(absl::string_view ring) {
  for (Families::Counters* family :
       {&families_->assignments, &families_->movements, &families_->drains,
        &families_->ring_calculations, &families_->fences}) {
    RemoveRing(*family, ring);
  }
  RemoveRing(families_->assignment_duration, ring, families_->buckets);
}

}  // namespace sharder
