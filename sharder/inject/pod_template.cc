#include "sharder/inject/pod_template.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "sharder/base/text.h"
#include "sharder/inject/probes.h"
#include "sharder/kube/config/kubeconfig.h"
#include "sharder/protocol/wrapper_paths.h"
#include "sharder/yaml/edit.h"
#include "sharder/yaml/field.h"

namespace sharder {
namespace {

// The init container, the port and the first of the volumes.
constexpr char kOurName[] = "sharder-run";
constexpr char kRelayVolume[] = "sharder-run-relay";
constexpr char kCredentialsVolume[] = "sharder-run-credentials";
constexpr char kNameVariable[] = "SHARDER_RUN_NAME";
constexpr char kBundleFolder[] = "/sharder-run";
constexpr int kFirstPort = 9781;

constexpr char kInitContainer[] = R"(
name: sharder-run
command: [/usr/bin/sharder-run, --install, /sharder-run]
volumeMounts: [{name: sharder-run, mountPath: /sharder-run}]
resources:
  requests: {cpu: 10m, memory: 32Mi}
  limits: {cpu: 500m, memory: 128Mi}
securityContext:
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
  readOnlyRootFilesystem: true
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
)";

// What the API server mounts by itself, but not where a container has a mount of its own.
constexpr char kProjectedCredentials[] = R"(
name: sharder-run-credentials
projected:
  sources:
  - serviceAccountToken: {path: token}
  - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
  - downwardAPI: {items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]}
)";

Json JsonList(const std::vector<std::string>& words) {
  return Json::Array({words.begin(), words.end()});
}

std::vector<std::string> TextsOf(const DocumentNode& list) {
  std::vector<std::string> texts;
  texts.reserve(list.elements.size());
  for (const Document& element : list.elements) texts.push_back(element->text);
  return texts;
}

void RemoveNamed(DocumentNode& map, const std::string& list, const std::set<std::string>& names) {
  std::erase_if(EditList(map, list),
                [&](const Document& entry) { return names.contains(Member(*entry, "name").text); });
  RemoveIfEmpty(map, list);
}

void MoveMount(DocumentNode& container, absl::string_view from, absl::string_view to) {
  for (Document& mount : EditList(container, "volumeMounts")) {
    if (absl::StripSuffix(Member(*mount, "mountPath").text, "/") == from)
      Edit(mount).members["mountPath"] = DocumentOf(to);
  }
}

absl::StatusOr<DocumentNode*> ChooseContainer(DocumentNode& pod, const std::string& wanted) {
  std::vector<Document>& containers = EditList(pod, "containers");
  std::vector<std::string> names;
  for (Document& container : containers) {
    names.push_back(Quoted(Member(*container, "name").text));
    const bool chosen =
        wanted.empty() ? containers.size() == 1 : Member(*container, "name").text == wanted;
    if (chosen && container->kind == DocumentNode::Kind::kMap) return &Edit(container);
  }
  if (names.empty() || (wanted.empty() && names.size() == 1)) {
    return absl::InvalidArgumentError("spec.template.spec.containers: must list a container");
  }
  return absl::InvalidArgumentError(absl::StrCat(
      wanted.empty() ? "it has several containers" : "it has no container " + Quoted(wanted),
      "; give --container one of ", absl::StrJoin(names, ", ")));
}

absl::Status CheckCommand(const DocumentNode& container, const InjectOptions& options) {
  std::vector<std::string> words = TextsOf(Member(container, "command"));
  if (words.empty() && options.entrypoint.empty()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "its container has no command, and a manifest does not tell the entry point of ",
        Quoted(Member(container, "image").text), "; give --entrypoint for each word of it",
        Member(container, "args").elements.empty() ? " and of the image's CMD" : ""));
  }
  const auto names_kubeconfig = [](const std::string& word) {
    return absl::StartsWith(word, "--kubeconfig") || absl::StartsWith(word, "-kubeconfig");
  };
  const auto redirects = [](const std::string& flag) {
    return absl::StartsWith(flag, "--controller-kubeconfig=");
  };
  for (std::string& word : TextsOf(Member(container, "args"))) words.push_back(std::move(word));
  if (std::any_of(words.begin(), words.end(), names_kubeconfig) &&
      std::none_of(options.wrapper_flags.begin(), options.wrapper_flags.end(), redirects)) {
    return absl::InvalidArgumentError(
        "its --kubeconfig would lead the controller past the relay; point that at a new file in a "
        "writable "
        "folder, and give --wrapper-flag=--controller-kubeconfig=THAT_FILE");
  }
  return absl::OkStatus();
}

int FreePort(const DocumentNode& pod) {
  std::set<std::string> taken;
  for (const char* list : {"containers", "initContainers"}) {
    for (const Document& container : Member(pod, list).elements) {
      for (const Document& port : Member(*container, "ports").elements)
        taken.insert(Member(*port, "containerPort").text);
    }
  }
  int port = kFirstPort;
  while (taken.contains(absl::StrCat(port))) ++port;
  return port;
}

void AddVolumes(DocumentNode& pod, DocumentNode& container, const std::string& image) {
  Document installer = ParseDocument(kInitContainer).value();
  Edit(installer).members["image"] = DocumentOf(image);
  // Otherwise the user is left to the image, or to a policy such as OpenShift's.
  if (Member(Member(pod, "securityContext"), "runAsUser").text == "0") {
    EditMap(Edit(installer), "securityContext").members["runAsUser"] = DocumentOf(65532);
  }
  EditList(pod, "initContainers").push_back(installer);

  MoveMount(container, kServiceAccountFolder, kWrapperCredentialsFolder);
  std::vector<Document>& volumes = EditList(pod, "volumes");
  std::vector<Document>& mounts = EditList(container, "volumeMounts");
  const auto mount = [&](const char* name, absl::string_view path, bool read_only) {
    // Even false is said, or `kubectl apply` would keep the value of a mount that was there before.
    mounts.push_back(
        DocumentOf(Json::Object({{"name", name}, {"mountPath", path}, {"readOnly", read_only}})));
  };
  volumes.push_back(DocumentOf(Json::Object({{"name", kOurName}, {"emptyDir", Json::Object()}})));
  mount(kOurName, kBundleFolder, true);
  volumes.push_back(DocumentOf(
      Json::Object({{"name", kRelayVolume}, {"emptyDir", Json::Object({{"medium", "Memory"}})}})));
  mount(kRelayVolume, kServiceAccountFolder, false);
  const auto holds_credentials = [](const Document& one) {
    return Member(*one, "mountPath").text == kWrapperCredentialsFolder;
  };
  if (std::any_of(mounts.begin(), mounts.end(), holds_credentials)) return;
  volumes.push_back(ParseDocument(kProjectedCredentials).value());
  mount(kCredentialsVolume, kWrapperCredentialsFolder, true);
}

absl::StatusOr<Document> RecordOf(const DocumentNode& pod_template) {
  absl::StatusOr<Document> record = ParseDocument(
      Member(Member(Member(pod_template, "metadata"), "annotations"), kInjectedAnnotation).text);
  if (record.ok() && !Member(**record, "container").text.empty()) return record;
  return absl::InvalidArgumentError(
      absl::StrCat("the annotation ", kInjectedAnnotation,
                   " has been edited; start from the manifest as it was before the injection"));
}

// The image is read from the init container, because tools that pin or mirror images change it
// there.
void RecallOptions(const DocumentNode& pod_template, const DocumentNode& record,
                   InjectOptions& options) {
  const bool same_container =
      options.container.empty() || options.container == Member(record, "container").text;
  if (options.container.empty()) options.container = Member(record, "container").text;
  if (options.entrypoint.empty() && same_container)
    options.entrypoint = TextsOf(Member(record, "entrypoint"));
  if (options.wrapper_flags.empty()) options.wrapper_flags = TextsOf(Member(record, "flags"));
  for (const Document& container :
       Member(Member(pod_template, "spec"), "initContainers").elements) {
    if (options.image.empty() && Member(*container, "name").text == kOurName)
      options.image = Member(*container, "image").text;
  }
}

}  // namespace

bool IsInjected(const DocumentNode& pod_template) {
  return Member(Member(pod_template, "metadata"), "annotations")
      .members.contains(kInjectedAnnotation);
}

absl::Status Inject(DocumentNode& pod_template, InjectOptions options) {
  if (IsInjected(pod_template)) {
    const absl::StatusOr<Document> record = RecordOf(pod_template);
    if (!record.ok()) return record.status();
    RecallOptions(pod_template, **record, options);
    if (absl::Status status = Uninject(pod_template); !status.ok()) return status;
  }
  DocumentNode& pod = EditMap(pod_template, "spec");
  const absl::StatusOr<DocumentNode*> chosen = ChooseContainer(pod, options.container);
  if (!chosen.ok()) return chosen.status();
  DocumentNode& container = **chosen;
  if (absl::Status status = CheckCommand(container, options); !status.ok()) return status;
  if (!Member(container, "command").elements.empty()) options.entrypoint.clear();

  const int port = FreePort(pod);
  const absl::StatusOr<RedirectedProbes> probes = RedirectProbes(container, port);
  if (!probes.ok()) return probes.status();
  AddVolumes(pod, container, options.image.empty() ? options.default_image : options.image);
  EditList(container, "ports")
      .push_back(DocumentOf(
          Json::Object({{"name", kOurName}, {"containerPort", port}, {"protocol", "TCP"}})));
  // The host name is not the Pod's where the template sets one, or uses the node's network.
  const Json pod_name =
      Json::Object({{"fieldRef", Json::Object({{"fieldPath", "metadata.name"}})}});
  EditList(container, "env")
      .push_back(DocumentOf(Json::Object({{"name", kNameVariable}, {"valueFrom", pod_name}})));

  std::vector<std::string> words = {
      absl::StrCat(kBundleFolder, "/sharder-run"), "--ring=" + options.ring,
      absl::StrCat("--name=$(", kNameVariable, ")"), absl::StrCat("--http-address=:", port)};
  words.insert(words.end(), probes->flags.begin(), probes->flags.end());
  words.insert(words.end(), options.wrapper_flags.begin(), options.wrapper_flags.end());
  words.emplace_back("--");
  words.insert(words.end(), options.entrypoint.begin(), options.entrypoint.end());
  const Document wrapper = DocumentOf(JsonList(words));
  std::vector<Document>& command = EditList(container, "command");
  command.insert(command.begin(), wrapper->elements.begin(), wrapper->elements.end());

  absl::Status unused;
  const Json record =
      Json::Object({{"container", Member(container, "name").text},
                    {"entrypoint", JsonList(options.entrypoint)},
                    {"flags", JsonList(options.wrapper_flags)},
                    {"probes", Field(probes->handlers, unused).ToJson(Field::Scalars::kTyped)}});
  EditMap(EditMap(pod_template, "metadata"), "annotations").members[kInjectedAnnotation] =
      DocumentOf(record.text());
  return absl::OkStatus();
}

absl::Status Uninject(DocumentNode& pod_template) {
  const absl::StatusOr<Document> record = RecordOf(pod_template);
  if (!record.ok()) return record.status();
  DocumentNode& pod = EditMap(pod_template, "spec");
  const absl::StatusOr<DocumentNode*> chosen =
      ChooseContainer(pod, Member(**record, "container").text);
  if (!chosen.ok())
    return absl::InvalidArgumentError(
        "the container that was injected is gone; give it its name back");
  DocumentNode& container = **chosen;

  std::vector<Document>& command = EditList(container, "command");
  const auto dashes = std::find_if(command.begin(), command.end(),
                                   [](const Document& word) { return word->text == "--"; });
  if (dashes != command.end() && absl::StartsWith(command.front()->text, kBundleFolder))
    command.erase(command.begin(), dashes + 1);
  if (TextsOf(Member(container, "command")) == TextsOf(Member(**record, "entrypoint")))
    container.members.erase("command");

  RestoreProbes(container, Member(**record, "probes"));
  RemoveNamed(container, "env", {kNameVariable});
  RemoveNamed(container, "ports", {kOurName});
  const std::set<std::string> volumes = {kOurName, kRelayVolume, kCredentialsVolume};
  MoveMount(container, kWrapperCredentialsFolder, kServiceAccountFolder);
  RemoveNamed(container, "volumeMounts", volumes);
  RemoveNamed(pod, "volumes", volumes);
  RemoveNamed(pod, "initContainers", {kOurName});
  DocumentNode& metadata = EditMap(pod_template, "metadata");
  EditMap(metadata, "annotations").members.erase(kInjectedAnnotation);
  RemoveIfEmpty(metadata, "annotations");
  return absl::OkStatus();
}

}  // namespace sharder
