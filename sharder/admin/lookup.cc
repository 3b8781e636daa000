#include "sharder/admin/lookup.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sharder/admin/survey.h"
#include "sharder/base/text.h"
#include "sharder/kube/wire/codec.h"

namespace sharder {
namespace {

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
    finding_.object = ParseObjectMeta(document->root());
    finding_.created = CreationTime(document->root()).value_or(absl::InfinitePast());

    const std::optional<ObjectId> owner = site().OwnerOf(finding_.object);
    if (site().IsMain(request_.id.resource) || !owner) return Decide(document->root());
    call_ = Get(*owner, Accept::kMetadata, [this, id = *owner](auto owner_reply) {
      OnOwner(id, DecodeMetadata(std::move(owner_reply)));
    });
  }

  void OnOwner(const ObjectId& id, absl::StatusOr<ObjectMeta> owner) {
    if (!owner.ok() && !absl::IsNotFound(owner.status())) return Fail(id, owner.status());
    if (owner.ok() && Controls(*owner, finding_.object)) finding_.owner = *std::move(owner);
    Decide(JsonView());  // Rings that review writes have no controlled resources.
  }

  void Decide(JsonView whole) {
    finding_.decision = DecideAsDaemon(backend_, site(), request_.id.resource, finding_.object,
                                       whole, finding_.owner ? &*finding_.owner : nullptr);
    std::exchange(done_, nullptr)(std::move(finding_));
  }

  void Fail(const ObjectId& id, const absl::Status& status) {
    const std::string what =
        absl::StrCat(site().api(id.resource).name().ToString(), " ",
                     Quoted(QualifiedName(id.ns, id.name)), " in ", ClusterPhrase(site().cluster));
    std::exchange(done_, nullptr)(
        absl::IsNotFound(status) ? absl::NotFoundError(absl::StrCat("there is no object ", what))
                                 : absl::FailedPreconditionError(absl::StrCat(
                                       "the sharder cannot get ", what, ": ", status.message())));
  }

  const Backend& backend_;
  const LookupRequest request_;
  Reply<Finding> done_;
  Finding finding_;
  Handle call_;
};

}  // namespace

Handle LookUp(const Backend& backend, LookupRequest request, Reply<Finding> done) {
  return std::make_unique<Lookup>(backend, std::move(request), std::move(done));
}

}  // namespace sharder
