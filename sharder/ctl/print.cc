#include "sharder/ctl/print.h"

#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "sharder/base/text.h"
#include "sharder/ctl/table.h"

namespace sharder {
namespace {

absl::Time TimeOf(const google::protobuf::Timestamp& time) {
  return absl::FromUnixSeconds(time.seconds()) + absl::Nanoseconds(time.nanos());
}

void PrintNotes(const google::protobuf::RepeatedPtrField<std::string>& notes, std::ostream& out) {
  if (!notes.empty()) out << "\n";
  for (const std::string& note : notes) out << Printable(note) << "\n";
}

// "shard-0 (ready, weight 2)".
std::string ShardPhrase(const api::ExplainResponse& explanation, const std::string& name) {
  for (const api::Shard& shard : explanation.shards()) {
    if (shard.name() != name) continue;
    std::string text = absl::StrCat(name, " (", StateCell(shard));
    if (shard.weight() > 1) absl::StrAppend(&text, ", weight ", shard.weight());
    if (!shard.flux_selector().empty()) {
      absl::StrAppend(&text, ", Lease ", shard.lease_namespace(), "/", shard.lease_name(),
                      shard.lease_uid().empty() ? " is missing" : "");
    }
    return text + ")";
  }
  return "no shard";
}

std::string DecisionPhrase(const api::ExplainResponse& explanation) {
  const std::string& from = explanation.current_shard();
  const std::string& to = explanation.desired_shard();
  const std::map<std::string, std::string> phrases = {
      {"Leave", "leave it"},
      {"Wait", "wait"},
      {"Assign", absl::StrCat("assign it to ", to)},
      {"Drain", absl::StrCat("ask ", from, " to let go of it")},
      {"Withdraw", "withdraw its drain"},
      {"Move", absl::StrCat("move it to ", to)}};
  const auto phrase = phrases.find(explanation.action());
  return absl::StrCat(phrase == phrases.end() ? explanation.action() : phrase->second, ": ",
                      explanation.description(), " (", explanation.reason(), ")");
}

void PrintChain(const api::ExplainResponse& explanation, std::ostream& out) {
  if (explanation.chain_size() < 2) return;
  Table table({"RESOURCE", "OBJECT", "IS-ON", "SHOULD-BE-ON", "PIN?", "ACTION", "REASON"});
  for (const api::Relative& relative : explanation.chain()) {
    table.Add({relative.resource(), relative.object(), relative.current_shard(),
               relative.desired_shard(), relative.pin(), relative.action(), relative.reason()});
  }
  out << "\n";
  table.Print(out);
}

std::string RootPhrase(const api::ExplainResponse& explanation) {
  if (explanation.chain().empty()) return "";
  const api::Relative& root = *explanation.chain().rbegin();
  return absl::StrCat(
      explanation.chain_size() == 1 ? "itself" : absl::StrCat(root.resource(), " ", root.object()),
      ", as ", explanation.root_description(), " (", explanation.root_reason(), ")");
}

void PrintProblems(const char* heading,
                   const google::protobuf::RepeatedPtrField<api::Problem>& problems,
                   std::ostream& out) {
  const bool fleet = std::any_of(problems.begin(), problems.end(),
                                 [](const auto& problem) { return !problem.cluster().empty(); });
  Table table({"RING", "CLUSTER?", heading, "FOR", "RESOURCE?", "OBJECT?", "MESSAGE"});
  for (const api::Problem& problem : problems) {
    table.Add({problem.ring(), fleet && problem.has_cluster() ? ClusterCell(problem.cluster()) : "",
               problem.kind(), problem.has_age_seconds() ? AgeCell(problem.age_seconds()) : "",
               problem.resource(), problem.object(), problem.message()});
  }
  table.Print(out);
}

std::string ExpiryCell(const api::Cluster& cluster, absl::Time now) {
  if (!cluster.has_credential_expire_time()) return "";
  const double seconds = absl::ToDoubleSeconds(TimeOf(cluster.credential_expire_time()) - now);
  return seconds <= 0 ? "EXPIRED" : AgeCell(seconds);
}

std::vector<std::string> ClusterRow(const api::Cluster& cluster, absl::Time now) {
  int watching = 0;
  double oldest = 0;
  std::set<std::string> missing;
  for (const api::Watch& watch : cluster.watches()) {
    watching += watch.state() == "watching" ? 1 : 0;
    if (watch.state() != "idle") oldest = std::max(oldest, watch.age_seconds());
    if (watch.missing_verbs().empty()) continue;
    missing.insert(absl::StrCat(watch.resource(), ":", absl::StrJoin(watch.missing_verbs(), "+")));
  }
  const bool used = !cluster.watches().empty();
  return {ClusterCell(cluster.name()),
          cluster.state(),
          absl::StrCat(cluster.rings_size()),
          used ? absl::StrCat(watching, "/", cluster.watches_size()) : "",
          used ? AgeCell(oldest) : "",
          absl::StrJoin(missing, ","),
          ExpiryCell(cluster, now),
          cluster.server(),
          cluster.error()};
}

}  // namespace

void Print(const api::ExplainResponse& explanation, std::ostream& out) {
  Table table;
  const auto line = [&table](const char* label, const std::string& text) {
    if (!text.empty()) table.Add({label, text});
  };
  const std::string& hash_shard = explanation.hash_shard();
  line("Object:", absl::StrCat(explanation.resource(), " ", explanation.object()));
  line("Cluster:", explanation.cluster());
  line("Owner:", explanation.owner());
  line("Root:", RootPhrase(explanation));
  if (!hash_shard.empty()) {
    line("Key:", absl::StrCat(Quoted(explanation.key()), ", which falls to ", hash_shard));
  }
  line("Pinned to:", explanation.pin());
  line("Is on:", absl::StrCat(ShardPhrase(explanation, explanation.current_shard()),
                              explanation.draining() ? ", being drained" : "",
                              explanation.between_shards() ? ", as it has been drained" : ""));
  if (!explanation.desired_shard().empty()) {
    line("Should be on:", ShardPhrase(explanation, explanation.desired_shard()));
  }
  line("Decision:", DecisionPhrase(explanation));
  table.Print(out);
  PrintChain(explanation, out);
  PrintNotes(explanation.notes(), out);
}

void Print(const api::ListProblemsResponse& problems, std::ostream& out) {
  if (problems.problems().empty()) out << "No problems.\n";
  PrintProblems("PROBLEM", problems.problems(), out);
  if (!problems.hints().empty()) out << "\nThese may be intended:\n";
  PrintProblems("HINT", problems.hints(), out);
}

void Print(const api::PlanResponse& plan, std::ostream& out) {
  const double share = plan.total() == 0 ? 0 : 100.0 * plan.moved() / plan.total();
  out << absl::StrFormat("%d of %s would move (%.1f%%).\n", plan.moved(),
                         CountOf(plan.total(), "object"), share);
  Table moves({"FROM", "TO", "OBJECTS", "BY"});
  for (const api::PlanResponse::Move& move : plan.moves()) {
    moves.Add({move.from(), move.to(), absl::StrCat(move.objects()), move.method()});
  }
  const bool weighted = std::any_of(plan.shards().begin(), plan.shards().end(),
                                    [](const auto& shard) { return shard.weight() > 1; });
  Table shards({"SHARD", "WEIGHT?", "BEFORE", "AFTER"});
  for (const api::PlanResponse::Share& shard : plan.shards()) {
    shards.Add({shard.shard(), weighted ? absl::StrCat(shard.weight()) : "",
                absl::StrCat(shard.before()), absl::StrCat(shard.after())});
  }
  for (const Table* table : {&moves, &shards}) {
    if (!table->empty()) out << "\n";
    table->Print(out);
  }
  PrintNotes(plan.notes(), out);
  if (!plan.gaps().empty()) out << "\n";
  PrintGaps(plan.gaps(), out);
}

void Print(const api::ListClustersResponse& clusters, std::ostream& out, absl::Time now) {
  Table table({"CLUSTER", "STATE", "RINGS", "WATCHES", "WATCH-AGE", "MISSING-VERBS", "EXPIRES-IN",
               "SERVER", "ERROR?"});
  for (const api::Cluster& cluster : clusters.clusters()) table.Add(ClusterRow(cluster, now));
  table.Print(out);
  // In a fleet, many clusters have the same ones.
  std::map<std::string, std::vector<std::string>> notes;
  for (const api::Cluster& cluster : clusters.clusters()) {
    for (const std::string& note : cluster.notes()) notes[note].push_back(cluster.name());
  }
  for (const auto& [note, names] : notes) {
    out << Printable(absl::StrCat("Note on ", FirstFew(names), ": ", note, ".")) << "\n";
  }
}

void Print(const api::Event& event, std::ostream& out) {
  out << Printable(absl::StrFormat(
             "%s  %s  %-8s  %s%s %s  %s -> %s  (%s)",
             absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", TimeOf(event.time()), absl::UTCTimeZone()),
             event.ring(), event.action(), event.cluster().empty() ? "" : event.cluster() + ": ",
             event.resource(), event.object(), event.from().empty() ? "none" : event.from(),
             event.action() == "Withdraw" ? event.from() : event.to(), event.reason()))
      << "\n";
}

std::string ToJson(const google::protobuf::Message& message, bool indent) {
  google::protobuf::util::JsonPrintOptions options;
  options.add_whitespace = indent;
  options.always_print_primitive_fields = true;
  std::string json;
  if (!google::protobuf::util::MessageToJsonString(message, &json, options).ok()) return "{}\n";
  return indent ? json : json + "\n";
}

std::string StateCell(const api::Shard& shard) {
  return absl::StrCat(shard.state(), shard.in_grace_period() ? ",in-grace-period" : "",
                      shard.cordoned() ? ",cordoned" : "");
}

void PrintGaps(const google::protobuf::RepeatedPtrField<api::Gap>& gaps, std::ostream& out,
               absl::string_view indent) {
  constexpr int kMaxLines = 5;
  for (int i = 0; i < std::min(gaps.size(), kMaxLines); ++i) {
    const api::Gap& gap = gaps[i];
    out << indent
        << Printable(absl::StrCat("Not counted: ", gap.resource(),
                                  gap.resource().empty() ? "" : " in ",
                                  ClusterPhrase(gap.cluster()), ": ", gap.error()))
        << "\n";
  }
  if (gaps.size() <= kMaxLines) return;
  out << indent << "Not counted: " << gaps.size() - kMaxLines << " more; see -o json.\n";
}

}  // namespace sharder
