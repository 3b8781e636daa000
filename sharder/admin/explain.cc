// Explain.
#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "sharder/admin/answers.h"
#include "sharder/admin/describe.h"
#include "sharder/admin/lookup.h"
#include "sharder/api/names.h"
#include "sharder/base/text.h"
#include "sharder/protocol/decide.h"

namespace sharder {
namespace {

absl::StatusOr<ConnectedSite> PickSite(std::vector<ConnectedSite> sites, const std::string& ring,
                                       const std::optional<std::string>& cluster) {
  if (!cluster && sites.size() == 1) return std::move(sites.front());
  std::vector<std::string> names;
  for (ConnectedSite& candidate : sites) {
    const std::string& name = candidate.site->cluster;
    if (name == cluster.value_or("")) return std::move(candidate);
    names.push_back(name.empty() ? "the control cluster" : name);
  }
  if (cluster || sites.empty()) {
    return absl::NotFoundError(absl::StrCat("ring ", Quoted(ring), " does not run in ",
                                            ClusterPhrase(cluster.value_or("")),
                                            "; it runs in: ", FirstFew(names)));
  }
  return absl::InvalidArgumentError(
      absl::StrCat("ring ", Quoted(ring),
                   " runs in several clusters; pick one with --cluster: ", FirstFew(names)));
}

bool Spells(absl::string_view text, const GroupResource& name) {
  return absl::EqualsIgnoreCase(text, name.resource) ||
         absl::EqualsIgnoreCase(text, name.ToString());
}

absl::StatusOr<size_t> PickResource(const Site& site, const std::string& text) {
  const RingSpec& spec = site.ring().spec();
  std::vector<std::string> matches;
  size_t match = 0;
  for (const size_t resource : site.Served()) {
    const ApiResource& served = site.api(resource);
    if (text == served.name().ToString()) return resource;
    if (Spells(text, served.name()) || Spells(text, {served.group, served.kind})) {
      match = resource;
      matches.push_back(served.name().ToString());
    }
  }
  if (matches.size() == 1) return match;
  if (!matches.empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat(Quoted(text), " is ambiguous; write one of: ", FirstFew(matches)));
  }
  std::vector<std::string> names;
  for (const RingResourceSpec& resource : spec.resources) {
    names.push_back(resource.name.ToString());
    if (!Spells(text, resource.name)) continue;
    return absl::FailedPreconditionError(absl::StrCat("the sharder has not found ", names.back(),
                                                      " in ", ClusterPhrase(site.cluster),
                                                      "; see \"sharderctl problems\""));
  }
  return absl::NotFoundError(absl::StrCat("ring ", Quoted(spec.name), " has no resource ",
                                          Quoted(text), "; it has: ", FirstFew(names)));
}

// Says what the decision alone does not: which setting applies, and what to expect.
class ExplainNotes {
 public:
  ExplainNotes(const RingReport& ring, const LookupRequest& lookup, const Finding& finding)
      : ring_(ring),
        view_(*ring.view),
        site_(*lookup.cluster.site),
        lookup_(lookup),
        finding_(finding) {}

  std::vector<std::string> Collect() && {
    OnSelection();
    OnOwner();
    OnPin();
    OnShard();
    OnPace();
    OnProblems();
    return std::move(notes_);
  }

 private:
  template <typename... Parts>
  void Note(const Parts&... parts) {
    notes_.push_back(Printable(absl::StrCat(parts...)));
  }

  void OnSelection() {
    if (finding_.decision.reason != Reason::kNotSelected) return;
    const RingSpec& spec = view_.spec();
    if (!site_.Covers(lookup_.id.resource, finding_.object)) {
      Note("Its namespace does not match the ring's namespaceSelector, ",
           spec.namespace_selector.ToString(), ".");
    } else if (view_.handover().Exempts(main())) {
      Note("Flux's own objects are left alone.");
    } else {
      Note(finding_.owner ? "Its owner's" : "Its",
           " labels do not match the ring's objectSelector, ", spec.object_selector.ToString(),
           ".");
    }
    if (!finding_.decision.from.empty()) Note("It keeps its label, and will not fail over.");
  }

  void OnOwner() {
    if (site_.IsMain(lookup_.id.resource) || !finding_.object.controller) return;
    if (!finding_.owner) {
      return Note("Its owner is gone or is not of a main resource, so its key alone places it.");
    }
    const absl::string_view shard = ShardOf(view_, *finding_.owner);
    if (IsDraining(view_, *finding_.owner)) {
      Note("Its owner is being drained from ", shard, "; it follows once that is acknowledged.");
    }
  }

  void OnPin() {
    const absl::string_view pin = PinOf(view_, main());
    if (pin.empty() || view_.IsPlaced(pin)) return;
    const char* why = view_.IsAvailable(pin) ? "is cordoned" : "is not available";
    Note("The pin has no effect while ", pin, " ",
         view_.Find(pin) == nullptr ? "is no shard of the ring" : why, ".");
  }

  void OnShard() {
    const Decision& decision = finding_.decision;
    if (decision.reason == Reason::kShardUnknown) {
      Note("It moves once no Lease of that name has been seen for a Lease duration.");
    }
    const Shard* shard = view_.Find(decision.from);
    if (shard == nullptr || IsUnmanaged(decision)) return;
    if (shard->away) {
      Note(shard->name, " is down, so nothing reconciles it. It keeps its objects for the ",
           "failoverGracePeriod of ", absl::FormatDuration(view_.handover().grace_period()), ".");
    } else if (IsAvailable(shard->state) && shard->state != ShardState::kReady) {
      Note(shard->name, " has stopped renewing its Lease, and is about to lose its objects.");
    } else if (shard->cordoned && view_.IsPlaced(shard->name)) {
      Note(shard->name, " is cordoned, but keeps its objects as there is no other shard for them.");
    }
  }

  void OnPace() {
    const RingSpec& spec = view_.spec();
    const Decision& decision = finding_.decision;
    if (decision.reason == Reason::kPaused) {
      Note("\"sharderctl resume ", spec.name, "\" lets it move.");
    } else if (decision.reason == Reason::kDraining) {
      Note("A drain is never forced. If this lasts, read the log of ", decision.from, ".");
    } else if (decision.action == Action::kDrain && spec.max_concurrent_drains) {
      Note("Its drain waits for room in the budget: maxConcurrentDrains is ",
           *spec.max_concurrent_drains, ".");
    }
    if (spec.partition_by == PartitionBy::kCluster && decision.from != decision.to) {
      Note("The ring is partitioned by cluster: it moves with the rest of its cluster.");
    }
  }

  void OnProblems() {
    const std::string resource = site_.api(lookup_.id.resource).name().ToString();
    const std::string object = QualifiedName(lookup_.id.ns, lookup_.id.name);
    for (const Problem& problem : ring_.problems) {
      if (!Concerns(problem, site_.cluster)) continue;
      if (!problem.resource.empty() && problem.resource != resource) continue;
      if (problem.object.empty() ? BlocksReadiness(problem.kind) : problem.object == object) {
        Note(ProblemName(problem.kind), ": ", problem.message);
      }
    }
  }

  const ObjectMeta& main() const { return finding_.owner ? *finding_.owner : finding_.object; }

  const RingReport& ring_;
  const RingView& view_;
  const Site& site_;
  const LookupRequest& lookup_;
  const Finding& finding_;
  std::vector<std::string> notes_;
};

api::ExplainResponse DescribeFinding(const RingReport& ring, const LookupRequest& lookup,
                                     const Finding& finding) {
  const RingView& view = *ring.view;
  const Site& site = *lookup.cluster.site;
  const bool main = site.IsMain(lookup.id.resource);
  const Decision& decision = finding.decision;
  api::ExplainResponse out;
  out.set_ring(ring.name);
  out.set_cluster(Printable(site.cluster));
  out.set_resource(site.api(lookup.id.resource).name().ToString());
  out.set_object(Printable(QualifiedName(lookup.id.ns, lookup.id.name)));
  out.set_role(RoleName(site.resources[lookup.id.resource].spec.role));
  const std::optional<OwnerRef>& controller = finding.object.controller;
  if (!main && controller) {
    out.set_owner(Printable(absl::StrCat(controller->kind, "/", controller->name)));
  }
  if (main || controller) {
    const std::string key = site.KeyOf(lookup.id.resource, finding.object);
    out.set_key(Printable(key));
    out.set_hash_shard(view.placement().ShardFor(key));
  }
  if (main || finding.owner) {
    out.set_pin(Printable(PinOf(view, finding.owner ? *finding.owner : finding.object)));
  }
  out.set_current_shard(Printable(decision.from));
  out.set_desired_shard(decision.to);
  out.set_draining(IsDraining(view, finding.object));
  out.set_action(std::string(ActionName(decision.action)));
  out.set_reason(std::string(ReasonName(decision.reason)));
  out.set_description(std::string(Describe(decision.reason)));
  for (const std::string& note : ExplainNotes(ring, lookup, finding).Collect()) out.add_notes(note);
  for (const std::string& name :
       std::set{out.current_shard(), out.desired_shard(), out.hash_shard(), out.pin()}) {
    if (!name.empty()) *out.add_shards() = DescribeShard(view, name);
  }
  *out.mutable_create_time() = DescribeTime(finding.created);
  return out;
}

}  // namespace

Pending Explain(const Backend& backend, const api::ExplainRequest& request, Instant deadline,
                Reply<api::ExplainResponse> reply) {
  const absl::StatusOr<Report> report = LeaderReport(backend);
  if (!report.ok()) return report.status();
  const absl::StatusOr<const RingReport*> ring = FindUsableRing(*report, request.ring());
  if (!ring.ok()) return ring.status();
  absl::StatusOr<ConnectedSite> cluster =
      PickSite(SitesWith(backend, (*ring)->view), request.ring(), ClusterOf(request));
  if (!cluster.ok()) return cluster.status();
  const absl::StatusOr<size_t> resource = PickResource(*cluster->site, request.resource());
  if (!resource.ok()) return resource.status();

  std::string ns = request.namespace_().empty() ? "default" : request.namespace_();
  if (!cluster->site->api(*resource).namespaced) ns.clear();
  if (!IsPathSegment(request.name()) || (!ns.empty() && !IsDnsLabel(ns))) {
    return absl::InvalidArgumentError(absl::StrCat(Quoted(QualifiedName(ns, request.name())),
                                                   " is no object's name; write [NAMESPACE/]NAME"));
  }
  const LookupRequest lookup{
      *std::move(cluster), {*resource, std::move(ns), request.name()}, deadline};
  return LookUp(backend, lookup,
                [ring = **ring, lookup, reply = std::move(reply)](absl::StatusOr<Finding> finding) {
                  if (!finding.ok()) return reply(finding.status());
                  reply(DescribeFinding(ring, lookup, *finding));
                });
}

}  // namespace sharder
