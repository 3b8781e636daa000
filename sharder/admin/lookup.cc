#include "sharder/admin/lookup.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sharder/admin/fresh_read.h"
#include "sharder/admin/survey.h"
#include "sharder/base/text.h"
#include "sharder/kube/wire/metadata.h"

namespace sharder {
namespace {

class Lookup : public Operation {
 public:
  Lookup(const Backend& backend, LookupRequest request, Reply<Finding> done)
      : backend_(backend), request_(std::move(request)), done_(std::move(done)) {
    // The whole object, as a review needs its status. Nothing but its metadata is kept.
    call_ = Get(site().api(request_.resource), request_.name, Accept::kJson,
                [this](absl::StatusOr<HttpResponse> reply) { OnObject(std::move(reply)); });
  }

 private:
  const Site& site() const { return *request_.cluster.site; }

  Handle Get(const ApiResource& resource, const std::string& name, Accept accept,
             ApiCallback done) {
    const absl::Duration left = request_.deadline - backend_.env.Now();
    return request_.cluster.client->Call(
        {.target = resource.Path(resource.namespaced ? request_.ns : "", name),
         .accept = accept,
         .timeout = std::clamp(left, absl::Milliseconds(1), kClusterPatience)},
        std::move(done));
  }

  void OnObject(absl::StatusOr<HttpResponse> reply) {
    if (!reply.ok()) return Fail(site().api(request_.resource), request_.name, reply.status());
    const absl::StatusOr<JsonDocument> document = JsonDocument::Parse(std::move(reply->body));
    if (!document.ok())
      return Fail(site().api(request_.resource), request_.name, document.status());
    finding_.object = ParseObjectMeta(document->root());
    finding_.created = ParseTimestamp(document->root()["metadata"]["creationTimestamp"].view());

    const std::optional<ObjectId> owner_id =
        site().IsMain(request_.resource) ? std::nullopt : site().OwnerOf(finding_.object);
    if (!owner_id) return Decide(document->root());
    const ApiResource* owner = &site().api(owner_id->resource);
    call_ = Get(*owner, finding_.object.controller->name, Accept::kMetadata,
                [this, owner](absl::StatusOr<HttpResponse> owner_reply) {
                  OnOwner(*owner, DecodeMetadata(std::move(owner_reply)));
                });
  }

  void OnOwner(const ApiResource& resource, absl::StatusOr<ObjectMeta> owner) {
    if (!owner.ok() && !absl::IsNotFound(owner.status())) {
      return Fail(resource, finding_.object.controller->name, owner.status());
    }
    if (owner.ok() && Controls(*owner, finding_.object)) finding_.owner = *std::move(owner);
    Decide(JsonView());  // Rings that review writes have no controlled resources.
  }

  void Decide(JsonView whole) {
    finding_.decision = DecideAsDaemon(backend_, site(), request_.resource, finding_.object, whole,
                                       finding_.owner ? &*finding_.owner : nullptr);
    std::exchange(done_, nullptr)(std::move(finding_));
  }

  void Fail(const ApiResource& resource, const std::string& name, const absl::Status& status) {
    const std::string what =
        absl::StrCat(resource.name().ToString(), " ", Quoted(QualifiedName(request_.ns, name)),
                     " in ", ClusterPhrase(site().cluster));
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
