#include "sharder/admission/policy.h"

#include "absl/strings/str_cat.h"
#include "sharder/admission/cel.h"
#include "sharder/protocol/labels.h"

namespace sharder {
namespace {

constexpr absl::string_view kRingUidAnnotation = "alpha.sharding.timebertt.dev/controllerring-uid";

Json SelectorManifest(const Selector& selector) {
  std::vector<Json> expressions;
  for (const Requirement& requirement : selector.requirements) {
    Json::Members members = {{"key", requirement.key}, {"operator", OperatorName(requirement.op)}};
    if (!requirement.values.empty()) {
      members.emplace_back("values",
                           Json::Array({requirement.values.begin(), requirement.values.end()}));
    }
    expressions.push_back(Json::Object(members));
  }
  if (expressions.empty()) return Json::Object();
  return Json::Object({{"matchExpressions", Json::Array(expressions)}});
}

Json MatchConstraints(const RingView& ring, const std::vector<ApiResource>& main) {
  std::vector<Json> rules;
  rules.reserve(main.size());
  for (const ApiResource& resource : main) {
    // On an update, the policy would put the old shard back as it acknowledges a drain.
    rules.push_back(Json::Object({{"operations", Json::Array({"CREATE"})},
                                  {"apiGroups", Json::Array({resource.group})},
                                  {"apiVersions", Json::Array({resource.version})},
                                  {"resources", Json::Array({resource.resource})}}));
  }
  const Selector untouched =
      ring.spec()
          .object_selector.And({ring.keys().shard, Requirement::Operator::kDoesNotExist})
          .And({ring.keys().drain, Requirement::Operator::kDoesNotExist});
  return Json::Object({{"resourceRules", Json::Array(rules)},
                       {"matchPolicy", "Equivalent"},
                       {"namespaceSelector", SelectorManifest(ring.spec().namespace_selector)},
                       {"objectSelector", SelectorManifest(untouched)}});
}

Json PolicyObject(absl::string_view kind, const RingView& ring, const PolicySite& site,
                  const Json::Members& spec) {
  const std::string& name = ring.spec().name;
  Json::Members metadata = {
      {"name", PolicyName(name)},
      {"labels", Json::Object({{std::string(kRingLabel), name}})},
      {"annotations", Json::Object({{std::string(kRingUidAnnotation), site.ring_uid}})}};
  // So that it goes with the ring even while no sharder runs. Elsewhere the owner would not exist.
  if (site.cluster.empty()) {
    metadata.emplace_back("ownerReferences",
                          Json::Array({Json::Object({{"apiVersion", RingResource().api_version()},
                                                     {"kind", RingResource().kind},
                                                     {"name", name},
                                                     {"uid", site.ring_uid}})}));
  }
  return Json::Object({{"apiVersion", site.api_version},
                       {"kind", kind},
                       {"metadata", Json::Object(metadata)},
                       {"spec", Json::Object(spec)}});
}

}  // namespace

std::string PolicyName(absl::string_view ring) {
  return absl::StrCat(ring, ".", RingResource().group);
}

absl::Status CheckPolicyPossible(const RingView& ring) {
  if (ring.spec().flux) {
    return absl::FailedPreconditionError(
        "a label from an admission policy cannot be told from one that Flux applied; remove "
        "spec.admissionPolicy");
  }
  int weight = 0;
  for (const WeightedShard& shard : ring.placed()) weight += shard.weight;
  if (weight > kMaxPolicyWeight) {
    return absl::FailedPreconditionError(
        absl::StrCat("the shards' weights add up to ", weight, ", and an admission policy holds ",
                     kMaxPolicyWeight, "; lower them, or remove spec.admissionPolicy"));
  }
  return absl::OkStatus();
}

Json PolicyManifest(const RingView& ring, const std::vector<ApiResource>& main,
                    const PolicySite& site) {
  const bool idle = ring.placed().empty();
  const Json patch = Json::Object({{"expression", idle ? "[JSONPatch{}]" : CelStamp(ring, main)}});
  Json::Members spec = {
      {"failurePolicy", "Ignore"},
      {"reinvocationPolicy", "Never"},
      {"matchConstraints", MatchConstraints(ring, main)},
      {"mutations",
       Json::Array({Json::Object({{"patchType", "JSONPatch"}, {"jsonPatch", patch}})})}};
  if (idle) {
    spec.emplace_back("matchConditions", Json::Array({CelVariable("shard-available", "false")}));
  } else {
    spec.emplace_back("variables", PlacementVariables(ring, main, site.cluster));
  }
  return PolicyObject("MutatingAdmissionPolicy", ring, site, spec);
}

Json PolicyBindingManifest(const RingView& ring, const PolicySite& site) {
  return PolicyObject("MutatingAdmissionPolicyBinding", ring, site,
                      {{"policyName", PolicyName(ring.spec().name)}});
}

std::string RingUidOfPolicy(JsonView policy) {
  return policy["metadata"]["annotations"][kRingUidAnnotation].string();
}

std::vector<std::string> ApiVersionsOfPolicy(JsonView policy) {
  std::vector<std::string> api_versions;
  for (const JsonView rule : policy["spec"]["matchConstraints"]["resourceRules"].elements()) {
    for (const JsonView group : rule["apiGroups"].elements()) {
      for (const JsonView version : rule["apiVersions"].elements()) {
        api_versions.push_back(ApiResource{group.string(), version.string()}.api_version());
      }
    }
  }
  return api_versions;
}

}  // namespace sharder
