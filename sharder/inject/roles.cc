#include "sharder/inject/roles.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "sharder/inject/options.h"
#include "sharder/protocol/ring.h"
#include "sharder/yaml/edit.h"

namespace sharder {
namespace {

constexpr char kRolesGroup[] = "rbac.authorization.k8s.io";

// `ns` is empty for a ClusterRole.
void AddRole(const ShardAccount& account, const std::string& ns, const Json& rule,
             std::vector<Document>& objects) {
  const std::string kind = ns.empty() ? "ClusterRole" : "Role";
  const std::string name = absl::StrCat("sharder-run:", account.ns, ":", account.name);
  Json::Members metadata = {
      {"name", name}, {"annotations", Json::Object({{kInjectedAnnotation, account.workload}})}};
  if (!ns.empty()) metadata.emplace_back("namespace", ns);
  const auto add = [&](const std::string& of_kind, Json::Members fields) {
    fields.insert(fields.end(), {{"apiVersion", absl::StrCat(kRolesGroup, "/v1")},
                                 {"kind", of_kind},
                                 {"metadata", Json::Object(metadata)}});
    objects.push_back(DocumentOf(Json::Object(fields)));
  };
  const Json subject = Json::Object(
      {{"kind", "ServiceAccount"}, {"name", account.service_account}, {"namespace", account.ns}});
  add(kind, {{"rules", Json::Array({rule})}});
  add(kind + "Binding",
      {{"roleRef", Json::Object({{"apiGroup", kRolesGroup}, {"kind", kind}, {"name", name}})},
       {"subjects", Json::Array({subject})}});
}

}  // namespace

std::vector<Document> RolesFor(const ShardAccount& account) {
  std::vector<Document> objects;
  AddRole(account, account.lease_namespace,
          Json::Object({{"apiGroups", Json::Array({LeaseResource().group})},
                        {"resources", Json::Array({LeaseResource().resource})},
                        {"verbs", Json::Array({"get", "create", "update"})}}),
          objects);
  AddRole(account, "",
          Json::Object({{"apiGroups", Json::Array({RingResource().group})},
                        {"resources", Json::Array({RingResource().resource})},
                        {"resourceNames", Json::Array({account.ring})},
                        {"verbs", Json::Array({"list", "watch"})}}),
          objects);
  return objects;
}

std::string OwnerOfRole(const DocumentNode& object) {
  if (!absl::StartsWith(Member(object, "apiVersion").text, kRolesGroup)) return "";
  return Member(Member(Member(object, "metadata"), "annotations"), kInjectedAnnotation).text;
}

}  // namespace sharder
