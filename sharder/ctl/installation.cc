#include "sharder/ctl/installation.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "sharder/admin/call.h"
#include "sharder/api/lease_spec.h"
#include "sharder/api/names.h"
#include "sharder/base/text.h"
#include "sharder/config/config_file.h"
#include "sharder/config/flags.h"
#include "sharder/yaml/field.h"

namespace sharder {
namespace {

// As in deploy/sharder.yaml. The webhook sharder has the same labels.
constexpr char kComponentSelector[] = "app.kubernetes.io/component=sharder";
constexpr char kNameLabel[] = "app.kubernetes.io/name";
constexpr char kApplication[] = "controller-sharding";

const ApiResource& Pods() {
  static const ApiResource kPods{"", "v1", "pods", "Pod"};
  return kPods;
}

bool IsSharderPod(JsonView pod) {
  return pod["metadata"]["labels"][kNameLabel].view() == kApplication;
}

JsonView Named(JsonView list, absl::string_view name, absl::string_view key = "name") {
  for (const JsonView element : list.elements()) {
    if (element[key].view() == name) return element;
  }
  return {};
}

Settings SettingsOf(ConfigFile file, const std::string& ns) {
  file.settings.sharder.own_namespace = ns;
  if (file.leader_elect) file.settings.sharder.election = file.election;
  return std::move(file.settings);
}

// Reads a Pod's spec as the sharder in it reads its command line.
class PodReader {
 public:
  PodReader(KubeClient& kube, std::string ns, JsonView spec)
      : kube_(kube), ns_(std::move(ns)), spec_(spec) {
    const std::vector<JsonView> containers = spec["containers"].elements();
    container_ = containers.size() == 1 ? containers[0] : Named(spec["containers"], "sharder");
  }

  // Changes nothing in `installation` that it cannot read.
  absl::Status ReadInto(Installation& installation, bool config_is_given) const {
    installation.deployed = true;
    if (const std::string name = spec_["serviceAccountName"].string(); !name.empty()) {
      installation.account = name;
    }
    absl::StatusOr<Flags> flags = ParseFlags(Arguments());
    if (!flags.ok()) return flags.status();
    absl::Status status;
    if (!config_is_given) {
      absl::StatusOr<ConfigFile> file = ReadConfig((*flags)["--config"]);
      status = file.status();
      if (file.ok()) installation.settings = SettingsOf(*std::move(file), ns_);
    }
    Apply(*flags, installation.settings);
    return status;
  }

 private:
  std::vector<std::string> Arguments() const {
    std::vector<std::string> words;
    for (const JsonView word : container_["command"].elements()) words.push_back(word.string());
    if (!words.empty()) words.erase(words.begin());
    for (const JsonView word : container_["args"].elements()) words.push_back(word.string());
    return words;
  }

  void Apply(Flags& flags, Settings& settings) const {
    SharderOptions& options = settings.sharder;
    const bool elects =
        ParseBool(flags["--leader-elect"])
            .value_or(ParseBool(Named(container_["env"], "LEADER_ELECT")["value"].view())
                          .value_or(options.election.has_value()));
    if (!elects) options.election.reset();
    if (elects && !options.election) options.election = ConfigFile().election;
    options.fleet.kubeconfig_path = flags["--workload-kubeconfig"];
    options.fleet.secrets_namespace = flags["--workload-secrets"];
    options.fleet.profiles_namespace = flags["--workload-cluster-profiles"];
    settings.admin = ParseBindAddress(flags["--admin-bind-address"]).value_or(settings.admin);
    if (!flags["--admin-tls-cert-file"].empty()) settings.admin_tls.emplace();
  }

  absl::StatusOr<ConfigFile> ReadConfig(const std::string& path) const {
    if (path.empty()) return ConfigFile();
    const auto [name, key] = SourceOf(path);
    if (!IsDnsSubdomain(name)) {
      return absl::NotFoundError(absl::StrCat(Quoted(path), " does not come from a ConfigMap"));
    }
    const std::string what = absl::StrCat("ConfigMap ", QualifiedName(ns_, name));
    const absl::StatusOr<JsonDocument> map =
        kube_.Get(ApiResource{"", "v1", "configmaps"}.Path(ns_, name));
    if (!map.ok()) return Within(what, map.status());
    const JsonView text = map->root()["data"][key];
    if (text.is_null()) return absl::NotFoundError(absl::StrCat(what, " has no key ", Quoted(key)));
    absl::StatusOr<ConfigFile> file = ParseConfigFile(text.view());
    if (!file.ok()) return Within(what, file.status());
    return file;
  }

  // The name of the ConfigMap that is mounted at `path`, and the key.
  std::pair<std::string, std::string> SourceOf(const std::string& path) const {
    std::pair<std::string, std::string> source;
    size_t longest = 0;
    for (const JsonView mount : container_["volumeMounts"].elements()) {
      const std::string at(absl::StripSuffix(mount["mountPath"].view(), "/"));
      if (at.size() < longest || (path != at && !absl::StartsWith(path, at + "/"))) continue;
      longest = at.size();
      const std::string within = mount["subPath"].string() + path.substr(at.size());
      const absl::string_view file = absl::StripPrefix(within, "/");
      const JsonView map = Named(spec_["volumes"], mount["name"].view())["configMap"];
      const JsonView item = Named(map["items"], file, "path");
      source = {map["name"].string(), std::string(item.is_null() ? file : item["key"].view())};
    }
    return source;
  }

  KubeClient& kube_;
  const std::string ns_;
  const JsonView spec_;
  JsonView container_;
};

// The names of the sharder's Deployments in `ns`, or anywhere, by their namespaces.
absl::StatusOr<std::map<std::string, std::string>> FindDeployments(KubeClient& kube,
                                                                   const ApiResource& deployments,
                                                                   const std::string& ns) {
  std::map<std::string, std::string> found;
  const absl::Status listed = kube.List({.resource = deployments,
                                         .ns = ns,
                                         .label_selector = kComponentSelector,
                                         .whole_objects = true},
                                        [&](const Object& each) {
                                          if (IsSharderPod(each.whole["spec"]["template"]))
                                            found[each.meta.ns] = each.meta.name;
                                        });
  if (!listed.ok()) return listed;
  return found;
}

bool IsUnanswered(const absl::Status& status) {
  const int code = HttpCodeOf(status);
  return !status.ok() && (code == 0 || code == 401 || code >= 500);
}

void ReadPodSpec(KubeClient& kube, JsonView spec, const Invocation& invocation,
                 Installation& installation) {
  const absl::Status status = PodReader(kube, installation.ns(), spec)
                                  .ReadInto(installation, !invocation.sharder_config.empty());
  installation.why_assumed = std::string(status.message());
}

// Without an election, the only replica leads.
absl::StatusOr<Leadership> FindUnelectedLeader(KubeClient& kube, const Installation& installation) {
  Leadership found{.summary = "the sharder runs without leader election, so it may be up or not"};
  if (!installation.deployed) return found;
  const absl::Status listed = kube.List(
      {.resource = Pods(),
       .ns = installation.ns(),
       .label_selector = kComponentSelector,
       .whole_objects = true},
      [&](const Object& pod) {
        const JsonView ready = Named(pod.whole["status"]["conditions"], "Ready", "type");
        if (!IsSharderPod(pod.whole) || ready["status"].view() != "True") return;
        found = {Leadership::State::kLed, pod.meta.name, absl::StrCat(pod.meta.name, " leads")};
      });
  if (IsUnanswered(listed)) return kube.Failure("list the sharder's Pods", listed);
  if (!listed.ok() || found.state == Leadership::State::kLed) return found;
  return Leadership{Leadership::State::kNoLeader, "",
                    "no sharder leads, as none of its Pods is ready"};
}

}  // namespace

absl::StatusOr<Installation> Installation::Assumed(const Invocation& invocation) {
  const std::string ns =
      invocation.sharder_ns.empty() ? SharderOptions().own_namespace : invocation.sharder_ns;
  if (const std::string& path = invocation.sharder_config; !path.empty()) {
    const absl::StatusOr<std::string> bytes = ReadLocalFile(path, kMaxConfigFileBytes);
    absl::StatusOr<ConfigFile> file = bytes.ok() ? ParseConfigFile(*bytes) : bytes.status();
    if (!file.ok()) return absl::InvalidArgumentError(Within(path, file.status()).message());
    return Installation{.settings = SettingsOf(*std::move(file), ns)};
  }
  // As the chart configures a sharder in that namespace.
  ConfigFile file;
  file.election.ns = ns;
  file.settings.sharder.default_namespace_selector = DefaultNamespaceSelector(ns);
  return Installation{.settings = SettingsOf(std::move(file), ns),
                      .why_assumed = "no cluster was asked"};
}

absl::StatusOr<Installation> Installation::Find(KubeClient& kube, const Invocation& invocation) {
  absl::StatusOr<Installation> installation = Assumed(invocation);
  if (!installation.ok()) return installation;

  const ApiResource deployments{"apps", "v1", "deployments", "Deployment"};
  auto found = FindDeployments(kube, deployments, installation->ns());
  if (IsUnanswered(found.status())) return kube.Failure("look for the sharder", found.status());
  // Any tenant can make a Deployment with these labels, so a sharder that shows in the expected
  // namespace by its Lease alone comes first too.
  absl::StatusOr<Leadership> leadership = Leadership::Read(kube, *installation);
  if (!leadership.ok()) return leadership.status();
  if (found.ok() && found->empty() && invocation.sharder_ns.empty() &&
      leadership->state != Leadership::State::kLed) {
    found = FindDeployments(kube, deployments, "");
  }
  if (found.ok() && found->size() > 1) {
    std::vector<std::string> namespaces;
    for (const auto& [ns, name] : *found) namespaces.push_back(ns);
    return absl::InvalidArgumentError(
        absl::StrCat("several namespaces have a sharder; pick one with --sharder-namespace: ",
                     FirstFew(namespaces)));
  }

  if (found.ok() && !found->empty()) {
    const auto& [ns, name] = *found->begin();
    const absl::StatusOr<JsonDocument> deployment = kube.Get(deployments.Path(ns, name));
    if (!deployment.ok()) return kube.Failure("read the sharder's Deployment", deployment.status());
    Invocation there = invocation;
    there.sharder_ns = ns;
    const bool searched = ns != installation->ns();
    installation = Assumed(there);
    if (!installation.ok()) return installation;
    installation->searched = searched;
    ReadPodSpec(kube, deployment->root()["spec"]["template"]["spec"], invocation, *installation);
    leadership = Leadership::Read(kube, *installation);
    if (!leadership.ok()) return leadership.status();
  } else if (!installation->why_assumed.empty()) {
    installation->why_assumed =
        found.ok() ? "no Deployment of it was found" : "you may not list Deployments to find it";
  }

  // During a rollout, it is the leader's own settings that count.
  if (IsDnsSubdomain(leadership->pod())) {
    const auto pod = kube.Get(Pods().Path(installation->ns(), leadership->pod()));
    if (pod.ok()) ReadPodSpec(kube, pod->root()["spec"], invocation, *installation);
  }
  return installation;
}

absl::StatusOr<Leadership> Leadership::Read(KubeClient& kube, const Installation& installation) {
  const std::optional<ElectionConfig>& election = installation.options().election;
  if (!election) return FindUnelectedLeader(kube, installation);

  const std::string name = absl::StrCat("Lease ", QualifiedName(election->ns, election->name));
  const auto lease = kube.Get(LeaseResource().Path(election->ns, election->name));
  if (IsUnanswered(lease.status())) return kube.Failure("get " + name, lease.status());
  if (absl::IsNotFound(lease.status())) {
    const std::string none = absl::StrCat("no sharder leads, as there is no ", name);
    if (installation.deployed) return Leadership{State::kNoLeader, "", none};
    return Leadership{.summary = none + ", unless one runs with --leader-elect=false"};
  }
  if (!lease.ok()) {
    return Leadership{
        .summary = absl::StrCat("you may not get ", name, " to see whether a sharder leads")};
  }
  const LeaseSpec spec = ParseLeaseSpec(lease->root());
  if (spec.holder.empty()) {
    return Leadership{State::kNoLeader, "",
                      absl::StrCat("no sharder leads, as ", name, " has been released")};
  }
  if (AgeOfLease(lease->root(), absl::Now()) < spec.duration) {
    return Leadership{State::kLed, spec.holder, absl::StrCat(spec.holder, " leads")};
  }
  return Leadership{State::kNoLeader, spec.holder,
                    absl::StrCat("no sharder leads, as ", spec.holder, " last renewed ", name,
                                 " at ", spec.renew_time)};
}

absl::Duration AgeOfLease(JsonView lease, absl::Time now) {
  const LeaseSpec spec = ParseLeaseSpec(lease);
  const absl::Time written =
      ParseTimestamp(spec.renew_time)
          .value_or(ParseTimestamp(spec.acquire_time).value_or(CreationTime(lease).value_or(now)));
  return std::max(now - written, absl::ZeroDuration());
}

}  // namespace sharder
