#include "sharder/inject/manifests.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "sharder/base/encoding.h"
#include "sharder/base/text.h"
#include "sharder/inject/pod_template.h"
#include "sharder/inject/roles.h"
#include "sharder/yaml/edit.h"

namespace sharder {
namespace {

// One YAML document.
struct Manifest {
  std::string text;
  Document root;  // Null if it cannot concern us.
  bool changed = false;
  std::vector<Document> added;  // Go before it, so that they exist when its Pods start.
};

struct Workload {
  std::string kind() const { return Member(*object, "kind").text; }
  std::string name() const { return Member(Member(*object, "metadata"), "name").text; }
  std::string ns() const { return Member(Member(*object, "metadata"), "namespace").text; }
  std::string Describe() const { return absl::StrCat(kind(), " ", Quoted(name())); }
  const DocumentNode& pod_template() const { return Member(Member(*object, "spec"), "template"); }
  DocumentNode& EditTemplate() const {
    manifest->changed = true;
    return EditMap(EditMap(*object, "spec"), "template");
  }
  bool is_running() const {
    return !Member(Member(*object, "metadata"), "resourceVersion").text.empty();
  }
  // A manifest that names no namespace stands for the workload in any.
  bool Owns(const DocumentNode& role) const {
    const std::vector<std::string> owner = absl::StrSplit(OwnerOfRole(role), '/');
    return owner.size() == 3 && owner[0] == kind() && owner[2] == name() &&
           (ns().empty() || owner[1] == ns());
  }

  Manifest* manifest;
  DocumentNode* object;
};

bool IsList(const DocumentNode& object) {
  return absl::EndsWith(Member(object, "kind").text, "List") &&
         !Member(object, "items").elements.empty();
}

absl::StatusOr<std::vector<Manifest>> ReadManifests(absl::string_view bytes) {
  const absl::StatusOr<std::string> text = DecodeText(bytes);
  if (!text.ok()) return text.status();
  std::vector<Manifest> manifests;
  for (const absl::string_view piece : SplitDocuments(*text)) {
    Manifest& manifest = manifests.emplace_back(Manifest{.text = std::string(piece)});
    const auto mentions = [&](const char* word) { return absl::StrContains(piece, word); };
    if (!mentions("Deployment") && !mentions("StatefulSet")) continue;
    const absl::StatusOr<Document> root = ParseDocument(piece);
    if (!root.ok()) {
      // Once more, for the number of the line in the whole file.
      const std::string lines_before(std::count(text->data(), piece.data(), '\n'), '\n');
      return ParseDocument(absl::StrCat(lines_before, piece)).status();
    }
    manifest.root = *root;
  }
  return manifests;
}

absl::StatusOr<std::vector<Workload>> FindWorkloads(std::vector<Manifest>& manifests,
                                                    const std::string& name) {
  std::vector<Workload> found;
  std::vector<std::string> others;
  for (Manifest& manifest : manifests) {
    if (manifest.root == nullptr) continue;
    const auto consider = [&](Document& object) {
      const Workload workload{&manifest, &Edit(object)};
      if (Member(*object, "apiVersion").text != "apps/v1" ||
          (workload.kind() != "Deployment" && workload.kind() != "StatefulSet"))
        return;
      if (name.empty() || workload.name() == name) found.push_back(workload);
      others.push_back(Quoted(workload.name()));
    };
    if (!IsList(*manifest.root)) {
      consider(manifest.root);
      continue;
    }
    for (Document& item : EditList(Edit(manifest.root), "items")) consider(item);
  }
  if (!found.empty() || name.empty()) return found;
  return absl::InvalidArgumentError(
      absl::StrCat("there is no Deployment or StatefulSet ", Quoted(name), "; ",
                   others.empty() ? "is this the right file?"
                                  : "give --workload one of " + absl::StrJoin(others, ", ")));
}

// Returns the owner that they name, if there were any.
std::string RemoveRoles(std::vector<Manifest>& manifests, const Workload& workload) {
  std::string owner;
  const auto is_its = [&](const Document& object) {
    if (!workload.Owns(*object)) return false;
    owner = OwnerOfRole(*object);
    return true;
  };
  for (Manifest& manifest : manifests) {
    if (manifest.root == nullptr) continue;
    if (IsList(*manifest.root)) {
      manifest.changed |= std::erase_if(EditList(Edit(manifest.root), "items"), is_its) > 0;
    } else if (is_its(manifest.root)) {
      manifest = Manifest();
    }
  }
  return owner;
}

// Its separator, and comments such as Helm's "# Source:".
std::string PreambleOf(absl::string_view text) {
  std::string preamble;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    const absl::string_view content = absl::StripAsciiWhitespace(absl::StripPrefix(line, "---"));
    if (!content.empty() && content[0] != '#') break;
    absl::StrAppend(&preamble, line, "\n");
  }
  return preamble;
}

std::string WriteManifests(const std::vector<Manifest>& manifests) {
  std::string text;
  const auto append = [&](absl::string_view document) {
    if (!text.empty() && !document.empty() && !absl::StartsWith(document, "---")) text += "---\n";
    absl::StrAppend(&text, document);
  };
  for (const Manifest& manifest : manifests) {
    for (const Document& object : manifest.added) append("---\n" + ToYaml(*object));
    append(manifest.changed ? PreambleOf(manifest.text) + ToYaml(*manifest.root) : manifest.text);
  }
  return text;
}

// What its containers run, with or without the wrapper.
std::string ProgramOf(const Workload& workload, const std::string& container) {
  DocumentNode original = workload.pod_template();
  if (IsInjected(original)) Uninject(original).IgnoreError();  // Inject reports it.
  std::string program;
  for (const Document& one : Member(Member(original, "spec"), "containers").elements) {
    if (!container.empty() && Member(*one, "name").text != container) continue;
    for (const char* field : {"image", "command", "args"}) program += ToYaml(Member(*one, field));
  }
  return program;
}

// A chart often has a webhook beside its controller, and as a shard that would swallow objects.
absl::Status CheckOneController(const std::vector<Workload>& workloads,
                                const std::string& container) {
  std::set<std::string> programs;
  std::vector<std::string> names;
  for (const Workload& workload : workloads) {
    programs.insert(ProgramOf(workload, container));
    names.push_back(Quoted(workload.name()));
  }
  if (programs.size() == 1) return absl::OkStatus();
  if (programs.empty())
    return absl::InvalidArgumentError(
        "there is no Deployment or StatefulSet of apps/v1; is this the right file?");
  return absl::InvalidArgumentError(
      "the workloads run different programs; give --workload one of " + absl::StrJoin(names, ", "));
}

absl::StatusOr<ShardAccount> AccountOf(const Workload& workload, const InjectOptions& options,
                                       const std::string& earlier_owner) {
  ShardAccount account{.name = workload.name(),
                       .ns = workload.ns().empty() ? options.ns : workload.ns(),
                       .ring = options.ring};
  if (account.ns.empty() && !earlier_owner.empty())
    account.ns = std::vector<std::string>(absl::StrSplit(earlier_owner, '/'))[1];
  if (account.ns.empty())
    return absl::InvalidArgumentError(
        "it names no namespace, and its roles need one; give --namespace");
  account.workload = absl::StrCat(workload.kind(), "/", account.ns, "/", account.name);
  account.lease_namespace = account.ns;
  const DocumentNode& pod = Member(workload.pod_template(), "spec");
  for (const std::string& name : {Member(pod, "serviceAccountName").text,
                                  Member(pod, "serviceAccount").text, std::string("default")}) {
    if (account.service_account.empty()) account.service_account = name;
  }
  for (const Document& container : Member(pod, "containers").elements) {
    for (const Document& word : Member(*container, "command").elements) {
      absl::string_view flag = word->text;
      if (flag == "--" ||
          !absl::EndsWith(Member(*container, "command").elements[0]->text, "sharder-run"))
        break;
      if (absl::ConsumePrefix(&flag, "--lease-namespace="))
        account.lease_namespace = std::string(flag);
    }
  }
  return account;
}

}  // namespace

absl::StatusOr<EditedManifests> InjectManifests(absl::string_view bytes,
                                                const std::string& workload,
                                                const InjectOptions& options) {
  absl::StatusOr<std::vector<Manifest>> manifests = ReadManifests(bytes);
  if (!manifests.ok()) return manifests.status();
  const absl::StatusOr<std::vector<Workload>> workloads = FindWorkloads(*manifests, workload);
  if (!workloads.ok()) return workloads.status();
  if (absl::Status status = CheckOneController(*workloads, options.container); !status.ok())
    return status;

  EditedManifests edited;
  for (const Workload& one : *workloads) {
    const std::string& replicas = Member(Member(*one.object, "spec"), "replicas").text;
    if (one.is_running() && !IsInjected(one.pod_template()) && replicas != "0" && replicas != "1") {
      edited.notes.push_back(one.Describe() +
                             " has several replicas. Scale it to 1 first, or one without the "
                             "wrapper may lead beside the shards");
    }
    if (absl::Status status = Inject(one.EditTemplate(), options); !status.ok())
      return Within(one.Describe(), status);
    const absl::StatusOr<ShardAccount> account =
        AccountOf(one, options, RemoveRoles(*manifests, one));
    if (!account.ok()) return Within(one.Describe(), account.status());
    for (const Document& role : RolesFor(*account)) one.manifest->added.push_back(role);
  }
  edited.text = WriteManifests(*manifests);
  return edited;
}

absl::StatusOr<EditedManifests> UninjectManifests(absl::string_view bytes,
                                                  const std::string& workload) {
  absl::StatusOr<std::vector<Manifest>> manifests = ReadManifests(bytes);
  if (!manifests.ok()) return manifests.status();
  const absl::StatusOr<std::vector<Workload>> workloads = FindWorkloads(*manifests, workload);
  if (!workloads.ok()) return workloads.status();

  EditedManifests edited;
  bool any = false;
  for (const Workload& one : *workloads) {
    if (!IsInjected(one.pod_template())) continue;
    any = true;
    if (absl::Status status = Uninject(one.EditTemplate()); !status.ok())
      return Within(one.Describe(), status);
    if (!RemoveRoles(*manifests, one).empty() || !one.is_running()) continue;
    edited.notes.push_back(
        absl::StrCat("Use `kubectl replace` for ", one.Describe(),
                     ", as `kubectl apply` removes only what it has added. Then: "
                     "kubectl delete role,rolebinding,clusterrole,clusterrolebinding -n ",
                     one.ns(), " sharder-run:", one.ns(), ":", one.name()));
  }
  if (!any) edited.notes.emplace_back("No workload has sharder-run, so nothing was changed");
  edited.text = WriteManifests(*manifests);
  return edited;
}

}  // namespace sharder
