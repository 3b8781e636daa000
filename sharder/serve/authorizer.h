// Asks the API server who a bearer token stands for, and whether they may read /metrics.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "sharder/kube/api_client.h"

namespace sharder {

class Authorizer {
 public:
  // OK, kUnauthenticated, kPermissionDenied, kResourceExhausted if too many reviews are under way,
  // or kUnavailable if the API server gave no verdict.
  using Callback = std::function<void(const absl::Status&)>;

  static constexpr absl::Duration kAllowFor = absl::Minutes(1);
  static constexpr absl::Duration kDenyFor = absl::Seconds(10);
  static constexpr int kMaxReviews = 8;

  // `client` must outlive it, and it must outlive its Handles.
  explicit Authorizer(ApiClient& client) : client_(client) {}

  // `authorization` is the value of the header. Verdicts are remembered for a short while.
  [[nodiscard]] Handle Authorize(absl::string_view authorization, Callback done);

 private:
  class Review;

  struct Ruling {
    absl::Status status;
    Instant until;
  };

  void Remember(const std::string& digest, const absl::Status& status);

  ApiClient& client_;
  std::map<std::string, Ruling> rulings_;  // By a token's digest: the token is not kept.
  int reviews_ = 0;
};

}  // namespace sharder
