#include "sharder/serve/authorizer.h"

#include <openssl/sha.h>

#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "sharder/base/json.h"
#include "sharder/base/text.h"

namespace sharder {
namespace {

constexpr size_t kMaxRulings = 256;

std::string TokenDigest(absl::string_view token) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256(reinterpret_cast<const unsigned char*>(token.data()), token.size(),
         reinterpret_cast<unsigned char*>(digest.data()));
  return digest;
}

Json StringList(JsonView list) {
  std::vector<Json> strings;
  for (const JsonView element : list.elements()) strings.emplace_back(element.view());
  return Json::Array(strings);
}

Json AccessReviewSpec(JsonView user) {
  Json::Members extra;
  for (const auto& [key, values] : user["extra"].members()) {
    extra.emplace_back(key, StringList(values));
  }
  return Json::Object(
      {{"user", user["username"].view()},
       {"uid", user["uid"].view()},
       {"groups", StringList(user["groups"])},
       {"extra", Json::Object(extra)},
       {"nonResourceAttributes", Json::Object({{"verb", "get"}, {"path", "/metrics"}})}});
}

}  // namespace

class Authorizer::Review final : public Operation {
 public:
  Review(Authorizer& owner, absl::string_view token, Callback done)
      : owner_(owner), digest_(TokenDigest(token)), done_(std::move(done)) {
    ++owner_.reviews_;
    Create("authentication.k8s.io/v1", "TokenReview", Json::Object({{"token", token}}),
           &Review::OnAuthenticated);
  }
  ~Review() override { --owner_.reviews_; }

 private:
  void Create(absl::string_view version, absl::string_view kind, const Json& spec,
              void (Review::*next)(JsonView status)) {
    const std::string resource = absl::StrCat(absl::AsciiStrToLower(kind), "s");
    call_ = owner_.client_.Call(
        {.method = "POST",
         .target = absl::StrCat("/apis/", version, "/", resource),
         .body = Json::Object({{"apiVersion", version}, {"kind", kind}, {"spec", spec}}).text(),
         .timeout = absl::Seconds(4)},
        [this, resource, next](absl::StatusOr<HttpResponse> reply) {
          const absl::StatusOr<JsonDocument> review =
              reply.ok() ? JsonDocument::Parse(std::move(reply->body)) : reply.status();
          if (review.ok()) {
            (this->*next)(review->root()["status"]);
          } else {
            Finish(absl::UnavailableError(
                absl::StrCat("cannot create ", resource, ": ", review.status().message())));
          }
        });
  }

  void OnAuthenticated(JsonView status) {
    if (!status["authenticated"].boolean().value_or(false)) {
      Rule(absl::UnauthenticatedError("the bearer token is not valid"));
      return;
    }
    user_ = status["user"]["username"].string();
    Create("authorization.k8s.io/v1", "SubjectAccessReview", AccessReviewSpec(status["user"]),
           &Review::OnAuthorized);
  }

  void OnAuthorized(JsonView status) {
    Rule(status["allowed"].boolean().value_or(false)
             ? absl::OkStatus()
             : absl::PermissionDeniedError(absl::StrCat(
                   R"(grant "get" on the non-resource URL /metrics to )", Quoted(user_))));
  }

  void Rule(const absl::Status& status) {
    owner_.Remember(digest_, status);
    Finish(status);
  }

  void Finish(const absl::Status& status) { std::exchange(done_, nullptr)(status); }

  Authorizer& owner_;
  std::string digest_;
  Callback done_;
  std::string user_;
  Handle call_;
};

Handle Authorizer::Authorize(absl::string_view authorization, Callback done) {
  Env& env = client_.env();
  const auto answer = [&](const absl::Status& status) {
    return env.After(absl::ZeroDuration(), [done = std::move(done), status] { done(status); });
  };
  constexpr absl::string_view kScheme = "Bearer ";
  const absl::string_view token =
      absl::StartsWithIgnoreCase(authorization, kScheme)
          ? absl::StripAsciiWhitespace(authorization.substr(kScheme.size()))
          : "";
  if (token.empty()) {
    return answer(absl::UnauthenticatedError(R"(send the header "Authorization: Bearer TOKEN")"));
  }
  if (const auto known = rulings_.find(TokenDigest(token));
      known != rulings_.end() && env.Now() < known->second.until) {
    return answer(known->second.status);
  }
  if (reviews_ >= kMaxReviews) {
    return answer(absl::ResourceExhaustedError("too many tokens are being reviewed; try again"));
  }
  return std::make_unique<Review>(*this, token, std::move(done));
}

void Authorizer::Remember(const std::string& digest, const absl::Status& status) {
  const Instant now = client_.env().Now();
  if (rulings_.size() >= kMaxRulings) {
    // A run of bad tokens must not push the good ones out.
    std::erase_if(rulings_, [now](const auto& entry) {
      return !entry.second.status.ok() || entry.second.until <= now;
    });
  }
  if (rulings_.size() < kMaxRulings) {
    rulings_[digest] = {status, now + (status.ok() ? kAllowFor : kDenyFor)};
  }
}

}  // namespace sharder
