#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "sharder/ctl/grants.h"
#include "sharder/ctl/ring_file.h"
#include "test/catch.h"

namespace sharder {
namespace {

std::string RingWith(const std::string& spec, const std::string& name = "web") {
  return absl::StrCat("---\napiVersion: sharding.timebertt.dev/v1alpha1\nkind: ControllerRing\n",
                      "metadata: {name: ", name, "}\nspec:\n", spec, "\n");
}

// "namespace:resource,resource", for each role. A "?" marks a guess at the scope.
std::string RolesFor(const std::string& text, bool cluster_wide = false) {
  const RingFile file = RingFile::Parse(text, DefaultNamespaceSelector("own")).value();
  std::vector<std::string> roles;
  for (const RingSpec& ring : file.rings) {
    for (const Grant& grant :
         GrantsFor(ring.name, {}, PermissionsFor(ring, file.scopes), cluster_wide)) {
      roles.push_back(grant.ns + ":" +
                      absl::StrJoin(grant.rules, ",", [](std::string* out, const auto& rule) {
                        absl::StrAppend(out, rule.resource(), rule.scope_assumed() ? "?" : "");
                      }));
    }
  }
  return absl::StrJoin(roles, " ");
}

constexpr char kInTwoNamespaces[] = R"(
  namespaceSelector:
    matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: [b, a]}])";

TEST_CASE("a ring that names its namespaces gets Roles for all that is namespaced") {
  const std::string secrets = "  resources: [{resource: secrets}]";
  CHECK(RolesFor(RingWith(secrets)) == ":secrets");
  CHECK(RolesFor(RingWith(secrets + kInTwoNamespaces)) == "a:secrets b:secrets");
  CHECK(RolesFor(RingWith(secrets + kInTwoNamespaces), /*cluster_wide=*/true) == ":secrets");
  CHECK(RolesFor(RingWith(secrets + kInTwoNamespaces + "\n    matchLabels: {team: x}")) ==
        ":namespaces a:secrets b:secrets");
  CHECK(RolesFor(RingWith("  resources: []")) == ":");
}

TEST_CASE("a custom resource's scope comes from a CRD in the same file") {
  const std::string ring = RingWith(
      absl::StrCat("  resources: [{group: example.com, resource: sites}]", kInTwoNamespaces));
  const std::string crd = R"(---
kind: CustomResourceDefinition
spec: {group: example.com, names: {plural: sites}, scope: )";
  CHECK(RolesFor(ring) == "a:sites? b:sites?");
  CHECK(RolesFor(ring + crd + "Namespaced}") == "a:sites b:sites");
  CHECK(RolesFor(ring + crd + "Cluster}") == ":sites");
}

TEST_CASE("rings are found among other manifests, and in a List") {
  CHECK(RolesFor("kind: Namespace\n" + RingWith("  resources: [{resource: pods}]") + R"(---
{"kind": "List", "items": [{"apiVersion": "sharding.timebertt.dev/v1alpha1",
  "kind": "ControllerRing", "metadata": {"name": "b"},
  "spec": {"resources": [{"resource": "nodes"}]}}]})") == ":pods :nodes");
}

TEST_CASE("a slip in a ring's file is named, and grants nothing") {
  const auto [text, complaint] = GENERATE(table<std::string, std::string>({
      {"kind: Namespace\n" + RingWith("  namespaceSelecter: {}"), "line 7"},
      {RingWith("  namespaceSelecter: {}"), "namespaceSelector"},
      {RingWith("  resources: [{resource: a, controledResources: []}]"), "controlledResources"},
      {RingWith("  resources: secrets"), "spec.resources"},
      {RingWith("  resources: [{resource: Secrets}]"), "lower case"},
      {RingWith("  resources: [{group: apps/v1, resource: a}]"), "without a version"},
      {RingWith("  paused: true") + RingWith("  paused: true"), "is there twice"},
      {"apiVersion: v1\nkind: ControllerRing", "sharding.timebertt.dev/v1alpha1"},
      {RingWith("  paused: true", "Café"), "metadata.name: must be"},
      {"kind: Namespace", "no ControllerRing"},
  }));
  CHECK_THAT(std::string(RingFile::Parse(text, Selector()).status().message()),
             Catch::Contains(complaint));
}

}  // namespace
}  // namespace sharder
