#include "sharder/admission/policy.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"
#include "sharder/placement/key.h"
#include "sharder/placement/rendezvous.h"
#include "sharder/protocol/labels.h"

namespace sharder {
namespace {

constexpr absl::string_view kRingUidAnnotation = "alpha.sharding.timebertt.dev/controllerring-uid";

// JSON's escapes are CEL's too.
std::string CelString(absl::string_view text) { return Json(text).text(); }

bool KeyHasName(PartitionBy partition_by, const ApiResource& resource) {
  return partition_by == PartitionBy::kObject ||
         (partition_by == PartitionBy::kNamespace && !resource.namespaced);
}

// CEL for the key of an object of `resource`, in hexadecimal. The constant part is written that way
// here, so a cluster's name needs no quoting, whatever its bytes.
std::string CelHexKey(PartitionBy partition_by, absl::string_view cluster,
                      const ApiResource& resource) {
  std::vector<absl::string_view> arguments;
  if (resource.namespaced && partition_by != PartitionBy::kCluster) {
    arguments.emplace_back("request.namespace");
  }
  if (KeyHasName(partition_by, resource)) arguments.emplace_back("object.metadata.name");

  // A key ends in the parts that only the request knows, with a slash between them.
  std::string constant = PlacementKey(
      partition_by, {cluster, resource.group, resource.kind, resource.namespaced ? "?" : "", "?"});
  if (arguments.empty()) return CelString(absl::BytesToHexString(constant));
  const bool both = arguments.size() == 2;
  constant.resize(constant.size() - absl::string_view(both ? "?/?" : "?").size());
  return absl::Substitute("'$0$1'.format([$2])", absl::BytesToHexString(constant),
                          both ? "%x2f%x" : "%x", absl::StrJoin(arguments, ", "));
}

// Chooses among the main resources. `request.resource` is the one that our rule matched.
template <typename CelFor>
std::string CelByResource(const std::vector<ApiResource>& main, CelFor cel_for) {
  std::string cel;
  for (size_t i = 0; i + 1 < main.size(); ++i) {
    absl::StrAppend(&cel, "request.resource.resource == ", CelString(main[i].resource),
                    " && request.resource.group == ", CelString(main[i].group), " ? ",
                    cel_for(main[i]), " : ");
  }
  return absl::StrCat("(", cel, cel_for(main.back()), ")");
}

Json CelVariable(absl::string_view name, const std::string& expression) {
  return Json::Object({{"name", name}, {"expression", expression}});
}

// Rendezvous::Hash and ShardFor, step by step. The API server evaluates each variable at most once.
Json PlacementVariables(const RingView& ring, const std::vector<ApiResource>& main,
                        absl::string_view cluster) {
  constexpr int64_t kPrime = Rendezvous::kPrime;
  std::string digits = CelByResource(main, [&](const ApiResource& resource) {
    return CelHexKey(ring.spec().partition_by, cluster, resource);
  });
  for (int value = 10; value < 16; ++value) {
    absl::StrAppend(&digits, ".replace('", absl::Hex(value), "', '", value, "')");
  }
  const std::string sum = absl::Substitute(
      "$0.findAll('.{1,$1}').transformList(i, n, int(n) % $2 * (($3 + i * $4) % $2) % $2)"
      ".sum() % $2",
      digits, Rendezvous::kDigitsPerChunk, kPrime, Rendezvous::kFirstCoefficient,
      Rendezvous::kCoefficientStep);

  const Rendezvous rendezvous(ring.placed());
  std::vector<std::string> scores;
  std::vector<std::string> shards;
  for (const Rendezvous::Entry& entry : rendezvous.entries()) {
    scores.push_back(absl::StrCat("variables.hash * ", entry.multiplier, " % ", kPrime));
    shards.push_back(CelString(entry.shard));
  }
  return Json::Array({
      CelVariable("sum", sum),
      CelVariable("hash", absl::StrCat("variables.sum * variables.sum % ", kPrime)),
      CelVariable("scores", absl::StrCat("[", absl::StrJoin(scores, ", "), "]")),
      CelVariable("shards", absl::StrCat("[", absl::StrJoin(shards, ", "), "]")),
      CelVariable("shard", "variables.shards[variables.scores.indexOf(variables.scores.max())]"),
  });
}

// The name is checked here and not in a matchCondition, for which the API server would convert the
// whole object a second time.
std::string CelStamp(const RingView& ring, const std::vector<ApiResource>& main) {
  const std::string& label = ring.keys().shard;
  const std::string path =
      absl::StrCat("/metadata/labels/", absl::StrReplaceAll(label, {{"~", "~0"}, {"/", "~1"}}));
  std::string stamp = absl::Substitute(
      "!has(object.metadata.labels)"
      " ? [JSONPatch{op: 'add', path: '/metadata/labels', value: {$0: variables.shard}}]"
      " : [JSONPatch{op: 'add', path: $1, value:"
      " $2 in object.metadata.labels && object.metadata.labels[$2] in variables.shards"
      " ? object.metadata.labels[$2] : variables.shard}]",
      CelString(label), CelString(path), CelString(ring.keys().pin));
  const bool needs_name = std::any_of(main.begin(), main.end(), [&](const ApiResource& resource) {
    return KeyHasName(ring.spec().partition_by, resource);
  });
  return needs_name ? absl::StrCat("!has(object.metadata.name) ? [] : ", stamp) : stamp;
}

absl::string_view SelectorOperatorName(Requirement::Operator op) {
  switch (op) {
    case Requirement::Operator::kIn:
      return "In";
    case Requirement::Operator::kNotIn:
      return "NotIn";
    case Requirement::Operator::kExists:
      return "Exists";
    case Requirement::Operator::kDoesNotExist:
      return "DoesNotExist";
  }
  return "";
}

Json SelectorManifest(const Selector& selector) {
  std::vector<Json> expressions;
  for (const Requirement& requirement : selector.requirements) {
    Json::Members members = {{"key", requirement.key},
                             {"operator", SelectorOperatorName(requirement.op)}};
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
