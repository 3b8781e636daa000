#include "sharder/admin/lookup.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sharder/admin/outcome.h"
#include "sharder/admin/survey.h"
#include "sharder/base/text.h"
#include "sharder/kube/wire/codec.h"
#include "sharder/protocol/family.h"

namespace sharder {
namespace {

using RootReason = Finding::RootReason;

RootReason RootReasonOf(Lineage::End end) {
  if (end == Lineage::End::kCycle) return RootReason::kCycle;
  return end == Lineage::End::kMissingOwner ? RootReason::kMissingOwner : RootReason::kNoOwner;
}

// Ends the chain below the end of the lineage if the owners further up make no difference.
void FindFamily(const Site& site, const Lineage& lineage, Finding& finding) {
  std::vector<Decision> decisions = lineage.Decide(site);
  if (lineage.JoinsOwnerWhereItIs(site)) {
    // That is where it goes first. It should be where its owner's move will take it.
    const auto& [resource, object] = lineage.relatives().front();
    decisions.front().to = DecideMember(site, resource, object, decisions[1]).to;
  }
  for (size_t index = 0; !finding.root_reason; ++index) {
    const auto& [resource, object] = lineage.relatives()[index];
    const Decision& decision = decisions[index];
    Finding::Link& link = finding.chain.emplace_back(Finding::Link{resource, object, decision});
    if (site.IsMain(resource) && !decision.in_ring()) {
      finding.root_reason = RootReason::kNotSelected;
    } else if (index + 1 == decisions.size()) {
      finding.root_reason = RootReasonOf(lineage.end());
    } else if (decision.in_ring() && !decisions[index + 1].in_ring()) {
      finding.root_reason = RootReason::kOwnerNotInRing;
    } else {
      link.follows_owner = IsPlacedByOwner(site, resource, decision, decisions[index + 1]);
    }
  }
}

class Lookup : public Operation {
 public:
  Lookup(const Backend& backend, LookupRequest request, Reply<Finding> done)
      : backend_(backend), request_(std::move(request)), done_(std::move(done)) {
    // The whole object, as a review needs its status. Nothing but its metadata is kept.
    call_ = Get(request_.id, Accept::kJson, [this](auto reply) { OnObject(std::move(reply)); });
  }

 private:
  const Site& site() const { return *request_.cluster.site; }

  Handle Get(const ObjectId& id, Accept accept, ApiCallback done) {
    const absl::Duration left = request_.deadline - backend_.env.Now();
    return request_.cluster.client->Call(
        {.target = site().PathOf(id),
         .accept = accept,
         .timeout = std::clamp(left, absl::Milliseconds(1), kClusterTimeout)},
        std::move(done));
  }

  void OnObject(absl::StatusOr<HttpResponse> reply) {
    if (!reply.ok()) return Fail(request_.id, reply.status());
    const absl::StatusOr<JsonDocument> document = JsonDocument::Parse(std::move(reply->body));
    if (!document.ok()) return Fail(request_.id, document.status());
    const size_t resource = request_.id.resource;
    ObjectMeta object = ParseObjectMeta(document->root());
    finding_.created = CreationTime(document->root()).value_or(absl::InfinitePast());
    if (site().ring().spec().moves_whole_families()) {
      lineage_.emplace(resource, std::move(object));
      return Climb();
    }

    const std::optional<ObjectId> owner = site().OwnerOf(object);
    finding_.chain.push_back({resource, std::move(object)});
    if (site().IsMain(resource) || !owner) return Decide(document->root());
    GetOwner(*owner, [this, id = *owner](const ObjectMeta* found) {
      if (found != nullptr && Controls(*found, finding_.object())) {
        finding_.chain.front().follows_owner = true;
        finding_.chain.push_back({id.resource, *found, site().Decide(id.resource, *found)});
      }
      Decide(JsonView());  // Rings that review writes have no controlled resources.
    });
  }

  // `then` gets null if there is no such object.
  void GetOwner(const ObjectId& id, std::function<void(const ObjectMeta*)> then) {
    call_ = Get(id, Accept::kMetadata, [this, id, then = std::move(then)](auto reply) {
      const absl::StatusOr<ObjectMeta> owner = DecodeMetadata(std::move(reply));
      if (!owner.ok() && !absl::IsNotFound(owner.status())) return Fail(id, owner.status());
      then(owner.ok() ? &*owner : nullptr);
    });
  }

  void Climb() {
    if (const std::optional<ObjectId> next = lineage_->Next(site())) {
      return GetOwner(*next, [this, id = *next](const ObjectMeta* found) {
        lineage_->Add(id, found);
        Climb();
      });
    }
    FindFamily(site(), *lineage_, finding_);
    std::exchange(done_, nullptr)(std::move(finding_));
  }

  void Decide(JsonView whole) {
    Finding::Link& link = finding_.chain.front();
    link.decision = DecideAsDaemon(backend_, site(), link.resource, link.object, whole,
                                   link.follows_owner ? &finding_.chain.back().object : nullptr);
    std::exchange(done_, nullptr)(std::move(finding_));
  }

  void Fail(const ObjectId& id, const absl::Status& status) {
    const std::string what =
        absl::StrCat(site().api(id.resource).name().ToString(), " ",
                     Quoted(QualifiedName(id.ns, id.name)), " in ", ClusterPhrase(site().cluster));
    if (absl::IsNotFound(status)) {
      return std::exchange(done_, nullptr)(absl::NotFoundError("there is no object " + what));
    }
    // With a Role in each of the ring's namespaces, nothing may be read in any other.
    const bool left_out = !id.ns.empty() && !site().Covers(id.resource, {.ns = id.ns});
    std::exchange(done_, nullptr)(absl::FailedPreconditionError(
        absl::StrCat(left_out ? "the ring's namespaceSelector leaves out its namespace, and " : "",
                     backend_.reader(), " cannot get ", what, ": ", status.message())));
  }

  const Backend& backend_;
  const LookupRequest request_;
  Reply<Finding> done_;
  Finding finding_;
  std::optional<Lineage> lineage_;
  Handle call_;
};

}  // namespace

const Finding::Link& Finding::anchor() const {
  return *std::find_if(chain.begin(), chain.end(),
                       [](const Link& link) { return !link.follows_owner; });
}

Handle LookUp(const Backend& backend, LookupRequest request, Reply<Finding> done) {
  return std::make_unique<Lookup>(backend, std::move(request), std::move(done));
}

}  // namespace sharder
