// sharderctl rbac.
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "sharder/api/names.h"
#include "sharder/base/text.h"
#include "sharder/ctl/commands.h"
#include "sharder/ctl/session.h"

namespace sharder {
namespace {

constexpr char kRbacGroup[] = "rbac.authorization.k8s.io";

struct Grant {
  std::string name;
  std::string account_namespace;
  std::string account;
  const api::GetPermissionsResponse& permissions;
};

Json GrantAsJson(const Grant& grant) {
  std::vector<Json> rules;
  for (const api::GetPermissionsResponse::Rule& rule : grant.permissions.rules()) {
    rules.push_back(Json::Object(
        {{"apiGroups", Json::Array({rule.group()})},
         {"resources", Json::Array({rule.resource()})},
         {"verbs", Json::Array(std::vector<Json>(rule.verbs().begin(), rule.verbs().end()))}}));
  }
  const std::string version = absl::StrCat(kRbacGroup, "/v1");
  const Json metadata = Json::Object({{"name", grant.name}});
  const Json role = Json::Object({{"apiVersion", version},
                                  {"kind", "ClusterRole"},
                                  {"metadata", metadata},
                                  {"rules", Json::Array(rules)}});
  const Json subject = Json::Object({{"kind", "ServiceAccount"},
                                     {"name", grant.account},
                                     {"namespace", grant.account_namespace}});
  const Json binding = Json::Object(
      {{"apiVersion", version},
       {"kind", "ClusterRoleBinding"},
       {"metadata", metadata},
       {"roleRef",
        Json::Object({{"apiGroup", kRbacGroup}, {"kind", "ClusterRole"}, {"name", grant.name}})},
       {"subjects", Json::Array({subject})}});
  return Json::Object(
      {{"apiVersion", "v1"}, {"kind", "List"}, {"items", Json::Array({role, binding})}});
}

// Users' text is written as JSON strings, which YAML reads as strings whatever they hold.
void PrintGrant(const Grant& grant, std::ostream& out) {
  const std::string name = Json(grant.name).text();
  const auto print_head = [&](const char* kind) {
    out << "apiVersion: " << kRbacGroup << "/v1\nkind: " << kind << "\nmetadata:\n  name: " << name
        << "\n";
  };
  for (const std::string& note : grant.permissions.notes()) out << "# " << Printable(note) << "\n";
  print_head("ClusterRole");
  out << (grant.permissions.rules().empty() ? "rules: []\n" : "rules:\n");
  for (const api::GetPermissionsResponse::Rule& rule : grant.permissions.rules()) {
    out << "- apiGroups: [" << Json(rule.group()).text() << "]\n"
        << "  resources: [" << Json(rule.resource()).text() << "]\n"
        << "  verbs: [" << Printable(absl::StrJoin(rule.verbs(), ", ")) << "]\n";
  }
  out << "---\n";
  print_head("ClusterRoleBinding");
  out << "roleRef:\n  apiGroup: " << kRbacGroup << "\n  kind: ClusterRole\n  name: " << name << "\n"
      << "subjects:\n- kind: ServiceAccount\n  name: " << Json(grant.account).text() << "\n"
      << "  namespace: " << Json(grant.account_namespace).text() << "\n";
}

}  // namespace

Outcome RunRbac(Session& session) {
  const Invocation& invocation = session.invocation();
  std::string account = invocation.service_account.empty() ? "sharder" : invocation.service_account;
  std::optional<std::string> ns;
  if (const size_t slash = account.find('/'); slash != std::string::npos) {
    ns = account.substr(0, slash);
    account.erase(0, slash + 1);
  }
  if (!IsDnsSubdomain(account) || (ns && !IsDnsLabel(*ns))) {
    return absl::InvalidArgumentError(absl::StrCat(
        "--service-account must be [NAMESPACE/]NAME, not ", Quoted(invocation.service_account)));
  }

  api::GetPermissionsRequest request;
  request.set_ring(invocation.arg(0));
  const auto permissions = session.Ask(&AdminStub::GetPermissions, request);
  if (!permissions.ok()) return permissions.status();
  const Grant grant{absl::StrCat("sharding:controllerring:", request.ring()),
                    ns.value_or(permissions->namespace_()), account, *permissions};
  if (invocation.json) {
    session.out() << GrantAsJson(grant).text() << "\n";
  } else {
    PrintGrant(grant, session.out());
  }
  return ExitCode::kOk;
}

}  // namespace sharder
