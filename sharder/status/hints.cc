#include "sharder/status/hints.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "sharder/base/text.h"
#include "sharder/protocol/decide.h"
#include "sharder/protocol/labels.h"
#include "sharder/yaml/suggest.h"

namespace sharder {
namespace {

constexpr int kMaxExamplesOfHint = 3;

std::optional<std::string> DescribePin(const RingView& ring, const ObjectMeta& object) {
  const absl::string_view pin = PinOf(ring, object);
  if (pin.empty() || ring.Find(pin) != nullptr) return std::nullopt;
  const absl::string_view shard = ShardOf(ring, object);
  return absl::StrCat(" is pinned to ", Quoted(pin), ", which is no shard of the ring, and ",
                      shard.empty() ? "has no shard yet" : "is on " + Quoted(shard), "; ",
                      Suggestion(pin, ring.available()));
}

std::optional<std::string> DescribeOwners(const Site& site, const ObjectMeta& child) {
  if (child.controller || !ShardOf(site.ring(), child).empty()) return std::nullopt;
  for (const OwnerRef& owner : child.other_owners) {
    const auto is_owner = [&](const SiteResource& resource) {
      return resource.served && resource.spec.role == Role::kMain &&
             resource.api.group == owner.group && resource.api.kind == owner.kind;
    };
    if (absl::c_none_of(site.resources, is_owner)) continue;
    return absl::StrCat(" is owned by ", owner.kind, " ", Quoted(owner.name),
                        ", but that owner reference lacks `controller: true`, so it gets no label "
                        "and no shard will see it; set that where it is created");
  }
  return std::nullopt;
}

std::string DescribeNamespaces(const RingSpec& ring) {
  const std::string selector = ring.namespace_selector.ToString();
  return ring.sets_namespace_selector
             ? absl::StrCat("spec.namespaceSelector (", selector, ")")
             : absl::StrCat("the default of spec.namespaceSelector (", selector, ")");
}

}  // namespace

std::vector<Problem> HintsAboutRing(const RingView& ring) {
  std::vector<Problem> hints;
  if (ring.spec().resources.empty()) {
    hints.push_back({ProblemKind::kNoResources,
                     "the ring has no resources, so nothing is sharded; list them in "
                     "spec.resources"});
  }
  if (ring.spec().algorithm == Algorithm::kRendezvous) return hints;
  for (const Shard& shard : ring.shards()) {
    if (shard.weight == 1) continue;
    AddExample({ProblemKind::kWeightIgnored,
                absl::StrCat("shard ", Quoted(shard.name), " has the weight ", shard.weight,
                             ", which has no effect under algorithm: Ring; set spec.algorithm to "
                             "Rendezvous, which moves most objects once")},
               hints);
  }
  return hints;
}

std::optional<Problem> HintAboutObject(const Site& site, size_t resource,
                                       const ObjectMeta& object) {
  const bool main = site.IsMain(resource);
  const auto text = main ? DescribePin(site.ring(), object) : DescribeOwners(site, object);
  if (!text || !site.Covers(resource, object)) return std::nullopt;
  return Problem{.kind = main ? ProblemKind::kUnknownPin : ProblemKind::kNoControllerReference,
                 .message = Printable(site.Describe(ObjectId::Of(resource, object)) + *text),
                 .cluster = site.cluster,
                 .resource = site.resources[resource].spec.name.ToString(),
                 .object = QualifiedName(object.ns, object.name)};
}

bool HasEnoughExamples(ProblemKind kind, const std::vector<Problem>& hints) {
  const auto alike = [kind](const Problem& hint) { return hint.kind == kind; };
  return absl::c_count_if(hints, alike) >= kMaxExamplesOfHint;
}

void AddExample(Problem hint, std::vector<Problem>& hints) {
  if (!HasEnoughExamples(hint.kind, hints)) hints.push_back(std::move(hint));
}

std::optional<StrayLeaseHint> HintAboutLease(const ObjectMeta& lease,
                                             const std::vector<std::string>& rings) {
  const std::string* ring = FindLabel(lease.labels, kRingLabel);
  if (ring == nullptr || absl::c_binary_search(rings, *ring)) return std::nullopt;
  const std::string name = QualifiedName(lease.ns, lease.name);
  return StrayLeaseHint{
      Nearest(*ring, rings),
      {.kind = ProblemKind::kUnknownRing,
       .message = absl::StrCat("Lease ", Quoted(name), " is labelled for the ring ", Quoted(*ring),
                               ", which does not exist, so its shard gets no objects; ",
                               rings.empty() ? "create the ring" : Suggestion(*ring, rings)),
       .resource = LeaseResource().name().ToString(),
       .object = name}};
}

void Selection::Count(const Site& site, size_t resource, const ObjectMeta& object, int change) {
  if (!site.Covers(resource, object)) {
    other_namespace += change;
  } else {
    (site.ring().spec().object_selector.Matches(object.labels) ? selected : other_labels) += change;
  }
}

void Selection::Add(const Selection& more) {
  selected += more.selected;
  other_namespace += more.other_namespace;
  other_labels += more.other_labels;
}

std::optional<Problem> Selection::Hint(const RingSpec& ring) const {
  if (selected > 0 || other_namespace + other_labels <= 0) return std::nullopt;
  std::string message = "the ring selects none of its resources' objects: ";
  if (other_labels > 0) {
    absl::StrAppend(&message, "spec.objectSelector (", ring.object_selector.ToString(),
                    ") leaves out ", CountOf(other_labels, "object"),
                    other_namespace > 0 ? ", and " : "");
  }
  if (other_namespace > 0) {
    absl::StrAppend(&message, DescribeNamespaces(ring), " leaves out ",
                    CountOf(other_namespace, "object"));
  }
  absl::StrAppend(&message, other_labels > 0 || ring.sets_namespace_selector
                                ? "; correct the selector, or the labels that it asks for"
                                : "; set spec.namespaceSelector, to {} for all namespaces");
  return Problem{ProblemKind::kNothingSelected, std::move(message)};
}

}  // namespace sharder
