// GetPermissions.
#include "sharder/admin/permissions.h"

#include <set>
#include <utility>

#include "sharder/admin/answers.h"
#include "sharder/admin/builtin_scopes.h"
#include "sharder/admin/fresh_read.h"
#include "sharder/kube/discovery.h"
#include "sharder/protocol/permissions.h"

namespace sharder {
namespace {

api::GetPermissionsResponse::Rule& AddRule(const GroupResource& name,
                                           const std::vector<std::string>& verbs,
                                           api::GetPermissionsResponse& out) {
  api::GetPermissionsResponse::Rule& rule = *out.add_rules();
  rule.set_group(name.group);
  rule.set_resource(name.resource);
  for (const std::string& verb : verbs) rule.add_verbs(verb);
  return rule;
}

// Not from the report, so that it works on a standby and right after the ring is created.
class PermissionSearch : public Operation {
 public:
  PermissionSearch(const Backend& backend, const std::string& ring,
                   Reply<api::GetPermissionsResponse> reply)
      : backend_(backend), reply_(std::move(reply)) {
    step_ = ReadRing(backend, ring, [this](absl::StatusOr<FreshRing> fresh) {
      if (!fresh.ok()) return std::exchange(reply_, nullptr)(fresh.status());
      spec_ = std::move(fresh->spec);
      // In a fleet, the control cluster may not serve what the others do.
      for (const auto& [site, client] : backend_.sharder.Sites(spec_.name)) {
        for (const size_t resource : site->Served()) Learn(site->api(resource));
      }
      DiscoverNext();
    });
  }

 private:
  void Learn(const ApiResource& served) { scopes_[served.name()] = served.namespaced; }

  void DiscoverNext() {
    const bool scope_matters = !NamespacesWithRoles(spec_.namespace_selector).empty();
    while (scope_matters && next_ < spec_.resources.size()) {
      const GroupResource& name = spec_.resources[next_++].name;
      if (scopes_.contains(name)) continue;
      step_ = Discover(*backend_.control, name, [this](const absl::StatusOr<ApiResource>& served) {
        if (served.ok()) Learn(*served);
        DiscoverNext();
      });
      return;
    }
    api::GetPermissionsResponse response = PermissionsFor(spec_, scopes_);
    response.set_namespace_(backend_.own_namespace);
    response.set_service_account(backend_.own_account);
    std::exchange(reply_, nullptr)(std::move(response));
  }

  const Backend& backend_;
  Reply<api::GetPermissionsResponse> reply_;
  RingSpec spec_;
  Scopes scopes_;
  size_t next_ = 0;
  Handle step_;
};

}  // namespace

api::GetPermissionsResponse PermissionsFor(const RingSpec& spec, const Scopes& scopes) {
  api::GetPermissionsResponse out;
  const std::set<std::string> namespaces = NamespacesWithRoles(spec.namespace_selector);
  for (const RingResourceSpec& resource : spec.resources) {
    api::GetPermissionsResponse::Rule& rule = AddRule(resource.name, RingResourceVerbs(), out);
    if (namespaces.empty()) continue;
    const std::optional<bool> namespaced = scopes.contains(resource.name)
                                               ? scopes.at(resource.name)
                                               : IsBuiltinNamespaced(resource.name);
    if (!namespaced.value_or(true)) continue;
    for (const std::string& ns : namespaces) rule.add_namespaces(ns);
    rule.set_scope_assumed(!namespaced);
  }
  if (NeedsNamespaceWatch(spec.namespace_selector)) {
    AddRule(NamespaceResource().name(), {"list", "watch"}, out);
  }
  // These two are far-reaching, so they are never granted in passing.
  if (spec.admission_policy) {
    out.add_notes("admissionPolicy also needs deploy/components/admission-policy.");
  }
  if (spec.partition_by == PartitionBy::kCluster) {
    out.add_notes("Clusters from Secrets also need deploy/components/partition-by-cluster.");
    out.add_notes(
        "Those from ClusterProfiles need deploy/components/partition-by-cluster-profiles.");
  }
  return out;
}

Pending GetPermissions(const Backend& backend, const api::GetPermissionsRequest& request,
                       Instant /*deadline*/, Reply<api::GetPermissionsResponse> reply) {
  return Handle(std::make_unique<PermissionSearch>(backend, request.ring(), std::move(reply)));
}

}  // namespace sharder
