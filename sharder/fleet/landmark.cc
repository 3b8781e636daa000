#include "sharder/fleet/landmark.h"

#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "sharder/base/assert.h"
#include "sharder/kube/query.h"
#include "sharder/kube/wire/codec.h"

namespace sharder {
namespace {

constexpr absl::string_view kLandmarkName = "kube-system";
constexpr absl::Duration kSpanReadTimeout = absl::Seconds(5);

absl::StatusOr<Landmark> DecodeLandmark(absl::StatusOr<HttpResponse> reply) {
  if (!reply.ok()) return reply.status();
  const absl::StatusOr<ObjectList> list = DecodeList(std::move(reply->body));
  if (!list.ok()) return list.status();
  for (const Object& ns : list->objects) {
    if (ns.meta.name != kLandmarkName || ns.meta.uid.empty()) continue;
    Landmark landmark{.uid = ns.meta.uid};
    if (int64_t version = 0; absl::SimpleAtoi(list->resource_version, &version)) {
      landmark.version = version;
    }
    return landmark;
  }
  return absl::NotFoundError(absl::StrCat("it shows no namespace ", kLandmarkName));
}

// Asks all, and when the last has answered, asks all again. The instant is between the rounds.
class SpanReader final : public Operation {
 public:
  SpanReader(std::vector<std::shared_ptr<ApiClient>> clients, std::string uid,
             std::function<void(VersionSpans)> done)
      : clients_(std::move(clients)),
        uid_(std::move(uid)),
        done_(std::move(done)),
        spans_(clients_.size(), VersionSpan()) {
    SHARDER_ASSERT(!clients_.empty());
    Ask(&VersionSpan::from);
  }

 private:
  using Bound = int64_t VersionSpan::*;

  void Ask(Bound bound) {
    for (size_t index = 0; index < clients_.size(); ++index) {
      if (!spans_[index]) continue;
      ++unanswered_;
      requests_.push_back(ReadLandmark(
          *clients_[index], kSpanReadTimeout,
          [=, this](const absl::StatusOr<Landmark>& found) { OnAnswer(index, bound, found); }));
    }
  }

  void OnAnswer(size_t index, Bound bound, const absl::StatusOr<Landmark>& found) {
    std::optional<VersionSpan>& span = spans_[index];
    if (!found.ok() || found->uid != uid_) {
      span.reset();
    } else if (span && found->version) {
      (*span).*bound = *found->version;
    }
    if (--unanswered_ == 0 && bound == &VersionSpan::from) Ask(&VersionSpan::to);
    if (unanswered_ == 0) std::exchange(done_, nullptr)(std::move(spans_));
  }

  const std::vector<std::shared_ptr<ApiClient>> clients_;
  const std::string uid_;
  std::function<void(VersionSpans)> done_;
  VersionSpans spans_;
  int unanswered_ = 0;
  std::vector<Handle> requests_;
};

}  // namespace

Handle ReadLandmark(ApiClient& client, absl::Duration timeout,
                    std::function<void(absl::StatusOr<Landmark>)> done) {
  const Query query{.resource = NamespaceResource(),
                    .field_selector = absl::StrCat("metadata.name=", kLandmarkName)};
  return client.Call({.target = query.Target("limit=500"),
                      .accept = Accept::kMetadataList,
                      .timeout = timeout,
                      .is_list = true},
                     [done = std::move(done)](absl::StatusOr<HttpResponse> reply) {
                       done(DecodeLandmark(std::move(reply)));
                     });
}

Handle ReadVersionSpans(std::vector<std::shared_ptr<ApiClient>> clients, std::string uid,
                        std::function<void(VersionSpans)> done) {
  return std::make_unique<SpanReader>(std::move(clients), std::move(uid), std::move(done));
}

}  // namespace sharder
