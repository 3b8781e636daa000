#include "sharder/admission/mutation.h"

#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "sharder/admission/cel.h"
#include "sharder/protocol/patch.h"

namespace sharder {
namespace {

constexpr size_t kMaxExpressionSize = 100'000;  // The API server's.
constexpr const char* kLeftToWatch = "''";

// Conditions in the order in which they count. One that cannot matter is left out, because the API
// server would evaluate it for each request.
class CelChoice {
 public:
  void When(std::string condition, std::string value) {
    cases_.emplace_back(std::move(condition), std::move(value));
  }
  void WhenIn(absl::string_view what, const std::vector<std::string>& set, std::string value) {
    if (!set.empty()) When(absl::StrCat(what, " in ", CelStrings(set)), std::move(value));
  }
  std::string Otherwise(const std::string& value) {
    while (!cases_.empty() && cases_.back().second == value) cases_.pop_back();
    if (cases_.empty()) return value;
    std::string cel = "(";
    for (const auto& [condition, then] : cases_)
      absl::StrAppend(&cel, condition, " ? ", then, " : ");
    return absl::StrCat(cel, value, ")");
  }

 private:
  std::vector<std::pair<std::string, std::string>> cases_;
};

// `request.resource` is the one that our rule matched. Resources that are alike share a branch.
template <typename CelFor>
std::string CelByResource(const PolicyScope& scope, CelFor cel_for) {
  std::map<std::string, std::vector<std::string>> tests;
  for (const size_t resource : scope.resources) {
    const ApiResource& type = scope.site.api(resource);
    tests[cel_for(resource)].push_back(
        absl::StrCat("request.resource.resource == ", CelString(type.resource),
                     " && request.resource.group == ", CelString(type.group)));
  }
  CelChoice choice;
  for (const auto& [cel, any] : tests) choice.When(absl::StrJoin(any, " || "), cel);
  return choice.Otherwise(tests.rbegin()->first);
}

// The controllers that the objects of a resource follow, as Site::ControllerOf has them.
struct OwnerTypes {
  OwnerTypes(const PolicyScope& scope, size_t resource) {
    const Site& site = scope.site;
    const bool by_root = site.ring().spec().partition_by == PartitionBy::kRootOwner;
    for (size_t index = 0; index < site.resources.size(); ++index) {
      const SiteResource& owner = site.resources[index];
      if (!site.IsMain(index) && !by_root) continue;
      if (!owner.served) {
        unknown_groups.push_back(owner.spec.name.group);
        continue;
      }
      const std::string type = CelTypeOf(owner.api);
      all.push_back(type);
      if (owner.api.namespaced && !site.api(resource).namespaced) continue;  // No valid reference.
      // The sharder must see a member that the ring does not declare, or it would take all objects
      // of that resource for roots.
      if (site.IsMain(resource) && !site.resources[resource].spec.listed_both_ways) continue;
      by_creator.push_back(type);
      if (scope.children_follow_keys && site.IsPlacedByReference(index)) by_key.push_back(type);
    }
  }

  std::vector<std::string> all;
  std::vector<std::string> by_creator;      // Those that are on the shard that creates their child.
  std::vector<std::string> by_key;          // Those of them that are where their keys fall.
  std::vector<std::string> unknown_groups;  // Any kind in these may turn out to be of the ring.
};

// For an object of a main resource that is placed by itself.
std::string CelOwnShard(const Site& site, size_t resource) {
  const std::string pin = CelString(site.ring().keys().pin);
  CelChoice choice;
  choice.When(absl::Substitute("has(object.metadata.labels) && $0 in object.metadata.labels"
                               " && object.metadata.labels[$0] in variables.shards",
                               pin),
              absl::StrCat("string(object.metadata.labels[", pin, "])"));
  // Not a matchCondition, for which the API server would convert the whole object a second time.
  if (KeyHasName(site.ring().spec().partition_by, site.api(resource))) {
    choice.When("!has(object.metadata.name)", kLeftToWatch);
  }
  return choice.Otherwise("variables.hashed");
}

// A child with the label of the wrong live shard is on no watch. So where in doubt, it gets none.
std::string CelShard(const PolicyScope& scope, size_t resource) {
  const Site& site = scope.site;
  if (!site.FollowsOwner(resource)) return CelOwnShard(site, resource);
  const bool main = site.IsMain(resource);
  const OwnerTypes owners(scope, resource);

  CelChoice by_key;
  by_key.WhenIn(kCelOwnerType, owners.by_key, "variables.hashed");
  CelChoice choice;
  choice.When(kCelHasNoOwner, main ? CelOwnShard(site, resource) : kLeftToWatch);
  choice.WhenIn(kCelOwnerType, owners.by_creator,
                absl::StrCat("(size(variables.creators) > 0 ? variables.creators[0] : ",
                             by_key.Otherwise(kLeftToWatch), ")"));
  if (owners.all != owners.by_creator) choice.WhenIn(kCelOwnerType, owners.all, kLeftToWatch);
  choice.WhenIn(absl::StrCat(kCelOwnerType, ".split('/')[0]"), owners.unknown_groups, kLeftToWatch);
  return choice.Otherwise(main ? CelOwnShard(site, resource) : "variables.hashed");
}

// The key for wherever CelShard asks for the hash.
std::string CelKey(const PolicyScope& scope, size_t resource) {
  const Site& site = scope.site;
  const ApiResource& type = site.api(resource);
  if (!site.IsMain(resource)) return CelChildKey(site, type);
  CelChoice choice;
  if (site.FollowsOwner(resource)) {
    choice.WhenIn(absl::StrCat("!(", kCelHasNoOwner, ") && ", kCelOwnerType),
                  OwnerTypes(scope, resource).by_key, CelChildKey(site, type));
  }
  return choice.Otherwise(CelMainKey(site, type));
}

// An acknowledgement removes the shard label and the drain label, and leaves the rest. Of the
// sharder's own writes none does that, and under a mark the next shard is from an earlier drain.
std::string CelHandover(const LabelKeys& keys) {
  return absl::Substitute(
      "has(oldObject.metadata.labels) && has(object.metadata.labels)"
      " && $0 in oldObject.metadata.labels && !($0 in object.metadata.labels)"
      " && oldObject.metadata.labels[?$1].orValue('') == 'true' && !($1 in object.metadata.labels)"
      " && $2 in object.metadata.labels ? [JSONPatch{op: 'move', from: $3, path: $4}] : []",
      CelString(keys.shard), CelString(keys.drain), CelString(keys.next),
      CelString(LabelPointer(keys.next)), CelString(LabelPointer(keys.shard)));
}

}  // namespace

std::string CelMutation(const PolicyScope& scope) {
  const RingView& ring = scope.site.ring();
  std::string stamp = CelLet(
      "shard", CelByResource(scope, [&](size_t each) { return CelShard(scope, each); }),
      absl::Substitute("shard == '' ? [] : has(object.metadata.labels)"
                       " ? [JSONPatch{op: 'add', path: $1, value: shard}]"
                       " : [JSONPatch{op: 'add', path: '/metadata/labels', value: {$0: shard}}]",
                       CelString(ring.keys().shard), CelString(LabelPointer(ring.keys().shard))));
  if (!ring.spec().hands_over_directly()) return stamp;
  return absl::StrCat("oldObject != null ? (", CelHandover(ring.keys()), ") : ", stamp);
}

Json MutationVariables(const PolicyScope& scope) {
  std::vector<Json> variables;
  // The main resources come first, and follow an owner only if all others do.
  if (scope.site.FollowsOwner(scope.resources.back())) {
    variables = {OwnersVariable(), CelVariable("creators", CelCreators(scope.site))};
  }
  const std::string key = CelByResource(scope, [&](size_t each) { return CelKey(scope, each); });
  for (Json& variable : PlacementVariables(scope.site.ring(), key)) {
    variables.push_back(std::move(variable));
  }
  return Json::Array(variables);
}

// A Pod's name is unique only in its namespace, which we take to be that of its Lease. No shard
// runs in a workload cluster, whatever the Pods there are called.
std::string CelCreators(const Site& site) {
  constexpr const char* kNone = "[]";
  std::map<std::string, std::vector<std::string>> by_namespace;
  for (const std::string& shard : site.ring().available()) {
    by_namespace[site.ring().Find(shard)->lease_namespace].push_back(shard);
  }
  if (!site.cluster.empty() || by_namespace.empty()) return kNone;
  std::vector<std::string> tests;
  tests.reserve(by_namespace.size());
  for (const auto& [ns, shards] : by_namespace) {
    tests.push_back(absl::StrCat("pod in ", CelStrings(shards),
                                 " && request.userInfo.username.startsWith(",
                                 CelString(absl::StrCat("system:serviceaccount:", ns, ":")), ")"));
  }
  const std::string cel = absl::StrCat(
      "request.userInfo.?extra[?'authentication.kubernetes.io/pod-name'].orValue([]).filter(pod, ",
      absl::StrJoin(tests, " || "), ")");
  return cel.size() < kMaxExpressionSize ? cel : kNone;
}

}  // namespace sharder
