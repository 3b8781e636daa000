// The metrics that are read afresh for each scrape, so that no series outlives its ring or shard.
#pragma once

#include <prometheus/metric_family.h>

#include <vector>

#include "absl/strings/string_view.h"
#include "sharder/status/report.h"

namespace sharder {

inline constexpr absl::string_view kMetricPrefix = "controller_sharding_";

std::vector<prometheus::MetricFamily> ReportGauges(const Report& report);

// The process_* metrics of Prometheus's own client libraries.
std::vector<prometheus::MetricFamily> ProcessGauges();

}  // namespace sharder
