// sharderctl rbac.
#include <map>
#include <set>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "sharder/admin/answers.h"
#include "sharder/api/names.h"
#include "sharder/base/text.h"
#include "sharder/ctl/commands.h"
#include "sharder/ctl/grants.h"
#include "sharder/ctl/ring_file.h"
#include "sharder/ctl/session.h"
#include "sharder/inject/manifests.h"

namespace sharder {
namespace {

using PermissionsByRing = std::map<std::string, api::GetPermissionsResponse>;

// What --service-account leaves out is empty.
absl::StatusOr<Account> ParseAccount(const std::string& text) {
  const size_t slash = text.find('/');
  if (slash == std::string::npos && (text.empty() || IsDnsSubdomain(text)))
    return Account{"", text};
  const Account account{text.substr(0, slash), text.substr(slash + 1)};
  if (IsDnsLabel(account.ns) && IsDnsSubdomain(account.name)) return account;
  return absl::InvalidArgumentError(
      absl::StrCat("--service-account must be [NAMESPACE/]NAME, not ", Quoted(text)));
}

absl::StatusOr<PermissionsByRing> PermissionsInFile(const Invocation& invocation) {
  const absl::StatusOr<Installation> installation = Installation::Assumed(invocation);
  if (!installation.ok()) return installation.status();
  const bool piped = invocation.file == "-";
  const std::string source = piped ? "standard input" : invocation.file;
  const auto bytes = ReadLocalFile(piped ? "/dev/stdin" : invocation.file, kMaxManifestBytes);
  const absl::StatusOr<RingFile> file =
      bytes.ok() ? RingFile::Parse(*bytes, installation->options().default_namespace_selector)
                 : bytes.status();
  if (!file.ok()) return absl::InvalidArgumentError(Within(source, file.status()).message());

  PermissionsByRing found;
  std::vector<std::string> names;
  for (const RingSpec& ring : file->rings) {
    names.push_back(ring.name);
    if (!invocation.args.empty() && invocation.arg(0) != ring.name) continue;
    found[ring.name] = PermissionsFor(ring, file->scopes);
    found[ring.name].set_namespace_(installation->ns());
  }
  if (!found.empty()) return found;
  return absl::NotFoundError(absl::StrCat(source, " has no ring ", Quoted(invocation.arg(0)),
                                          "; it has: ", FirstFew(names)));
}

absl::StatusOr<PermissionsByRing> PermissionsInCluster(Session& session) {
  api::GetPermissionsRequest request;
  request.set_ring(session.invocation().arg(0));
  if (request.ring().empty()) {
    return absl::InvalidArgumentError("RING is missing; usage: sharderctl rbac RING, or -f FILE");
  }
  auto permissions =
      session.Ask(&AdminStub::GetPermissions, GetPermissions, request, Question::Needs::kRing);
  if (!permissions.ok()) return permissions.status();
  return PermissionsByRing{{request.ring(), *std::move(permissions)}};
}

// Neither a file nor an earlier release's answer names it.
std::string AccountOf(const api::GetPermissionsResponse& permissions) {
  const std::string& name = permissions.service_account();
  return name.empty() ? SharderOptions().own_account : name;
}

// Applies --cluster-scoped, and says what is still a guess.
absl::Status SettleScopes(Session& session, PermissionsByRing& rings) {
  const Invocation& invocation = session.invocation();
  std::set<std::string> all;
  std::set<std::string> assumed;
  for (auto& [ring, permissions] : rings) {
    for (api::GetPermissionsResponse::Rule& rule : *permissions.mutable_rules()) {
      const std::string name = GroupResource{rule.group(), rule.resource()}.ToString();
      all.insert(name);
      if (absl::c_linear_search(invocation.cluster_scoped, name)) {
        rule.clear_namespaces();
      } else if (rule.scope_assumed() && !invocation.cluster_wide) {
        assumed.insert(name);
      }
    }
  }
  for (const std::string& name : invocation.cluster_scoped) {
    if (all.contains(name)) continue;
    return absl::InvalidArgumentError(absl::StrCat("--cluster-scoped must be one of ",
                                                   FirstFew({all.begin(), all.end()}), ", not ",
                                                   Quoted(name)));
  }
  for (const std::string& name : assumed) {
    session.Note(absl::StrCat("Assuming that ", name, " is namespaced, as its CRD was not found; ",
                              "if it is not, add --cluster-scoped=", name, "."));
  }
  return absl::OkStatus();
}

}  // namespace

Outcome RunRbac(Session& session) {
  const Invocation& invocation = session.invocation();
  const absl::StatusOr<Account> given = ParseAccount(invocation.service_account);
  if (!given.ok()) return given.status();
  absl::StatusOr<PermissionsByRing> rings =
      invocation.file.empty() ? PermissionsInCluster(session) : PermissionsInFile(invocation);
  if (!rings.ok()) return rings.status();
  // Any tenant can make a Deployment that looks like the sharder's.
  if (const std::optional<Installation>& found = session.router().installation();
      found && found->searched && given->ns.empty()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "a Deployment in namespace ", Quoted(found->ns()),
        " has the sharder's labels; if it is yours, add --sharder-namespace=", found->ns()));
  }
  if (absl::Status settled = SettleScopes(session, *rings); !settled.ok()) return settled;

  std::vector<Grant> grants;
  std::set<std::string> notes;
  for (const auto& [ring, permissions] : *rings) {
    const Account account{given->ns.empty() ? permissions.namespace_() : given->ns,
                          given->name.empty() ? AccountOf(permissions) : given->name};
    for (Grant& grant : GrantsFor(ring, account, permissions, invocation.cluster_wide)) {
      grants.push_back(std::move(grant));
    }
    notes.insert(permissions.notes().begin(), permissions.notes().end());
  }
  if (invocation.json) {
    session.out() << GrantsAsJson(grants).text() << "\n";
    return ExitCode::kOk;
  }
  for (const std::string& note : notes) session.out() << "# " << Printable(note) << "\n";
  PrintGrants(grants, session.out());
  return ExitCode::kOk;
}

}  // namespace sharder
