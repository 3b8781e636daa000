#include "sharder/admission/cel.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"
#include "sharder/placement/key.h"
#include "sharder/placement/rendezvous.h"

namespace sharder {
namespace {

// JSON's escapes are CEL's too.
std::string CelString(absl::string_view text) { return Json(text).text(); }

bool KeyHasName(PartitionBy partition_by, const ApiResource& resource) {
  return partition_by == PartitionBy::kObject || partition_by == PartitionBy::kRootOwner ||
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

}  // namespace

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

}  // namespace sharder
