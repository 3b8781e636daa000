// Explain.
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "sharder/admin/answers.h"
#include "sharder/admin/describe.h"
#include "sharder/admin/explain_notes.h"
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
  return absl::NotFoundError(absl::StrCat("ring ", Quoted(spec.name), kNoSuchResource, Quoted(text),
                                          "; it has: ", FirstFew(names)));
}

std::string KindAndName(const OwnerRef& owner) { return absl::StrCat(owner.kind, "/", owner.name); }

// A name for programs, and a clause for people.
std::pair<const char*, std::string> WhyRoot(const Site& site, const Finding& finding) {
  const Finding::Link& root = finding.chain.back();
  const std::string controller = absl::StrCat(
      "its controller, ", KindAndName(root.object.controller.value_or(OwnerRef())), ", ");
  switch (*finding.root_reason) {
    case Finding::RootReason::kMissingOwner:
      return {"MissingOwner", controller + "is gone"};
    case Finding::RootReason::kCycle:
      return {"Cycle", "it is on a cycle of owner references"};
    case Finding::RootReason::kOwnerNotInRing:
      return {"OwnerNotInRing", controller + "is left alone by the ring"};
    case Finding::RootReason::kNotSelected:
      return {"NotSelected", std::string(Describe(Reason::kNotSelected))};
    case Finding::RootReason::kNoOwner:
      break;
  }
  if (!root.object.controller) return {"NoOwner", "it has no controller"};
  if (!site.MayBeMember(root.resource)) {
    return {"NoOwner", "its resource is not among the ring's controlledResources"};
  }
  return {"NoOwner", controller + "is not of a resource that can be an owner in the ring"};
}

void DescribeFamily(const Site& site, const Finding& finding, api::ExplainResponse& out) {
  const RingView& view = site.ring();
  for (const Finding::Link& link : finding.chain) {
    api::Relative& relative = *out.add_chain();
    relative.set_resource(site.api(link.resource).name().ToString());
    relative.set_object(Printable(QualifiedName(link.object.ns, link.object.name)));
    relative.set_role(RoleName(site.resources[link.resource].spec.role));
    relative.set_follows_owner(link.follows_owner);
    relative.set_pin(Printable(PinOf(view, link.object)));
    relative.set_current_shard(Printable(link.decision.from));
    relative.set_desired_shard(link.decision.to);
    relative.set_draining(IsDraining(view, link.object));
    relative.set_action(std::string(ActionName(link.decision.action)));
    relative.set_reason(std::string(ReasonName(link.decision.reason)));
  }
  const auto [reason, description] = WhyRoot(site, finding);
  out.set_root_reason(reason);
  out.set_root_description(Printable(description));
  out.set_between_shards(IsBetweenShards(view, finding.object()));
}

api::ExplainResponse DescribeFinding(const RingReport& ring, const LookupRequest& lookup,
                                     const Finding& finding) {
  const RingView& view = *ring.view;
  const Site& site = *lookup.cluster.site;
  const bool main = site.IsMain(lookup.id.resource);
  const Decision& decision = finding.decision();
  api::ExplainResponse out;
  out.set_ring(ring.name);
  out.set_cluster(Printable(site.cluster));
  out.set_resource(site.api(lookup.id.resource).name().ToString());
  out.set_object(Printable(QualifiedName(lookup.id.ns, lookup.id.name)));
  out.set_role(RoleName(site.resources[lookup.id.resource].spec.role));
  const std::optional<OwnerRef>& controller = finding.object().controller;
  if (controller && (!main || finding.chain.size() > 1)) {
    out.set_owner(Printable(KindAndName(*controller)));
  }
  const Finding::Link& anchor = finding.anchor();
  if (site.IsMain(anchor.resource) || anchor.object.controller) {
    const std::string key = site.KeyOf(anchor.resource, anchor.object);
    out.set_key(Printable(key));
    out.set_hash_shard(view.placement().ShardFor(key));
  }
  if (site.IsMain(anchor.resource)) out.set_pin(Printable(PinOf(view, anchor.object)));
  out.set_current_shard(Printable(decision.from));
  out.set_desired_shard(decision.to);
  out.set_draining(IsDraining(view, finding.object()));
  out.set_action(std::string(ActionName(decision.action)));
  out.set_reason(std::string(ReasonName(decision.reason)));
  out.set_description(std::string(Describe(decision.reason)));
  for (const std::string& note : NotesOn(ring, site, finding)) out.add_notes(note);
  if (finding.root_reason) DescribeFamily(site, finding, out);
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
      PickSite(UnsplitSitesWith(backend, (*ring)->view), request.ring(), ClusterOf(request));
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
