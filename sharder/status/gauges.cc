#include "sharder/status/gauges.h"

#include <prometheus/labels.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"

namespace sharder {
namespace {

const std::time_t kStartTime = std::time(nullptr);

class GaugeList {
 public:
  explicit GaugeList(absl::string_view prefix) : prefix_(prefix) {}

  template <typename Number>
  prometheus::MetricFamily& Add(absl::string_view name, const char* help,
                                const prometheus::Labels& labels, Number value) {
    const std::string full_name = absl::StrCat(prefix_, name);
    auto family = std::find_if(families_.begin(), families_.end(),
                               [&](const auto& other) { return other.name == full_name; });
    if (family == families_.end()) {
      family = families_.insert(family, {full_name, help, prometheus::MetricType::Gauge});
    }
    prometheus::ClientMetric& series = family->metric.emplace_back();
    for (const auto& [key, text] : labels) series.label.push_back({key, text});
    series.gauge.value = series.counter.value = static_cast<double>(value);
    return *family;
  }

  std::vector<prometheus::MetricFamily> Take() { return std::move(families_); }

 private:
  absl::string_view prefix_;
  std::vector<prometheus::MetricFamily> families_;
};

void AddShards(const RingReport& ring, GaugeList& gauges) {
  size_t shards = 0;
  size_t available = 0;
  if (ring.view) {
    shards = ring.view->shards().size();
    available = ring.view->available().size();
    for (const Shard& shard : ring.view->shards()) {
      const auto labels = [&](const std::string& key, absl::string_view value) {
        return prometheus::Labels{{"namespace", shard.lease_namespace},
                                  {"shard", shard.name},
                                  {"controllerring", ring.name},
                                  {key, std::string(value)}};
      };
      gauges.Add("shard_info", "Always 1, with a shard's Lease as labels.",
                 labels("uid", shard.lease_uid), 1);
      for (const ShardState state :
           {ShardState::kReady, ShardState::kExpired, ShardState::kUncertain, ShardState::kDead,
            ShardState::kOrphaned}) {
        gauges.Add("shard_state", "1 for a shard's current state, and 0 for the others.",
                   labels("state", StateName(state)), state == shard.state);
      }
    }
  }
  const prometheus::Labels labels{{"controllerring", ring.name}, {"uid", ring.uid}};
  gauges.Add("controllerring_metadata_generation", "A ring's generation.", labels, ring.generation);
  gauges.Add("controllerring_observed_generation", "The generation in a ring's status.", labels,
             ring.observed_generation);
  gauges.Add("controllerring_status_shards", "A ring's shards.", labels, shards);
  gauges.Add("controllerring_status_available_shards", "A ring's shards that get objects.", labels,
             available);
}

void AddObjects(const RingReport& ring, GaugeList& gauges) {
  for (const auto& [resource, counts] : ring.objects) {
    for (const Shard& shard : ring.view->shards()) {
      const auto entry = counts.find(shard.name);
      const int64_t count = entry == counts.end() ? 0 : std::max<int64_t>(entry->second, 0);
      if (count == 0 && !IsAvailable(shard.state)) continue;
      gauges.Add("shard_objects", "Objects that have a shard's label.",
                 {{"controllerring", ring.name},
                  {"shard", shard.name},
                  {"group", resource.group},
                  {"resource", resource.resource}},
                 count);
    }
  }
}

// Summed over clusters: with a series for each, a fleet would have tens of thousands.
void AddWork(const RingReport& ring, GaugeList& gauges) {
  const RingClusterReport total = TotalWork(ring);
  absl::Duration watch_age;
  for (const RingClusterReport& cluster : ring.clusters) {
    for (const WatchReport& watch : cluster.watches) watch_age = std::max(watch_age, watch.age);
  }

  for (const auto& [queue, depth] :
       {std::pair("new", total.queues.fresh), std::pair("failover", total.queues.failover),
        std::pair("drain", total.queues.drain), std::pair("waiting", total.queues.waiting)}) {
    gauges.Add("queue_depth", "Objects that wait for a write.",
               {{"controllerring", ring.name}, {"queue", queue}}, depth);
  }
  const prometheus::Labels labels{{"controllerring", ring.name}};
  gauges.Add("objects_without_live_shard", "Queued objects that have no available shard.", labels,
             total.without_live_shard);
  gauges.Add("drains_in_progress", "Drains that a shard has yet to acknowledge.", labels,
             total.drains_in_progress);
  gauges.Add("drains_stuck", "Drains that have gone unacknowledged for 30 s.", labels,
             total.drains_stuck);
  gauges.Add("controllerring_ready", "1 if a ring's Ready condition is true.", labels, ring.ready);
  gauges.Add("controllerring_failing_clusters", "Clusters in which a ring does not work.", labels,
             FailingClusters(ring.problems).size());
  gauges.Add("watch_age_seconds", "The longest time since any of a ring's watches was heard from.",
             labels, absl::ToDoubleSeconds(watch_age));
}

void AddProblems(const std::string& ring, const std::vector<Problem>& problems, GaugeList& gauges) {
  struct Sums {
    int64_t problems = 0;
    int64_t stalled = 0;
  };
  std::map<ProblemKind, Sums> by_kind;
  for (const Problem& problem : problems) {
    ++by_kind[problem.kind].problems;
    by_kind[problem.kind].stalled += problem.stalled;
  }
  for (const auto& [kind, sums] : by_kind) {
    const prometheus::Labels labels{{"controllerring", ring},
                                    {"reason", std::string(ProblemName(kind))}};
    gauges.Add("problems", "Problems that the leader knows of.", labels, sums.problems);
    gauges.Add("objects_stalled", "Queued objects that have had no available shard for 45 s.",
               labels, sums.stalled);
  }
}

}  // namespace

std::vector<prometheus::MetricFamily> ReportGauges(const Report& report) {
  GaugeList gauges(kMetricPrefix);
  gauges.Add("leader", "1 on the replica that leads.", {}, report.leading);
  for (const RingReport& ring : report.rings) {
    AddShards(ring, gauges);
    AddObjects(ring, gauges);
    AddWork(ring, gauges);
    AddProblems(ring.name, ring.problems, gauges);
  }
  AddProblems("", report.problems, gauges);
  return gauges.Take();
}

std::vector<prometheus::MetricFamily> ProcessGauges() {
  GaugeList gauges("process_");
  timespec cpu{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
  gauges
      .Add("cpu_seconds_total", "User and system CPU time.", {},
           absl::ToDoubleSeconds(absl::DurationFromTimespec(cpu)))
      .type = prometheus::MetricType::Counter;
  gauges.Add("start_time_seconds", "When the process started, in Unix time.", {}, kStartTime);

  int64_t mapped = 0;
  int64_t resident = 0;
  if (std::ifstream("/proc/self/statm") >> mapped >> resident) {
    gauges.Add("virtual_memory_bytes", "Virtual memory.", {}, mapped * getpagesize());
    gauges.Add("resident_memory_bytes", "Resident memory.", {}, resident * getpagesize());
  }
  std::error_code error;
  if (const std::filesystem::directory_iterator fds("/proc/self/fd", error); !error) {
    gauges.Add("open_fds", "Open file descriptors.", {}, std::distance(fds, {}));
  }
  if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    gauges.Add("max_fds", "The limit on open file descriptors.", {}, limit.rlim_cur);
  }
  return gauges.Take();
}

}  // namespace sharder
