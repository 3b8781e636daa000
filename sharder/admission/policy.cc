#include "sharder/admission/policy.h"

#include <utility>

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

std::vector<Json> RulesOf(const PolicyScope& scope, Binding binding) {
  std::vector<Json> rules;
  const bool handover = binding == Binding::kHandover;
  if (handover && !scope.site.ring().spec().hands_over_directly()) return rules;
  for (const size_t resource : scope.resources) {
    if (scope.site.IsMain(resource) == (binding == Binding::kChildren)) continue;
    const ApiResource& type = scope.site.api(resource);
    rules.push_back(Json::Object({{"operations", Json::Array({handover ? "UPDATE" : "CREATE"})},
                                  {"apiGroups", Json::Array({type.group})},
                                  {"apiVersions", Json::Array({type.version})},
                                  {"resources", Json::Array({type.resource})}}));
  }
  return rules;
}

Json MatchConstraints(const PolicyScope& scope) {
  const RingView& ring = scope.site.ring();
  std::vector<Json> rules;
  for (const Binding binding : kBindings) {
    for (Json& rule : RulesOf(scope, binding)) rules.push_back(std::move(rule));
  }
  const Selector untouched = Selector()
                                 .And({ring.keys().shard, Requirement::Operator::kDoesNotExist})
                                 .And({ring.keys().drain, Requirement::Operator::kDoesNotExist});
  return Json::Object({{"resourceRules", Json::Array(rules)},
                       {"matchPolicy", "Equivalent"},
                       {"namespaceSelector", SelectorManifest(ring.spec().namespace_selector)},
                       {"objectSelector", SelectorManifest(untouched)}});
}

Json PolicyObject(absl::string_view kind, const std::string& object_name, const RingView& ring,
                  const PolicySite& site, const Json::Members& spec) {
  const std::string& name = ring.spec().name;
  Json::Members metadata = {
      {"name", object_name},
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

// A ring's name can have dots, so a suffix on that could give the name of another ring's binding.
std::string BindingName(absl::string_view ring, Binding binding) {
  if (binding == Binding::kMain) return PolicyName(ring);
  return absl::StrCat(PolicyName(ring), binding == Binding::kChildren ? ".children" : ".handover");
}

Json PolicyManifest(const PolicyScope& scope, const PolicySite& site) {
  const RingView& ring = scope.site.ring();
  const bool idle = ring.placed().empty();
  const Json patch = Json::Object({{"expression", idle ? "[JSONPatch{}]" : CelMutation(scope)}});
  Json::Members spec = {
      {"failurePolicy", "Ignore"},
      {"reinvocationPolicy", "Never"},
      {"matchConstraints", MatchConstraints(scope)},
      {"mutations",
       Json::Array({Json::Object({{"patchType", "JSONPatch"}, {"jsonPatch", patch}})})}};
  if (idle) {
    spec.emplace_back("matchConditions", Json::Array({CelVariable("shard-available", "false")}));
  } else {
    spec.emplace_back("variables", MutationVariables(scope));
  }
  return PolicyObject("MutatingAdmissionPolicy", PolicyName(ring.spec().name), ring, site, spec);
}

std::optional<Json> BindingManifest(const PolicyScope& scope, const PolicySite& site,
                                    Binding binding) {
  const RingView& ring = scope.site.ring();
  const std::vector<Json> rules = RulesOf(scope, binding);
  if (rules.empty()) return std::nullopt;
  Selector selector = binding == Binding::kChildren ? Selector() : ring.spec().object_selector;
  if (binding == Binding::kHandover) {
    selector = selector.And({ring.keys().next, Requirement::Operator::kExists});
  }
  const Json match = Json::Object({{"resourceRules", Json::Array(rules)},
                                   {"matchPolicy", "Equivalent"},
                                   {"objectSelector", SelectorManifest(selector)}});
  return PolicyObject("MutatingAdmissionPolicyBinding", BindingName(ring.spec().name, binding),
                      ring, site,
                      {{"policyName", PolicyName(ring.spec().name)}, {"matchResources", match}});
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
