// Plan.
#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sharder/admin/answers.h"
#include "sharder/admin/census.h"
#include "sharder/admin/describe.h"
#include "sharder/api/names.h"
#include "sharder/base/text.h"
#include "sharder/protocol/decide.h"

namespace sharder {
namespace {

// Placement is built on the loop, at a cost that grows with the shards.
constexpr int kMaxAddedShards = 1000;

absl::Status CheckChanges(const RingView& view, const api::PlanRequest& request) {
  if (request.add_size() > kMaxAddedShards) {
    return absl::InvalidArgumentError(absl::StrCat("add at most ", kMaxAddedShards, " shards"));
  }
  std::multiset<std::string> named;
  for (const api::PlanRequest::NewShard& shard : request.add()) {
    if (!IsLabelValue(shard.name()) || shard.name().empty()) {
      return absl::InvalidArgumentError(absl::StrCat(
          Quoted(shard.name()), " cannot be a shard's name, which must be a label value"));
    }
    if (shard.weight() > kMaxShardWeight) {
      return absl::InvalidArgumentError(
          absl::StrCat("the weight of ", shard.name(), " must be from 1 to ", kMaxShardWeight));
    }
    named.insert(shard.name());
  }
  for (const auto* names : {&request.remove(), &request.cordon()}) {
    for (const std::string& name : *names) {
      named.insert(name);
      if (view.Find(name) != nullptr) continue;
      return absl::NotFoundError(absl::StrCat("ring ", Quoted(view.spec().name), " has no shard ",
                                              Quoted(name),
                                              "; it has: ", FirstFew(view.available())));
    }
  }
  for (const std::string& name : named) {
    if (named.count(name) == 1) continue;
    return absl::InvalidArgumentError(absl::StrCat("shard ", name, " is named more than once"));
  }
  return absl::OkStatus();
}

// The ring as it would be after the requested changes.
absl::StatusOr<std::shared_ptr<const RingView>> ViewAfter(const RingView& view,
                                                          const api::PlanRequest& request) {
  if (absl::Status valid = CheckChanges(view, request); !valid.ok()) return valid;
  RingSpec spec = view.spec();
  if (!request.algorithm().empty()) {
    const absl::StatusOr<Algorithm> algorithm = ParseAlgorithm(request.algorithm());
    if (!algorithm.ok()) return algorithm.status();
    spec.algorithm = *algorithm;
  }

  std::map<std::string, Shard> by_name;
  for (const Shard& shard : view.shards()) by_name[shard.name] = shard;
  for (const api::PlanRequest::NewShard& added : request.add()) {
    Shard& shard = by_name[added.name()];
    shard = {.name = added.name(),
             .weight = added.weight() == 0 ? shard.weight : static_cast<int>(added.weight())};
  }
  for (const std::string& name : request.remove()) {
    by_name[name] = {.name = name, .state = ShardState::kDead, .weight = by_name[name].weight};
  }
  for (const std::string& name : request.cordon()) by_name[name].cordoned = true;

  std::vector<Shard> shards;
  shards.reserve(by_name.size());
  for (auto& [name, shard] : by_name) shards.push_back(std::move(shard));
  return std::make_shared<const RingView>(std::move(spec), std::move(shards), &view);
}

class Forecast {
 public:
  Forecast(const RingReport& ring, std::shared_ptr<const RingView> after)
      : settled_(ring.settled), after_(std::move(after)) {
    out_.set_ring(ring.name);
    for (const Shard& shard : after_->shards()) shares_[shard.name];
  }

  void Add(const SurveyedObject& surveyed) {
    if (IsUnmanaged(surveyed.decision)) return;
    std::string from(ShardOf(*after_, surveyed.object));
    const std::string& to = surveyed.outcome.shard;
    if (!shares_.contains(from) && !from.empty() && !DeservesRow(*after_, shares_.size(), from)) {
      from = "(others)";
    }
    out_.set_total(out_.total() + 1);
    if (!from.empty()) ++shares_[from].before;
    if (!after_->IsAvailable(to)) return out_.set_stranded(out_.stranded() + 1);

    ++shares_[to].after;
    if (from != to) {
      ++moves_[{from, to}];
      out_.set_moved(out_.moved() + 1);
      if (HeadsDrain(surveyed)) out_.set_drained_families(out_.drained_families() + 1);
    } else if (surveyed.outcome.pinned) {
      out_.set_pinned(out_.pinned() + 1);
    } else if (surveyed.outcome.held) {
      out_.set_held(out_.held() + 1);
    }
  }

  api::PlanResponse Finish(const std::vector<Gap>& gaps) {
    std::set<std::string> methods;
    for (const auto& [route, objects] : moves_) {
      api::PlanResponse::Move& move = *out_.add_moves();
      move.set_from(Printable(route.first));
      move.set_to(route.second);
      move.set_objects(objects);
      move.set_method(*methods.insert(MethodOff(route.first)).first);
    }
    for (const auto& [name, counts] : shares_) {
      const Shard* shard = after_->Find(name);
      if (counts.before == 0 && !after_->IsAvailable(name)) continue;
      api::PlanResponse::Share& share = *out_.add_shards();
      share.set_shard(Printable(name));
      share.set_before(counts.before);
      share.set_after(counts.after);
      share.set_weight(shard == nullptr ? 0 : shard->weight);
    }
    for (const Gap& gap : gaps) *out_.add_gaps() = DescribeGap(gap);
    AddNotes(methods);
    return std::move(out_);
  }

 private:
  struct Counts {
    uint32_t before = 0;
    uint32_t after = 0;
  };

  // Whether it is the topmost object of a family that leaves a live shard.
  bool HeadsDrain(const SurveyedObject& surveyed) const {
    const Decision& decision = surveyed.decision;
    return after_->spec().moves_whole_families() && surveyed.site.IsMain(surveyed.resource) &&
           after_->IsAvailable(decision.from) && !decision.with_owner &&
           decision.to == surveyed.outcome.shard;
  }

  std::string MethodOff(const std::string& shard) const {
    if (shard.empty()) return "assign";
    if (!after_->IsAvailable(shard)) return "failover";
    return after_->handover().off_live_shard() == Action::kDrain ? "drain" : "relabel";
  }

  void AddNotes(const std::set<std::string>& methods) {
    const RingSpec& spec = after_->spec();
    const absl::Duration grace_period = after_->handover().grace_period();
    const auto note = [this](bool applies, const auto&... parts) {
      if (applies) out_.add_notes(absl::StrCat(parts...));
    };
    note(out_.stranded() > 0, "No shard would be left for ", CountOf(out_.stranded(), "object"),
         ".");
    note(out_.held() > 0, CountOf(out_.held(), "object"), " more would move ",
         after_->handover().rebalances() ? "once the ring is resumed."
                                         : "with spec.flux.rebalance.");
    note(out_.pinned() > 0, "Pins hold ", CountOf(out_.pinned(), "object"), " in place.");
    note(methods.contains("failover") && grace_period > absl::ZeroDuration(),
         "Failover starts after the failoverGracePeriod of ", absl::FormatDuration(grace_period),
         ".");
    const uint32_t families = out_.drained_families();
    note(families > 0, families, families == 1 ? " family" : " families", " would be drained",
         spec.max_concurrent_drains ? "; each counts as one drain." : ".");
    note(methods.contains("drain") && spec.max_concurrent_drains,
         "Drains are paced by maxConcurrentDrains, which is ",
         spec.max_concurrent_drains.value_or(0), ".");
    note(out_.moved() > 0 && spec.children_lead_time, "An owner arrives ",
         absl::FormatDuration(spec.children_lead_time.value_or(absl::ZeroDuration())),
         " after its last child, which is the childrenLeadTime.");
    for (const Shard& shard : after_->shards()) {
      note(shard.cordoned && after_->IsPlaced(shard.name), shard.name,
           " would keep its objects though cordoned, as there is no other shard for them.");
      note(shard.weight != 1 && spec.algorithm == Algorithm::kRing, "The weight of ", shard.name,
           " counts only with algorithm: Rendezvous.");
    }
    note(!settled_, "The ring is not settled, so this includes moves that are already due.");
  }

  const bool settled_;
  const std::shared_ptr<const RingView> after_;
  std::map<std::string, Counts> shares_;
  std::map<std::pair<std::string, std::string>, uint32_t> moves_;
  api::PlanResponse out_;
};

}  // namespace

Pending Plan(const Backend& backend, const api::PlanRequest& request, Instant deadline,
             Reply<api::PlanResponse> reply) {
  const absl::StatusOr<Report> report = LeaderReport(backend);
  if (!report.ok()) return report.status();
  const absl::StatusOr<const RingReport*> ring = FindUsableRing(*report, request.ring());
  if (!ring.ok()) return ring.status();
  if (absl::Status known = CheckCluster(*report, ClusterOf(request)); !known.ok()) return known;
  const absl::StatusOr<std::shared_ptr<const RingView>> after = ViewAfter(*(*ring)->view, request);
  if (!after.ok()) return after.status();

  const auto forecast = std::make_shared<Forecast>(**ring, *after);
  return Survey(backend, *report, **ring,
                {*after, ClusterOf(request), deadline,
                 [forecast](const SurveyedObject& surveyed) { forecast->Add(surveyed); }},
                [forecast, reply = std::move(reply)](const std::vector<Gap>& gaps) {
                  reply(forecast->Finish(gaps));
                });
}

}  // namespace sharder
