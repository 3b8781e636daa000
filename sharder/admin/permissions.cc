// GetPermissions.
#include <utility>

#include "sharder/admin/answers.h"
#include "sharder/admin/fresh_read.h"
#include "sharder/protocol/permissions.h"

namespace sharder {
namespace {

void AddRule(const GroupResource& name, const std::vector<std::string>& verbs,
             api::GetPermissionsResponse& out) {
  api::GetPermissionsResponse::Rule& rule = *out.add_rules();
  rule.set_group(name.group);
  rule.set_resource(name.resource);
  for (const std::string& verb : verbs) rule.add_verbs(verb);
}

api::GetPermissionsResponse PermissionsFor(const RingSpec& spec) {
  api::GetPermissionsResponse out;
  for (const RingResourceSpec& resource : spec.resources) {
    AddRule(resource.name, RingResourceVerbs(), out);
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
  }
  return out;
}

}  // namespace

Pending GetPermissions(const Backend& backend, const api::GetPermissionsRequest& request,
                       Instant /*deadline*/, Reply<api::GetPermissionsResponse> reply) {
  // Not from the report, so that it works on a standby and right after the ring is created.
  return ReadRing(backend, request.ring(),
                  [&backend, reply = std::move(reply)](const absl::StatusOr<FreshRing>& ring) {
                    if (!ring.ok()) return reply(ring.status());
                    api::GetPermissionsResponse response = PermissionsFor(ring->spec);
                    response.set_namespace_(backend.own_namespace);
                    reply(std::move(response));
                  });
}

}  // namespace sharder
