#include "sharder/admission/cel.h"

#include <cstdint>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "sharder/placement/key.h"
#include "sharder/placement/rendezvous.h"

namespace sharder {
namespace {

// A list of shards that is longer would take an expression past the API server's limit.
constexpr size_t kMaxInlineList = 20'000;

// A key ends in the parts that only the request knows, with slashes between them. `pattern` has a
// "?" for each. The rest is made hexadecimal here, so a cluster's name needs no quoting.
std::string CelHexKey(std::string pattern, const std::vector<std::string>& parts) {
  if (parts.empty()) return CelString(absl::BytesToHexString(pattern));
  pattern.resize(pattern.size() - (2 * parts.size() - 1));
  const std::vector<absl::string_view> verbs(parts.size(), "%x");
  return absl::Substitute("'$0$1'.format([$2])", absl::BytesToHexString(pattern),
                          absl::StrJoin(verbs, "2f"), absl::StrJoin(parts, ", "));
}

}  // namespace

// JSON's escapes are CEL's too.
std::string CelString(absl::string_view text) { return Json(text).text(); }

std::string CelStrings(const std::vector<std::string>& texts) {
  const auto quote = [](std::string* out, const std::string& text) { *out += CelString(text); };
  return absl::StrCat("[", absl::StrJoin(texts, ", ", quote), "]");
}

Json CelVariable(absl::string_view name, const std::string& expression) {
  return Json::Object({{"name", name}, {"expression", expression}});
}

std::string CelLet(absl::string_view name, absl::string_view value, absl::string_view body) {
  return absl::Substitute("[$1].map($0, $2)[0]", name, value, body);
}

Json OwnersVariable() {
  return CelVariable(
      "owners",
      "has(object.metadata.ownerReferences) ? object.metadata.ownerReferences.map(owner,"
      " has(owner.controller) && owner.controller, {'name': string(owner.name), 'type':"
      " (owner.apiVersion.contains('/') ? owner.apiVersion.split('/')[0] : '') + '/' + owner.kind})"
      " : []");
}

std::string CelTypeOf(const ApiResource& resource) {
  return absl::StrCat(resource.group, "/", resource.kind);
}

bool KeyHasName(PartitionBy partition_by, const ApiResource& resource) {
  return partition_by == PartitionBy::kObject || partition_by == PartitionBy::kRootOwner ||
         (partition_by == PartitionBy::kNamespace && !resource.namespaced);
}

std::string CelMainKey(const Site& site, const ApiResource& resource) {
  const PartitionBy partition_by = site.ring().spec().partition_by;
  std::vector<std::string> parts;
  if (resource.namespaced && partition_by != PartitionBy::kCluster) {
    parts.emplace_back("request.namespace");
  }
  if (KeyHasName(partition_by, resource)) parts.emplace_back("object.metadata.name");
  return CelHexKey(PlacementKey(partition_by, {site.cluster, resource.group, resource.kind,
                                               resource.namespaced ? "?" : "", "?"}),
                   parts);
}

std::string CelChildKey(const Site& site, const ApiResource& resource) {
  const PartitionBy partition_by = site.ring().spec().partition_by;
  if (partition_by == PartitionBy::kCluster) return CelMainKey(site, resource);
  const auto key_in = [&](const std::string& ns) {
    std::string pattern = PlacementKey(partition_by, {site.cluster, "?", "?", "", ""});
    pattern.replace(pattern.size() - 2, 2, "/?");  // The type stands for both group and kind.
    return CelHexKey(pattern, {kCelOwnerType, ns, "variables.owners[0].name"});
  };
  if (!resource.namespaced) return key_in("''");

  std::string namespaced = partition_by == PartitionBy::kNamespace ? CelMainKey(site, resource)
                                                                   : key_in("request.namespace");
  std::vector<std::string> cluster_scoped;
  for (const size_t owner : site.Served()) {
    if (site.IsMain(owner) && !site.api(owner).namespaced) {
      cluster_scoped.push_back(CelTypeOf(site.api(owner)));
    }
  }
  if (cluster_scoped.empty()) return namespaced;
  return absl::Substitute("($0 in $1 ? $2 : $3)", kCelOwnerType, CelStrings(cluster_scoped),
                          key_in("''"), namespaced);
}

// Rendezvous::Hash and ShardFor, step by step.
std::vector<Json> PlacementVariables(const RingView& ring, const std::string& key) {
  constexpr int64_t kPrime = Rendezvous::kPrime;
  std::string digits = absl::StrCat("(", key, ")");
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
    scores.push_back(absl::StrCat("hash * ", entry.multiplier, " % ", kPrime));
    shards.push_back(entry.shard);
  }
  const std::string hash = CelLet("sum", sum, absl::StrCat("sum * sum % ", kPrime));
  const std::string winner =
      CelLet("scores", CelLet("hash", hash, absl::StrCat("[", absl::StrJoin(scores, ", "), "]")),
             "scores.indexOf(scores.max())");
  const std::string list = CelStrings(shards);
  return {
      CelVariable("shards", list),
      CelVariable("hashed", absl::StrCat(list.size() > kMaxInlineList ? "variables.shards" : list,
                                         "[", winner, "]"))};
}

}  // namespace sharder
