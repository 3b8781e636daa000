#include "sharder/kube/access_review.h"

#include <utility>

#include "sharder/kube/wire/codec.h"

namespace sharder {
namespace {

class AccessReview final : public Operation {
 public:
  AccessReview(ApiClient& client, GroupResource name, std::string ns,
               std::vector<std::string> verbs,
               std::function<void(absl::StatusOr<std::vector<std::string>>)> done)
      : client_(client),
        name_(std::move(name)),
        ns_(std::move(ns)),
        verbs_(std::move(verbs)),
        done_(std::move(done)) {
    if (verbs_.empty()) {
      step_ = client_.env().After(absl::ZeroDuration(), [this] { Finish(missing_); });
    } else {
      Ask();
    }
  }

 private:
  void Ask() {
    const Json attributes = Json::Object({{"group", name_.group},
                                          {"resource", name_.resource},
                                          {"namespace", ns_},
                                          {"verb", verbs_[next_]}});
    const Json review =
        Json::Object({{"apiVersion", "authorization.k8s.io/v1"},
                      {"kind", "SelfSubjectAccessReview"},
                      {"spec", Json::Object({{"resourceAttributes", attributes}})}});
    step_ = client_.Call({.method = "POST",
                          .target = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
                          .body = review.text()},
                         [this](absl::StatusOr<HttpResponse> reply) { OnReply(std::move(reply)); });
  }

  void OnReply(absl::StatusOr<HttpResponse> reply) {
    const absl::StatusOr<JsonDocument> review = DecodeJson(std::move(reply));
    if (!review.ok()) return Finish(review.status());
    if (review->root()["status"]["allowed"].boolean() != true) missing_.push_back(verbs_[next_]);
    if (++next_ < verbs_.size()) return Ask();
    Finish(missing_);
  }

  void Finish(absl::StatusOr<std::vector<std::string>> outcome) {
    std::exchange(done_, {})(std::move(outcome));
  }

  ApiClient& client_;
  const GroupResource name_;
  const std::string ns_;
  const std::vector<std::string> verbs_;
  std::function<void(absl::StatusOr<std::vector<std::string>>)> done_;
  size_t next_ = 0;
  std::vector<std::string> missing_;
  Handle step_;
};

}  // namespace

Handle FindMissingVerbs(ApiClient& client, GroupResource name, std::string ns,
                        std::vector<std::string> verbs,
                        std::function<void(absl::StatusOr<std::vector<std::string>>)> done) {
  return std::make_unique<AccessReview>(client, std::move(name), std::move(ns), std::move(verbs),
                                        std::move(done));
}

}  // namespace sharder
