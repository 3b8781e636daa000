#include "sharder/run/run_metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include "absl/strings/str_cat.h"
#include "sharder/status/gauges.h"

namespace sharder {

struct RunMetrics::Families {
  template <typename Builder>
  auto Register(Builder builder, absl::string_view name, const std::string& help)
      -> decltype(builder.Register(std::declval<prometheus::Registry&>())) {
    return builder.Name(absl::StrCat(kMetricPrefix, "run_", name))
        .Help(help)
        .Labels(labels)
        .Register(registry);
  }

  prometheus::Labels labels;
  prometheus::Registry registry{};
  prometheus::Family<prometheus::Counter>& restarts = Register(
      prometheus::BuildCounter(), "restarts_total", "Restarts of the controller, by reason.");
  prometheus::Family<prometheus::Counter>& requests =
      Register(prometheus::BuildCounter(), "relayed_requests_total",
               "The controller's requests, by outcome.");
  prometheus::Counter& acknowledgements =
      Register(prometheus::BuildCounter(), "acknowledgements_total",
               "Objects that the shard has let go of.")
          .Add({});
  prometheus::Histogram& handover =
      Register(prometheus::BuildHistogram(), "handover_duration_seconds",
               "Time from stopping the controller for a drain until it was started again.")
          .Add({}, prometheus::Histogram::BucketBoundaries{0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60});
  prometheus::Gauge& lease_held =
      Register(prometheus::BuildGauge(), "lease_held", "1 while the shard holds its Lease.")
          .Add({});
  prometheus::Gauge& running =
      Register(prometheus::BuildGauge(), "controller_running", "1 while the controller runs.")
          .Add({});
};

RunMetrics::RunMetrics(const std::string& ring, const std::string& shard)
    : families_(new Families{.labels = {{"controllerring", ring}, {"shard", shard}}}) {
  for (const RestartReason reason :
       {RestartReason::kDrain, RestartReason::kRingChanged, RestartReason::kLeaseLost}) {
    families_->restarts.Add({{"reason", std::string(ReasonName(reason))}});
  }
}

RunMetrics::~RunMetrics() = default;

void RunMetrics::CountRestart(RestartReason reason, absl::Duration stood_still) {
  families_->restarts.Add({{"reason", std::string(ReasonName(reason))}}).Increment();
  if (reason == RestartReason::kDrain)
    families_->handover.Observe(absl::ToDoubleSeconds(stood_still));
}

void RunMetrics::CountAcknowledged(int objects) { families_->acknowledgements.Increment(objects); }

void RunMetrics::CountRelayed(absl::string_view verb, int code) {
  families_->requests.Add({{"verb", std::string(verb)}, {"code", absl::StrCat(code)}}).Increment();
}

std::string RunMetrics::Scrape(bool holds_lease, bool controller_runs) const {
  families_->lease_held.Set(holds_lease ? 1 : 0);
  families_->running.Set(controller_runs ? 1 : 0);
  const prometheus::TextSerializer serializer;
  return serializer.Serialize(families_->registry.Collect()) +
         serializer.Serialize(ProcessGauges());
}

}  // namespace sharder
