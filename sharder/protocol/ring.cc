#include "sharder/protocol/ring.h"

#include <algorithm>
#include <array>
#include <limits>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/types/span.h"
#include "sharder/api/names.h"
#include "sharder/base/text.h"
#include "sharder/protocol/pruning.h"

namespace sharder {
namespace {

constexpr absl::Duration kMaxRingDuration = absl::Hours(1);

// In the order of their enums.
constexpr std::array<absl::string_view, 4> kPartitionNames = {"Object", "Namespace", "Cluster",
                                                              "RootOwner"};
constexpr std::array<absl::string_view, 2> kAlgorithmNames = {"Ring", "Rendezvous"};

// "a, b or c".
std::string OneOf(absl::Span<const absl::string_view> names) {
  return absl::StrCat(absl::StrJoin(names.first(names.size() - 1), ", "), " or ", names.back());
}

// Reads fields one after another, and remembers the first that is wrong.
class SpecReader {
 public:
  explicit SpecReader(JsonView spec) : spec_(spec) {}

  const absl::Status& status() const { return status_; }

  void Require(bool condition, absl::string_view field, absl::string_view problem) {
    if (condition || !status_.ok()) return;
    status_ = absl::InvalidArgumentError(absl::StrCat("spec.", field, ": ", problem));
  }

  std::optional<Selector> ReadSelector(absl::string_view field) {
    if (spec_[field].is_null()) return std::nullopt;
    absl::StatusOr<Selector> selector = Selector::Parse(spec_[field]);
    Require(selector.ok(), field, selector.status().message());
    return std::move(selector).value_or(Selector());
  }

  // The index of the field's value among `choices`; the first is the default.
  int ReadChoice(absl::string_view field, absl::Span<const absl::string_view> choices) {
    const absl::string_view value = spec_[field].view();
    const auto* choice = std::find(choices.begin(), choices.end(), value);
    if (choice != choices.end()) return static_cast<int>(choice - choices.begin());
    Require(value.empty(), field, absl::StrCat(Quoted(value), " is unknown; use ", OneOf(choices)));
    return 0;
  }

  std::vector<RingResourceSpec> ReadResources() {
    std::vector<RingResourceSpec> resources;
    const std::vector<JsonView> entries = spec_["resources"].elements();
    for (const JsonView entry : entries) AddResource(entry, Role::kMain, resources);
    for (const JsonView entry : entries) {
      for (const JsonView child : entry["controlledResources"].elements()) {
        AddResource(child, Role::kControlled, resources);
      }
    }
    return resources;
  }

  absl::Duration ReadDuration(absl::string_view field) {
    const JsonView text = spec_[field];
    absl::Duration period;
    Require(text.is_null() || (absl::ParseDuration(text.view(), &period) &&
                               period >= absl::ZeroDuration() && period <= kMaxRingDuration),
            field,
            absl::StrCat(Quoted(text.view()), " is not a duration of at most 1h, such as \"90s\""));
    return period;
  }

  std::optional<int> ReadDrainBudget() {
    if (spec_["maxConcurrentDrains"].is_null()) return std::nullopt;
    const int64_t budget = spec_["maxConcurrentDrains"].integer().value_or(0);
    Require(budget >= 1, "maxConcurrentDrains",
            "must be at least 1; to stop rebalancing, set spec.paused");
    return static_cast<int>(std::clamp<int64_t>(budget, 1, std::numeric_limits<int>::max()));
  }

  // Sorted and distinct.
  std::vector<std::string> ReadNames(JsonView list, absl::string_view field,
                                     bool (*valid)(absl::string_view), absl::string_view noun) {
    std::vector<std::string> names;
    for (const JsonView name : list.elements()) {
      Require(!name.view().empty() && valid(name.view()), field,
              absl::StrCat(Quoted(name.view()), " is not ", noun));
      names.push_back(name.string());
    }
    std::sort(names.begin(), names.end());
    names.erase(std::unique(names.begin(), names.end()), names.end());
    return names;
  }

  std::optional<FluxSpec> ReadFlux() {
    const JsonView json = spec_["flux"];
    if (json.is_null()) return std::nullopt;
    FluxSpec flux{.controller = json["controller"].string(),
                  .ns = json["namespace"].is_null() ? "flux-system" : json["namespace"].string(),
                  .shards = ReadNames(json["shards"], "flux.shards", IsLabelValue,
                                      "a label value, such as \"shard1\""),
                  .rebalance = json["rebalance"].boolean().value_or(false)};
    Require(IsDnsLabel(flux.controller), "flux.controller",
            "must name a controller, such as \"kustomize-controller\"");
    Require(IsDnsLabel(flux.ns), "flux.namespace", "must name the namespace that Flux runs in");
    Require(!flux.shards.empty(), "flux.shards", "must list at least one shard");
    return flux;
  }

 private:
  void AddResource(JsonView entry, Role role, std::vector<RingResourceSpec>& resources) {
    GroupResource name{entry["group"].string(), entry["resource"].string()};
    Require(name.group.empty() || IsDnsSubdomain(name.group), "resources",
            absl::StrCat(Quoted(name.group),
                         " is not an API group; give it without a version, "
                         "such as \"apps\", or \"\" for the core group"));
    Require(IsDnsLabel(name.resource), "resources",
            absl::StrCat(Quoted(name.resource),
                         " is not a resource; give the plural in lower "
                         "case, such as \"deployments\""));
    const auto same = [&](const RingResourceSpec& other) { return other.name == name; };
    const auto known = std::find_if(resources.begin(), resources.end(), same);
    if (known == resources.end()) return resources.push_back({std::move(name), role});
    if (known->role != role) known->listed_both_ways = true;
  }

  JsonView spec_;
  absl::Status status_;
};

void CheckFluxRing(const RingSpec& ring, SpecReader& reader) {
  constexpr absl::string_view kSources =
      "Flux's sources cannot be sharded, because a HelmChart must stay with its repository and "
      "nothing in its metadata says which that is; shard kustomize-controller or helm-controller";
  reader.Require(ring.flux->controller != "source-controller", "flux.controller", kSources);
  reader.Require(!ring.moves_whole_families(),
                 ring.children_lead_time ? "childrenLeadTime" : "partitionBy",
                 "a Flux controller filters only its own kind, so it has no families to move; "
                 "remove childrenLeadTime, and do not partition by RootOwner");
  for (const RingResourceSpec& resource : ring.resources) {
    reader.Require(resource.name.group != "source.toolkit.fluxcd.io", "resources", kSources);
    reader.Require(resource.role == Role::kMain, "resources",
                   "a Flux controller filters only its own kind; remove controlledResources");
  }
}

}  // namespace

const ApiResource& RingResource() {
  static const ApiResource kResource{"sharding.timebertt.dev", "v1alpha1", "controllerrings",
                                     "ControllerRing", false};
  return kResource;
}

absl::string_view PartitionName(PartitionBy partition_by) {
  return kPartitionNames.at(static_cast<size_t>(partition_by));
}

absl::string_view AlgorithmName(Algorithm algorithm) {
  return kAlgorithmNames.at(static_cast<size_t>(algorithm));
}

absl::StatusOr<Algorithm> ParseAlgorithm(absl::string_view name) {
  for (size_t i = 0; i < kAlgorithmNames.size(); ++i) {
    if (kAlgorithmNames[i] == name) return static_cast<Algorithm>(i);
  }
  return absl::InvalidArgumentError(
      absl::StrCat("there is no algorithm ", Quoted(name), "; write ", OneOf(kAlgorithmNames)));
}

absl::StatusOr<RingSpec> ParseRing(JsonView ring, const Selector& default_namespace_selector) {
  if (absl::Status whole = CheckNotPruned(ring); !whole.ok()) return whole;
  const JsonView spec = ring["spec"];
  SpecReader reader(spec);
  RingSpec parsed{
      .name = ring["metadata"]["name"].string(),
      .resources = reader.ReadResources(),
      .namespace_selector =
          reader.ReadSelector("namespaceSelector").value_or(default_namespace_selector),
      .object_selector = reader.ReadSelector("objectSelector").value_or(Selector()),
      .partition_by = static_cast<PartitionBy>(reader.ReadChoice("partitionBy", kPartitionNames)),
      .algorithm = static_cast<Algorithm>(reader.ReadChoice("algorithm", kAlgorithmNames)),
      .admission_policy = spec["admissionPolicy"].boolean().value_or(false),
      .failover_grace_period = reader.ReadDuration("failoverGracePeriod"),
      .missing_lease_timeout = reader.ReadDuration("missingLeaseTimeout"),
      .max_concurrent_drains = reader.ReadDrainBudget(),
      .paused = spec["paused"].boolean().value_or(false),
      .flux = reader.ReadFlux(),
      .lease_namespaces = reader.ReadNames(spec["leaseNamespaces"], "leaseNamespaces", IsDnsLabel,
                                           "the name of a namespace")};
  parsed.sets_namespace_selector = !spec["namespaceSelector"].is_null();
  if (!spec["childrenLeadTime"].is_null()) {
    parsed.children_lead_time = reader.ReadDuration("childrenLeadTime");
  }
  if (std::optional<Selector> provided = reader.ReadSelector("clusterSelector")) {
    parsed.cluster_selector = {*std::move(provided),
                               spec["clusterSelector"]["includeControlCluster"].boolean() == true};
  }
  reader.Require(!parsed.admission_policy || parsed.algorithm == Algorithm::kRendezvous,
                 "admissionPolicy", "needs spec.algorithm: Rendezvous");
  if (parsed.flux) CheckFluxRing(parsed, reader);

  if (parsed.name.empty() || !IsLabelValue(parsed.name)) {
    return absl::InvalidArgumentError(
        "metadata.name: becomes part of a label, so it must have 1 to 63 characters");
  }
  if (!reader.status().ok()) return reader.status();
  return parsed;
}

Selector DefaultNamespaceSelector(absl::string_view own_namespace) {
  return Selector().And({.key = std::string(kNamespaceNameLabel),
                         .op = Requirement::Operator::kNotIn,
                         .values = {"kube-system", std::string(own_namespace)}});
}

}  // namespace sharder
