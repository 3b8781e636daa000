// sharderctl unlabel. The ring is gone, so nothing says any more which resources it had.
#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sharder/api/names.h"
#include "sharder/base/text.h"
#include "sharder/ctl/catalog.h"
#include "sharder/ctl/commands.h"
#include "sharder/ctl/session.h"
#include "sharder/ctl/table.h"
#include "sharder/kube/config/kubeconfig.h"
#include "sharder/protocol/handover.h"
#include "sharder/yaml/document.h"

namespace sharder {
namespace {

// The ring may be created again meanwhile, and its live objects must not lose their labels.
constexpr size_t kPatchesPerCheck = 500;
constexpr int kMaxFailuresShown = 10;

GroupResource ParseGroupResource(const std::string& text) {
  const size_t dot = text.find('.');
  return {dot == std::string::npos ? "" : text.substr(dot + 1), text.substr(0, dot)};
}

// Whether the ring writes the labels that are to be removed. All Flux rings write the same one.
bool WritesSameLabels(const Object& ring, const Invocation& invocation) {
  if (ring.meta.name == invocation.arg(0)) return true;
  if (!invocation.flux || ring.whole["spec"]["flux"].is_null()) return false;
  const std::vector<JsonView> resources = ring.whole["spec"]["resources"].elements();
  return std::any_of(resources.begin(), resources.end(), [&](JsonView resource) {
    const GroupResource name{resource["group"].string(), resource["resource"].string()};
    return std::count(invocation.resources.begin(), invocation.resources.end(), name.ToString()) >
           0;
  });
}

class Unlabeller {
 public:
  Unlabeller(Session& session, KubeClient& control)
      : session_(session), invocation_(session.invocation()), control_(control) {
    RingSpec spec{.name = invocation_.arg(0)};
    if (invocation_.flux) spec.flux.emplace();
    handover_ = Handover::For(spec);
  }

  absl::Status CheckRingIsGone() {
    std::string ring;
    const absl::Status listed =
        control_.List({.resource = RingResource(), .whole_objects = true}, [&](const Object& each) {
          if (WritesSameLabels(each, invocation_)) ring = each.meta.name;
        });
    if (absl::IsNotFound(listed)) return CheckWithSharder();
    if (!listed.ok()) return control_.Failure("check that the ring is gone", listed);
    if (ring.empty()) return absl::OkStatus();
    return absl::FailedPreconditionError(
        absl::StrCat("ring ", Quoted(ring), " exists and its shards rely on these labels; ",
                     "delete it first: kubectl delete controllerring ", ring));
  }

  // Fails only for what ends the whole command.
  absl::Status Clean(const std::string& cluster, KubeClient& kube) {
    std::vector<std::string> groups;
    for (const std::string& name : invocation_.resources) {
      groups.push_back(ParseGroupResource(name).group);
    }
    absl::StatusOr<Catalog> catalog = ReadCatalog(kube, groups);
    if (!catalog.ok()) {
      Fail(catalog.status());
      return absl::OkStatus();
    }
    for (const absl::Status& failure : catalog->failures) Fail(failure);
    if (!invocation_.resources.empty()) KeepNamedResources(cluster, kube, catalog->resources);

    session_.Note(absl::StrCat("Searching ", CountOf(std::ssize(catalog->resources), "resource"),
                               cluster.empty() ? "" : " in " + ClusterPhrase(cluster), "."));
    for (const ApiResource& resource : catalog->resources) {
      if (session_.time_left() <= absl::ZeroDuration()) return OutOfTime();
      const std::vector<Labelled> objects = Find(kube, resource);
      if (objects.empty()) continue;
      Tally& tally =
          tallies_.emplace_back(Tally{cluster, resource.name().ToString(), objects.size()});
      if (invocation_.dry_run) continue;
      if (absl::Status status = Remove(kube, resource, objects, tally); !status.ok()) return status;
    }
    return absl::OkStatus();
  }

  void Fail(const absl::Status& status) {
    if (++failures_ <= kMaxFailuresShown) session_.Note(absl::StrCat("Error: ", status.message()));
  }

  Outcome PrintResult() {
    Table table({"CLUSTER?", "RESOURCE", "LABELLED", "UNLABELLED?"});
    std::vector<Json> rows;
    int64_t total = 0;
    for (const Tally& tally : tallies_) {
      total += static_cast<int64_t>(invocation_.dry_run ? tally.found : tally.removed);
      table.Add({tally.cluster, tally.resource, absl::StrCat(tally.found),
                 invocation_.dry_run ? "" : absl::StrCat(tally.removed)});
      rows.push_back(Json::Object({{"cluster", tally.cluster},
                                   {"resource", tally.resource},
                                   {"labelled", static_cast<int64_t>(tally.found)},
                                   {"unlabelled", static_cast<int64_t>(tally.removed)}}));
    }
    if (!invocation_.json) table.Print(session_.out());
    session_.PrintResult(absl::StrCat(invocation_.dry_run ? "Would unlabel " : "Unlabelled ",
                                      CountOf(total, "object"), "."),
                         Json::Object({{"ring", invocation_.arg(0)},
                                       {"dryRun", invocation_.dry_run},
                                       {"resources", Json::Array(rows)},
                                       {"errors", failures_}}));
    if (failures_ == 0) return ExitCode::kOk;
    return absl::FailedPreconditionError(
        absl::StrCat("labels may be left after ", CountOf(failures_, "error"),
                     "; run this again, with --resource for only the ring's resources"));
  }

 private:
  struct Labelled {
    std::string ns;
    std::string name;
  };

  struct Tally {
    std::string cluster;
    std::string resource;
    size_t found = 0;
    size_t removed = 0;
  };

  static absl::Status OutOfTime() {
    return absl::FailedPreconditionError("out of time; run this again to remove the rest");
  }

  // A cluster with no rings at all may be a workload cluster, whose ring lives elsewhere.
  absl::Status CheckWithSharder() {
    if (std::exchange(asked_sharder_, true)) return absl::OkStatus();
    const std::string ring = invocation_.arg(0);
    api::GetStatusRequest request;
    request.set_ring(ring);
    request.set_skip_counts(true);
    const auto status =
        AdminClient(invocation_.admin).Call(&AdminStub::GetStatus, request, absl::Seconds(2));
    if (!status.ok()) return absl::OkStatus();
    return absl::FailedPreconditionError(absl::StrCat("the sharder at ", invocation_.admin.address,
                                                      " still runs ring ", Quoted(ring),
                                                      "; delete it in the control cluster first"));
  }

  void KeepNamedResources(const std::string& cluster, KubeClient& kube,
                          std::vector<ApiResource>& resources) {
    std::vector<ApiResource> named;
    for (const std::string& name : invocation_.resources) {
      const auto served = std::find_if(resources.begin(), resources.end(), [&](const auto& each) {
        return each.name() == ParseGroupResource(name);
      });
      if (served != resources.end()) {
        named.push_back(*served);
        continue;
      }
      const std::vector<ApiResource> spelt = ReadCatalog(kube, {}).value_or(Catalog()).Spelt(name);
      // The Flux rings that still use the label were looked for by the exact name.
      if (spelt.size() == 1 && !invocation_.flux) {
        named.push_back(spelt.front());
        continue;
      }
      Fail(absl::NotFoundError(absl::StrCat(
          ClusterPhrase(cluster), " serves no ", Quoted(name), "; write the plural and group, as ",
          spelt.empty() ? "deployments.apps" : spelt.front().name().ToString())));
    }
    resources = std::move(named);
  }

  std::vector<Labelled> Find(KubeClient& kube, const ApiResource& resource) {
    const LabelKeys& keys = handover_->keys();
    // Selectors have no "or".
    std::vector<std::string> selectors = {keys.shard};
    if (!invocation_.flux) {
      selectors.push_back(absl::StrCat(keys.drain, ",!", keys.shard));
      selectors.push_back(absl::StrCat(keys.next, ",!", keys.shard, ",!", keys.drain));
    }
    std::vector<Labelled> objects;
    for (const std::string& selector : selectors) {
      const absl::Status listed = kube.List(
          {.resource = resource, .label_selector = selector, .whole_objects = invocation_.flux},
          [&](const Object& object) {
            if (IsOurs(object)) objects.push_back({object.meta.ns, object.meta.name});
          });
      if (listed.ok()) continue;
      Fail(kube.Failure(absl::StrCat("list ", resource.name().ToString()), listed));
      break;
    }
    return objects;
  }

  // Flux's label may also have been set from Git or by hand.
  bool IsOurs(const Object& object) const {
    if (!handover_->reviews_writes()) return true;
    return handover_->Review({.action = Action::kMove}, object.whole, false).writes();
  }

  absl::Status Remove(KubeClient& kube, const ApiResource& resource,
                      const std::vector<Labelled>& objects, Tally& tally) {
    const LabelKeys& keys = handover_->keys();
    const Json labels =
        Json::Object({{keys.shard, nullptr}, {keys.drain, nullptr}, {keys.next, nullptr}});
    const Json patch = Json::Object({{"metadata", Json::Object({{"labels", labels}})}});
    for (size_t first = 0; first < objects.size(); first += kPatchesPerCheck) {
      if (session_.time_left() <= absl::ZeroDuration()) return OutOfTime();
      if (absl::Status gone = CheckRingIsGone(); !gone.ok()) return gone;
      bool reachable = true;
      kube.CallMany(
          std::min(kPatchesPerCheck, objects.size() - first),
          [&](size_t i) -> ApiRequest {
            return {.method = "PATCH",
                    .target = resource.Path(objects[first + i].ns, objects[first + i].name),
                    .accept = Accept::kMetadata,
                    .content_type = kMergePatchType,
                    .body = patch.text()};
          },
          [&](size_t i, const absl::StatusOr<HttpResponse>& reply) {
            if (reply.ok() || absl::IsNotFound(reply.status())) {
              ++tally.removed;
              return true;
            }
            const Labelled& object = objects[first + i];
            Fail(kube.Failure(
                absl::StrCat("patch ", tally.resource, " ", QualifiedName(object.ns, object.name)),
                reply.status()));
            reachable = reachable && HttpCodeOf(reply.status()) != 0;
            return reachable;
          });
      session_.Note(absl::StrCat(tally.resource, ": ", tally.removed, " of ", tally.found));
      if (!reachable) break;
    }
    return absl::OkStatus();
  }

  Session& session_;
  const Invocation& invocation_;
  KubeClient& control_;
  std::shared_ptr<const Handover> handover_;
  std::vector<Tally> tallies_;
  int failures_ = 0;
  bool asked_sharder_ = false;
};

absl::StatusOr<std::vector<KubeContext>> WorkloadContexts(const Invocation& invocation) {
  const std::string& path = invocation.workload_kubeconfig;
  if (path.empty()) {
    if (invocation.cluster.value_or("").empty()) return std::vector<KubeContext>();
    return absl::InvalidArgumentError("--cluster needs --workload-kubeconfig");
  }
  const absl::StatusOr<std::string> bytes = ReadLocalFile(path, kMaxDocumentBytes);
  if (!bytes.ok()) {
    return absl::InvalidArgumentError(
        absl::StrCat("--workload-kubeconfig ", Quoted(path), ": ", bytes.status().message()));
  }
  absl::StatusOr<std::vector<KubeContext>> contexts = ParseAllContexts(Host::Real(), path, *bytes);
  if (!contexts.ok()) return absl::InvalidArgumentError(contexts.status().message());
  std::erase_if(*contexts, [&](const KubeContext& context) {
    return invocation.cluster && *invocation.cluster != context.name;
  });
  if (!contexts->empty()) return contexts;
  return absl::NotFoundError(
      absl::StrCat(Quoted(path), " has no context",
                   invocation.cluster ? " " + Quoted(*invocation.cluster) : ""));
}

}  // namespace

Outcome RunUnlabel(Session& session) {
  const Invocation& invocation = session.invocation();
  if (!IsDnsSubdomain(invocation.arg(0)) || !IsLabelValue(invocation.arg(0))) {
    return absl::InvalidArgumentError(
        absl::StrCat(Quoted(invocation.arg(0)), " cannot be a ring's name"));
  }
  if (invocation.flux && invocation.resources.empty()) {
    return absl::InvalidArgumentError(
        "all Flux rings share one label, so --flux needs --resource, such as "
        "kustomizations.kustomize.toolkit.fluxcd.io");
  }
  const absl::StatusOr<std::vector<KubeContext>> workloads = WorkloadContexts(invocation);
  if (!workloads.ok()) return workloads.status();
  absl::StatusOr<KubeClient> control = session.Kube();
  if (!control.ok()) return control.status();

  Unlabeller unlabeller(session, *control);
  absl::Status status = unlabeller.CheckRingIsGone();
  if (status.ok() && workloads->empty()) status = unlabeller.Clean("", *control);
  for (const KubeContext& context : *workloads) {
    if (!status.ok()) break;
    if (!context.config.ok()) {
      unlabeller.Fail(context.config.status());
      continue;
    }
    KubeClient kube = session.Kube(*context.config);
    status = unlabeller.Clean(context.name, kube);
  }
  if (!status.ok()) return status;
  return unlabeller.PrintResult();
}

}  // namespace sharder
