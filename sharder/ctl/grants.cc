#include "sharder/ctl/grants.h"

#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "sharder/base/text.h"

namespace sharder {
namespace {

using Rule = api::GetPermissionsResponse::Rule;

constexpr char kRbacGroup[] = "rbac.authorization.k8s.io";

std::string RoleKind(const Grant& grant) { return grant.ns.empty() ? "ClusterRole" : "Role"; }

void AddAsJson(const Grant& grant, std::vector<Json>& items) {
  std::vector<Json> rules;
  rules.reserve(grant.rules.size());
  for (const Rule& rule : grant.rules) {
    rules.push_back(Json::Object(
        {{"apiGroups", Json::Array({rule.group()})},
         {"resources", Json::Array({rule.resource()})},
         {"verbs", Json::Array(std::vector<Json>(rule.verbs().begin(), rule.verbs().end()))}}));
  }
  const std::string version = absl::StrCat(kRbacGroup, "/v1");
  Json::Members metadata = {{"name", grant.name}};
  if (!grant.ns.empty()) metadata.emplace_back("namespace", grant.ns);
  items.push_back(Json::Object({{"apiVersion", version},
                                {"kind", RoleKind(grant)},
                                {"metadata", Json::Object(metadata)},
                                {"rules", Json::Array(rules)}}));
  const Json subject = Json::Object(
      {{"kind", "ServiceAccount"}, {"name", grant.account.name}, {"namespace", grant.account.ns}});
  items.push_back(Json::Object(
      {{"apiVersion", version},
       {"kind", RoleKind(grant) + "Binding"},
       {"metadata", Json::Object(metadata)},
       {"roleRef",
        Json::Object({{"apiGroup", kRbacGroup}, {"kind", RoleKind(grant)}, {"name", grant.name}})},
       {"subjects", Json::Array({subject})}}));
}

// Users' text is written as JSON strings, which YAML reads as strings whatever they hold.
void PrintGrant(const Grant& grant, std::ostream& out) {
  const std::string name = Json(grant.name).text();
  const auto print_head = [&](const std::string& kind) {
    out << "apiVersion: " << kRbacGroup << "/v1\nkind: " << kind << "\nmetadata:\n  name: " << name
        << "\n";
    if (!grant.ns.empty()) out << "  namespace: " << Json(grant.ns).text() << "\n";
  };
  print_head(RoleKind(grant));
  out << (grant.rules.empty() ? "rules: []\n" : "rules:\n");
  for (const Rule& rule : grant.rules) {
    out << "- apiGroups: [" << Json(rule.group()).text() << "]\n"
        << "  resources: [" << Json(rule.resource()).text() << "]\n"
        << "  verbs: [" << Printable(absl::StrJoin(rule.verbs(), ", ")) << "]\n";
  }
  out << "---\n";
  print_head(RoleKind(grant) + "Binding");
  out << "roleRef:\n  apiGroup: " << kRbacGroup << "\n  kind: " << RoleKind(grant)
      << "\n  name: " << name << "\n"
      << "subjects:\n- kind: ServiceAccount\n  name: " << Json(grant.account.name).text() << "\n"
      << "  namespace: " << Json(grant.account.ns).text() << "\n";
}

}  // namespace

std::vector<Grant> GrantsFor(const std::string& ring, const Account& account,
                             const api::GetPermissionsResponse& permissions, bool cluster_wide) {
  std::map<std::string, std::vector<Rule>> by_namespace;
  for (const Rule& rule : permissions.rules()) {
    if (cluster_wide || rule.namespaces().empty()) {
      by_namespace[""].push_back(rule);
      continue;
    }
    for (const std::string& ns : rule.namespaces()) by_namespace[ns].push_back(rule);
  }
  if (by_namespace.empty()) by_namespace.try_emplace("");

  std::vector<Grant> grants;
  grants.reserve(by_namespace.size());
  for (auto& [ns, rules] : by_namespace) {
    grants.push_back({"sharding:controllerring:" + ring, ns, account, std::move(rules)});
  }
  return grants;
}

Json GrantsAsJson(const std::vector<Grant>& grants) {
  std::vector<Json> items;
  for (const Grant& grant : grants) AddAsJson(grant, items);
  return Json::Object({{"apiVersion", "v1"}, {"kind", "List"}, {"items", Json::Array(items)}});
}

void PrintGrants(const std::vector<Grant>& grants, std::ostream& out) {
  for (const Grant& grant : grants) {
    if (&grant != &grants.front()) out << "---\n";
    PrintGrant(grant, out);
  }
}

}  // namespace sharder
