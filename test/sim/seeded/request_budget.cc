#include "test/sim/seeded/request_budget.h"

#include <algorithm>
#include <array>

namespace sharder::sim {
namespace {

constexpr double kRequestsInBurst = 40;
constexpr double kRequestsPerChange = 3;
constexpr double kRequestsPerSecond = 1;

constexpr int kRepeats = 12;
// The periodic lists of one resource may all fall into those seconds.
constexpr int kPeriodicLists = 5;
// A patch of the owner, a read of it and a patch of its child.
constexpr int kRequestsPerCreate = 3;

bool IsLaterPage(const Call& call) { return !call.Parameter("continue").empty(); }

}  // namespace

RequestBudget::RequestBudget(Testbed& bed) : bed_(bed) {
  subscriptions_.push_back(bed.network.Observe(*this));
  for (ApiServer* cluster : bed.clusters()) {
    subscriptions_.push_back(
        cluster->store().Observe([this](const Commit& commit) { OnCommit(commit); }));
  }
}

void RequestBudget::OnCommit(const Commit& commit) {
  const bool renewal = commit.resource->kind == "Lease" && commit.writer != "test" &&
                       commit.before && commit.after &&
                       HolderOf(*commit.before) == HolderOf(*commit.after);
  if (!renewal && (!IsBySharder(commit) || IsShardLease(commit))) ++changes_;
}

// A watch that had been running has to be opened again.
void RequestBudget::OnEnded(const Call& call, Ending) {
  if (bed_.world.now() > call.sent_at + absl::Seconds(1) && call.is_watch()) ++changes_;
}

void RequestBudget::OnSent(const Call& call) {
  const absl::Duration now = bed_.world.now();
  // Each list, each of its pages, and each question about a permission has an allowance of its own.
  const std::string subject = absl::StrCat(
      call.from, call.is_watch() ? " watches " : " asks for ", call.url, call.path(), " ",
      call.is_list() ? call.Parameter("labelSelector") : "", " ", call.Parameter("continue"),
      call.About("/selfsubjectaccessreviews") ? call.request.body : "");
  Allowance& allowance =
      allowances_.try_emplace(subject, Allowance{kRequestsInBurst, now, changes_}).first->second;
  const double earned = kRequestsPerSecond * absl::ToDoubleSeconds(now - allowance.time) +
                        kRequestsPerChange * static_cast<double>(changes_ - allowance.changes);
  allowance = {std::min(kRequestsInBurst, allowance.requests + earned) - 1, now, changes_};
  if (allowance.requests < 0) bed_.referee.Report(Check::kStorm, subject + "too often");
}

void CheckCostOfChanges(Testbed& bed, const std::string& live_shard) {
  enum class Change { kCreate, kPinnedCreate, kCutWatches };
  static constexpr std::array kNames = {"creates", "pinned creates", "cuts of all watches"};
  const int choice = bed.world.Between(0, 2);
  const auto change = static_cast<Change>(choice);
  bed.world.Trace("chaos", "makes ", kRepeats, " ", kNames[choice]);

  // A sharder that loses a race reads again.
  const int requests_per_create = (bed.options.election ? 1 : 2) * kRequestsPerCreate;
  std::map<std::string, int> counts;
  const Handle hook = bed.network.Intercept([&](const Call& call, Fate&) {
    const bool is_new = call.About("/probe-");
    if (!is_new && (!call.is_list() || IsLaterPage(call))) return;
    const std::string name(call.path().substr(call.path().rfind('/') + 1));
    const std::string subject = absl::StrCat(
        call.from, is_new ? " ask for the family of " + name.substr(0, name.find("-child"))
                          : absl::StrCat(" list ", name, " in ", call.url));
    const int limit = is_new ? requests_per_create : kPeriodicLists;
    if (++counts[subject] != limit + 1) return;
    bed.referee.Report(Check::kStorm, absl::StrCat(kRepeats, " ", kNames[choice], " made ", subject,
                                                   " more than ", limit, " times"));
  });
  ApiServer& cluster = *bed.world.Pick(bed.clusters());
  for (int i = 0; i < kRepeats; ++i) {
    if (change == Change::kCutWatches) {
      bed.network.Break([](const Call& call) { return call.is_watch(); });
    } else {
      Json::Members labels = {{"tier", "web"}};
      if (change == Change::kPinnedCreate) labels.emplace_back(bed.keys.pin, live_shard);
      Testbed::CreateObject(cluster, WidgetResource(), "shop", absl::StrCat("probe-", i), labels);
    }
    bed.world.RunFor(absl::Seconds(2));
  }
}

}  // namespace sharder::sim
