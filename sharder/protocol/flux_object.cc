#include "sharder/protocol/flux_object.h"

#include <algorithm>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "sharder/protocol/labels.h"

namespace sharder {
namespace {

// Flux adds these to live objects, so a manifest that a person wrote has none of them.
constexpr absl::string_view kFluxFinalizer = "finalizers.fluxcd.io";
constexpr absl::string_view kAppliedByName = "kustomize.toolkit.fluxcd.io/name";
constexpr absl::string_view kAppliedByNamespace = "kustomize.toolkit.fluxcd.io/namespace";

bool ManagesLabel(JsonView entry, absl::string_view key) {
  return !entry["fieldsV1"]["f:metadata"]["f:labels"][absl::StrCat("f:", key)].is_null();
}

// Whether the field manager of `entry` wrote what it had read from a cluster.
bool WroteCopy(JsonView entry, JsonView metadata) {
  const absl::string_view manager = entry["manager"].view();
  // Whatever is in Git is applied again and again, however it got there.
  if (entry["operation"].view() == "Apply" && manager != "kubectl") return false;
  if (absl::StartsWith(manager, "velero") || manager == "kubectl-replace") return true;
  // A write to an existing object manages only what it changed, but this one keeps its input.
  if (manager == "kubectl-client-side-apply" &&
      absl::StrContains(
          metadata["annotations"]["kubectl.kubernetes.io/last-applied-configuration"].view(),
          kFluxFinalizer)) {
    return true;
  }
  const JsonView finalizers = entry["fieldsV1"]["f:metadata"]["f:finalizers"];
  return !finalizers[absl::StrCat("v:\"", kFluxFinalizer, "\"")].is_null() ||
         ManagesLabel(entry, kAppliedByName);
}

LabelOrigin OriginOfEntry(JsonView entry, JsonView metadata) {
  const absl::string_view manager = entry["manager"].view();
  if (manager == kFieldManager) return LabelOrigin::kSharder;
  // The API server's name for the unknown writers of an object that had no entries.
  if (manager == "before-first-apply") return LabelOrigin::kUnrecorded;
  return WroteCopy(entry, metadata) ? LabelOrigin::kCopy : LabelOrigin::kChosen;
}

JsonView FindCondition(JsonView object, absl::string_view type) {
  for (const JsonView condition : object["status"]["conditions"].elements()) {
    if (condition["type"].view() == type) return condition;
  }
  return {};
}

}  // namespace

LabelOrigin OriginOfFluxLabel(JsonView object) {
  const JsonView metadata = object["metadata"];
  LabelOrigin origin = LabelOrigin::kUnrecorded;
  for (const JsonView entry : metadata["managedFields"].elements()) {
    if (ManagesLabel(entry, kFluxShardLabel)) {
      origin = std::max(origin, OriginOfEntry(entry, metadata));
    }
  }
  return origin;
}

bool IsFluxReconciling(JsonView object) {
  // Nothing clears the conditions of a suspended object, and its next shard will not touch it.
  if (object["spec"]["suspend"].boolean() == true) return false;
  const JsonView reconciling = FindCondition(object, "Reconciling");
  if (reconciling["status"].view() != "True" || reconciling["reason"].view() != "Progressing") {
    return false;
  }
  const JsonView ready = FindCondition(object, "Ready");
  if (ready["status"].view() != "False") return true;

  // helm-controller leaves Progressing behind when it gives up until its next attempt. An install
  // or upgrade makes Ready unknown while it runs, but a rollback, uninstall or test does not.
  const absl::string_view step = reconciling["message"].view();
  if (absl::StartsWith(step, "Running '")) {
    return !absl::StartsWith(step, "Running 'install'") &&
           !absl::StartsWith(step, "Running 'upgrade'");
  }
  // A remediation follows these. All other reasons are prerequisites, such as SourceNotReady.
  const absl::string_view reason = ready["reason"].view();
  return reason == "InstallFailed" || reason == "UpgradeFailed" || reason == "TestFailed";
}

bool IsFluxSync(const ObjectMeta& kustomization) {
  const auto has = [&](absl::string_view key, absl::string_view value) {
    const std::string* label = FindLabel(kustomization.labels, key);
    return label != nullptr && *label == value;
  };
  const bool applies_itself =
      has(kAppliedByName, kustomization.name) && has(kAppliedByNamespace, kustomization.ns);
  // The Flux Operator marks what a FluxInstance owns, under whatever spec.sync.name.
  const bool of_instance =
      FindLabel(kustomization.labels, "fluxcd.controlplane.io/name") != nullptr;
  return applies_itself || of_instance || has("app.kubernetes.io/part-of", "flux");
}

}  // namespace sharder
