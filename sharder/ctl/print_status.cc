// The text of `sharderctl status`.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "sharder/base/text.h"
#include "sharder/ctl/print.h"
#include "sharder/ctl/table.h"

namespace sharder {
namespace {

// A fleet has thousands of watches and perhaps as many problems.
constexpr int kMaxWatchRows = 12;
constexpr int kMaxProblemLines = 5;

std::string UnlessZero(uint32_t count) { return count == 0 ? "" : absl::StrCat(count); }

// "3 unassigned, 4 moving", without the parts that are zero.
std::string Breakdown(std::initializer_list<std::pair<uint32_t, const char*>> parts) {
  std::vector<std::string> clauses;
  for (const auto& [count, name] : parts) {
    if (count > 0) clauses.push_back(absl::StrCat(count, " ", name));
  }
  return absl::StrJoin(clauses, ", ");
}

std::string SettingsLine(const api::Settings& settings) {
  std::string line = absl::StrCat(settings.algorithm(), " by ", settings.partition_by());
  if (!settings.flux_controller().empty()) {
    absl::StrAppend(&line, ", Flux's ", settings.flux_controller());
  }
  if (!settings.rebalances()) line += ", no rebalancing";
  if (settings.failover_grace_period_seconds() > 0) {
    absl::StrAppend(&line, ", grace period ",
                    absl::FormatDuration(absl::Seconds(settings.failover_grace_period_seconds())));
  }
  if (settings.has_children_lead_time_seconds()) {
    absl::StrAppend(&line, ", children lead by ",
                    absl::FormatDuration(absl::Seconds(settings.children_lead_time_seconds())));
  }
  if (settings.max_concurrent_drains() > 0) {
    absl::StrAppend(&line, ", at most ",
                    CountOf(settings.max_concurrent_drains(),
                            settings.moves_whole_families() ? "family drain" : "drain"),
                    " at once");
  }
  if (settings.admission_policy()) {
    line += settings.admission_policy_active() ? ", admission policy active"
                                               : ", admission policy NOT active";
  }
  return line;
}

std::string ObjectsLine(const api::Ring& ring) {
  const api::ObjectCounts& counts = ring.objects();
  std::string line = absl::StrCat(ring.gaps().empty() ? "" : "at least ", counts.total());
  if (counts.in_place() < counts.total()) {
    const uint64_t percent = uint64_t{100} * counts.in_place() / counts.total();
    absl::StrAppend(
        &line, ": ", counts.in_place(), " in place (", percent, "%), ",
        Breakdown({{counts.unassigned() - counts.between_shards(), "unassigned"},
                   {counts.between_shards(), "between shards"},
                   {counts.without_live_shard(), "on no live shard"},
                   {counts.moving(), "to move"},
                   {counts.held(),
                    ring.settings().rebalances() ? "held by the pause" : "kept on their shard"}}));
  } else if (counts.total() > 0) {
    line += ", all in place";
  }
  if (counts.unmanaged() > 0)
    absl::StrAppend(&line, "; ", counts.unmanaged(), " others left alone");
  return line;
}

void PrintSummary(const api::Ring& ring, std::ostream& out) {
  out << "Ring " << Printable(ring.name()) << ": " << (ring.ready() ? "Ready" : "NOT Ready")
      << (ring.settled() ? ", settled" : ", not settled")
      << (ring.settings().paused() ? ", PAUSED" : "") << "\n";
  const api::Queues& queues = ring.queues();
  const std::pair<const char*, std::string> lines[] = {
      {"Placement:", ring.has_settings() ? SettingsLine(ring.settings()) : ""},
      {"Objects:", ring.has_objects() ? ObjectsLine(ring) : ""},
      {"Drains:",
       Breakdown({{queues.drains_in_progress(), "in progress"}, {queues.drains_stuck(), "stuck"}})},
      {"Queued:", Breakdown({{queues.new_objects(), "new"},
                             {queues.failover(), "to fail over"},
                             {queues.drain(), "to drain"},
                             {queues.waiting(), "waiting"}})},
      {"Unsettled:", absl::StrJoin(ring.unsettled_reasons(), "; ")}};
  Table table;
  for (const auto& [label, text] : lines) {
    if (!text.empty()) table.Add({label, text});
  }
  table.Print(out, "  ");
}

std::string LeaseCell(const api::Shard& shard) {
  if (shard.lease_name().empty()) return "";
  return absl::StrCat(shard.lease_namespace(), "/", shard.lease_name(),
                      shard.lease_uid().empty() ? " (missing)" : "");
}

void PrintShards(const api::Ring& ring, std::ostream& out) {
  if (ring.shards().empty()) return;
  const api::ObjectCounts& all = ring.objects();
  const bool in_motion = all.in_place() + all.held() < all.total();
  const bool has_children = std::any_of(ring.watches().begin(), ring.watches().end(),
                                        [](const auto& watch) { return watch.role() != "main"; });
  Table table({"SHARD", "STATE", "OBJECTS?", "CHILDREN?", "TARGET?", "DRAINING?", "PINNED?",
               "WEIGHT?", "LEASE"});
  for (const api::Shard& shard : ring.shards()) {
    const api::ShardCounts& counts = shard.objects();
    const auto count_if = [&](bool shown, uint32_t count) {
      return shard.has_objects() && shown ? absl::StrCat(count) : "";
    };
    table.Add({shard.name(), StateCell(shard), count_if(true, counts.main()),
               count_if(has_children, counts.controlled()), count_if(in_motion, counts.target()),
               UnlessZero(counts.draining()), UnlessZero(counts.pinned()),
               ring.settings().algorithm() == "Ring" ? "" : UnlessZero(shard.weight()),
               LeaseCell(shard)});
  }
  out << "\n";
  table.Print(out, "  ");
}

void PrintWatches(const api::Ring& ring, std::ostream& out) {
  const auto is_known = [](const api::Watch& watch) { return watch.state() != "unknown"; };
  if (!std::all_of(ring.watches().begin(), ring.watches().end(), is_known)) return;
  if (ring.watches().empty()) return;
  const bool fleet = std::any_of(ring.watches().begin(), ring.watches().end(),
                                 [](const auto& watch) { return !watch.cluster().empty(); });
  Table table({"WATCH", "ROLE", "CLUSTER?", "NAMESPACE?", "STATE", "LAST-HEARD", "MISSING-VERBS?"});
  int shown = 0;
  int healthy = 0;
  for (const api::Watch& watch : ring.watches()) {
    const bool watching = watch.state() == "watching";
    healthy += watching ? 1 : 0;
    if (shown == kMaxWatchRows || (watching && ring.watches_size() > kMaxWatchRows)) continue;
    ++shown;
    table.Add({watch.resource(), watch.role(), fleet ? ClusterCell(watch.cluster()) : "",
               watch.namespace_(), watch.state(),
               watch.state() == "idle" ? "" : AgeCell(watch.age_seconds()),
               absl::StrJoin(watch.missing_verbs(), ",")});
  }
  out << "\n";
  table.Print(out, "  ");
  if (shown == ring.watches_size()) return;
  out << "  " << healthy << " of " << ring.watches_size()
      << " watches are running; see \"sharderctl clusters\".\n";
}

void PrintFirstFew(const char* prefix,
                   const google::protobuf::RepeatedPtrField<api::Problem>& problems,
                   std::ostream& out) {
  for (int i = 0; i < std::min(problems.size(), kMaxProblemLines); ++i) {
    out << prefix << Printable(absl::StrCat(problems[i].kind(), ": ", problems[i].message()))
        << "\n";
  }
  if (problems.size() > kMaxProblemLines) {
    out << prefix << problems.size() - kMaxProblemLines << " more; see \"sharderctl problems\".\n";
  }
}

void PrintRingProblems(const api::Ring& ring, std::ostream& out) {
  if (ring.problems().empty() && ring.gaps().empty() && ring.hints().empty()) return;
  out << "\n";
  PrintFirstFew("  ", ring.problems(), out);
  PrintGaps(ring.gaps(), out, "  ");
  PrintFirstFew("  Hint: ", ring.hints(), out);
}

}  // namespace

void Print(const api::GetStatusResponse& status, std::ostream& out) {
  if (status.rings().empty()) out << "There are no rings.\n";
  for (const api::Ring& ring : status.rings()) {
    if (&ring != &status.rings(0)) out << "\n";
    PrintSummary(ring, out);
    PrintShards(ring, out);
    PrintWatches(ring, out);
    PrintRingProblems(ring, out);
  }
}

}  // namespace sharder
