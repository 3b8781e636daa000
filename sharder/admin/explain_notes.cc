#include "sharder/admin/explain_notes.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sharder/admin/describe.h"
#include "sharder/base/text.h"
#include "sharder/protocol/decide.h"

namespace sharder {
namespace {

std::string NameOf(const Site& site, const Finding::Link& link) {
  return absl::StrCat(site.api(link.resource).name().ToString(), " ",
                      QualifiedName(link.object.ns, link.object.name));
}

class ExplainNotes {
 public:
  ExplainNotes(const RingReport& ring, const Site& site, const Finding& finding)
      : ring_(ring), view_(*ring.view), site_(site), finding_(finding) {}

  std::vector<std::string> Collect() && {
    OnSelection();
    OnOwner();
    OnFamily();
    OnPin();
    OnShard();
    OnPace();
    OnProblems();
    return std::move(notes_);
  }

 private:
  template <typename... Parts>
  void Note(const Parts&... parts) {
    notes_.push_back(Printable(absl::StrCat(parts...)));
  }

  void OnSelection() {
    if (finding_.decision().reason != Reason::kNotSelected) return;
    const RingSpec& spec = view_.spec();
    const Finding::Link& own = finding_.chain.front();
    const Finding::Link& top = finding_.chain.back();
    const char* whose = finding_.chain.size() == 1   ? "Its"
                        : finding_.chain.size() == 2 ? "Its owner's"
                                                     : "Its root's";
    if (!site_.Covers(own.resource, own.object) || !site_.Covers(top.resource, top.object)) {
      Note(site_.Covers(own.resource, own.object) ? whose : "Its",
           " namespace does not match the ring's namespaceSelector, ",
           spec.namespace_selector.ToString(), ".");
      if (!spec.sets_namespace_selector) {
        Note("That is the default. To change it, set spec.namespaceSelector, to {} for all.");
      }
    } else if (view_.handover().Exempts(top.object)) {
      Note("Flux's own objects are left alone.");
    } else {
      Note(whose, " labels do not match the ring's objectSelector, ",
           spec.object_selector.ToString(), ".");
    }
    if (!own.decision.from.empty()) Note("It keeps its label, and will not fail over.");
  }

  void OnOwner() {
    const Finding::Link& own = finding_.chain.front();
    if (finding_.root_reason || site_.IsMain(own.resource) || !own.object.controller) return;
    if (!own.follows_owner) {
      return Note("Its owner is gone or is not of a main resource, so its key alone places it.");
    }
    const ObjectMeta& owner = finding_.chain.back().object;
    if (IsDraining(view_, owner)) {
      Note("Its owner is being drained from ", ShardOf(view_, owner),
           "; it follows once that is acknowledged.");
    }
  }

  void OnFamily() {
    const Finding::Link& own = finding_.chain.front();
    if (!finding_.root_reason || !own.decision.moves()) return;
    if (own.decision.action == Action::kWithdraw) return;
    // An object that no owner takes along moves alone if it is new, or can have no members.
    const bool is_new = own.decision.from.empty() && !IsBetweenShards(view_, own.object);
    if (!own.decision.with_owner && (is_new || !site_.MayHaveMembers(own.resource))) return;
    Note("Its family moves ",
         own.decision.needs_fence ? "together" : "once all drains in it are acknowledged",
         ", the deepest members first.");
    if (const auto& lead_time = view_.spec().children_lead_time) {
      Note("An owner arrives ", absl::FormatDuration(*lead_time),
           " after its last child, which is the childrenLeadTime.");
    }
  }

  void OnPin() {
    const Finding::Link& anchor = finding_.anchor();
    for (const Finding::Link& link : finding_.chain) {
      const absl::string_view pin = PinOf(view_, link.object);
      if (!pin.empty() && (link.follows_owner || !site_.IsMain(link.resource))) {
        Note("The pin of ", NameOf(site_, link), " to ", pin, " has no effect",
             link.follows_owner && site_.IsMain(anchor.resource)
                 ? absl::StrCat(", as it goes where its owner goes; pin ", NameOf(site_, anchor),
                                " instead.")
                 : ", as only a pin on a root of a main resource counts.");
      }
      if (&link == &anchor) break;
    }
    const absl::string_view pin = site_.IsMain(anchor.resource) ? PinOf(view_, anchor.object) : "";
    if (pin.empty() || view_.IsPlaced(pin)) return;
    const char* why = view_.IsAvailable(pin) ? "is cordoned" : "is not available";
    Note("The pin has no effect while ", pin, " ",
         view_.Find(pin) == nullptr ? "is no shard of the ring" : why, ".");
  }

  void OnShard() {
    const Decision& decision = finding_.decision();
    if (decision.reason == Reason::kShardUnknown) {
      Note("It moves once no Lease of that name has been seen for a Lease duration.");
    }
    const Shard* shard = view_.Find(decision.from);
    if (shard == nullptr || IsUnmanaged(decision)) return;
    if (shard->away) {
      Note(shard->name, " is down, so nothing reconciles it. It keeps its objects for the ",
           "failoverGracePeriod of ", absl::FormatDuration(view_.handover().grace_period()), ".");
    } else if (IsAvailable(shard->state) && shard->state != ShardState::kReady) {
      Note(shard->name, " has stopped renewing its Lease, and is about to lose its objects.");
    } else if (shard->cordoned && view_.IsPlaced(shard->name)) {
      Note(shard->name, " is cordoned, but keeps its objects as there is no other shard for them.");
    }
  }

  void OnPace() {
    const RingSpec& spec = view_.spec();
    const Decision& decision = finding_.decision();
    // The topmost object that takes this one along, which is what the budget counts.
    const Decision& head =
        std::find_if(finding_.chain.begin(), finding_.chain.end() - 1, [](const auto& link) {
          return !link.decision.with_owner;
        })->decision;
    if (decision.reason == Reason::kPaused ||
        finding_.anchor().decision.reason == Reason::kPaused) {
      Note("\"sharderctl resume ", spec.name, "\" lets it move.");
    } else if (decision.reason == Reason::kDraining) {
      Note("A drain is never forced. If this lasts, read the log of ", decision.from, ".");
    } else if (head.action == Action::kDrain && spec.max_concurrent_drains) {
      Note(decision.with_owner ? "Its family's" : "Its",
           " drain waits for room in the budget: maxConcurrentDrains is ",
           *spec.max_concurrent_drains, ".");
    }
    if (spec.partition_by == PartitionBy::kCluster && decision.from != decision.to) {
      Note("The ring is partitioned by cluster: it moves with the rest of its cluster.");
    }
  }

  // In a family, what holds up an owner may hold up its members too.
  void OnProblems() {
    const auto first = finding_.chain.begin();
    const auto last = finding_.root_reason ? finding_.chain.end() : first + 1;
    for (const Problem& problem : ring_.problems) {
      const auto applies = [&](const Finding::Link& link) {
        if (!problem.resource.empty() &&
            problem.resource != site_.api(link.resource).name().ToString()) {
          return false;
        }
        if (problem.object.empty()) return BlocksReadiness(problem.kind);
        return problem.object == QualifiedName(link.object.ns, link.object.name);
      };
      if (Concerns(problem, site_.cluster) && std::any_of(first, last, applies)) {
        Note(ProblemName(problem.kind), ": ", problem.message);
      }
    }
  }

  const RingReport& ring_;
  const RingView& view_;
  const Site& site_;
  const Finding& finding_;
  std::vector<std::string> notes_;
};

}  // namespace

std::vector<std::string> NotesOn(const RingReport& ring, const Site& site, const Finding& finding) {
  return ExplainNotes(ring, site, finding).Collect();
}

}  // namespace sharder
