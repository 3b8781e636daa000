#include "sharder/kube/api_client.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace sharder {
namespace {

// A page of a list that is larger than this is asked for again in smaller ones.
constexpr size_t kMaxReplyBytes = size_t{16} << 20;

const char* AcceptHeader(Accept accept) {
  switch (accept) {
    case Accept::kMetadata:
      return "application/vnd.kubernetes.protobuf;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,"
             "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
    case Accept::kMetadataList:
      return "application/vnd.kubernetes.protobuf;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,"
             "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
    case Accept::kAllResources:
      return "application/json;as=APIGroupDiscoveryList;g=apidiscovery.k8s.io;v=v2,"
             "application/json;as=APIGroupDiscoveryList;g=apidiscovery.k8s.io;v=v2beta1,"
             "application/json";
    case Accept::kJson:
      break;
  }
  return "application/json";
}

// As RBAC names it.
absl::string_view VerbOf(const ApiRequest& request) {
  if (request.method == "PATCH") return "patch";
  if (request.method == "POST") return "create";
  if (request.method == "PUT") return "update";
  if (request.method == "DELETE") return "delete";
  return request.is_list ? "list" : "get";
}

}  // namespace

// One call: credentials, the request, and both once more after a 401.
class ApiClient::Exchange final : public Operation {
 public:
  Exchange(ApiClient& client, ApiRequest request, std::function<void(absl::string_view)> on_data,
           ApiCallback done)
      : client_(client),
        request_(std::move(request)),
        deadline_(request_.send_by.value_or(client.env_.Now()) + request_.timeout),
        on_data_(std::move(on_data)),
        done_(std::move(done)) {
    Attempt();
  }

 private:
  bool is_write() const { return request_.method != "GET"; }
  Instant send_by() const { return request_.send_by.value_or(deadline_); }

  void Attempt() {
    if (const auto identity = client_.credentials_.Current()) return Send(identity);
    GiveUpAfter(send_by() - client_.env_.Now(),
                absl::DeadlineExceededError("timed out waiting for credentials"));
    step_ = client_.credentials_.Refresh([this](const absl::Status& status) {
      timer_.reset();
      const auto identity = status.ok() ? client_.credentials_.Current() : nullptr;
      // The source's own code must not show: a missing token file is no missing object.
      if (!identity) return Finish(MarkNeverSent(absl::UnauthenticatedError(status.message())));
      Send(identity);
    });
  }

  void Send(const std::shared_ptr<const Identity>& identity) {
    if ((is_write() && client_.write_gate_ && !client_.write_gate_()) ||
        (request_.precondition && !request_.precondition())) {
      return GiveUpAfter(absl::ZeroDuration(),
                         absl::CancelledError("not sent: its precondition no longer holds"));
    }
    HttpClient& pool = client_.PoolFor(identity);
    counted_ = false;
    auto on_reply = [this](absl::StatusOr<HttpResponse> reply) { OnReply(std::move(reply)); };
    if (!on_data_) {
      step_ = pool.Send(Build(*identity), on_reply);
      return;
    }
    // The closure has a copy of the callback, which may destroy us.
    auto on_data = [this, deliver = on_data_](absl::string_view data) {
      Count(200);
      deliver(data);
    };
    step_ = pool.Stream(Build(*identity), std::move(on_data), on_reply);
  }

  HttpRequest Build(const Identity& identity) const {
    HttpRequest http{.method = request_.method,
                     .target = request_.target,
                     .body = request_.body,
                     .deadline = deadline_,
                     .send_by = send_by(),
                     .max_reply_bytes = kMaxReplyBytes};
    const auto& configured = client_.credentials_.config().headers;
    http.headers.reserve(4 + configured.size());
    http.headers.emplace_back("Accept", AcceptHeader(request_.accept));
    http.headers.emplace_back("User-Agent", SHARDER_USER_AGENT);
    if (!http.body.empty()) http.headers.emplace_back("Content-Type", request_.content_type);
    if (!identity.bearer_token.empty()) {
      http.headers.emplace_back("Authorization", absl::StrCat("Bearer ", identity.bearer_token));
    }
    http.headers.insert(http.headers.end(), configured.begin(), configured.end());
    if (is_write()) {
      // The server gives up when we do. To it, a time-out of zero would mean its default.
      const int64_t millis =
          absl::ToInt64Milliseconds(std::min(request_.timeout, deadline_ - client_.env_.Now()));
      absl::StrAppend(&http.target, absl::StrContains(request_.target, '?') ? "&" : "?",
                      "fieldManager=", kFieldManager, "&timeout=", std::max<int64_t>(millis, 1),
                      "ms");
    }
    return http;
  }

  void OnReply(absl::StatusOr<HttpResponse> reply) {
    Count(reply.ok() ? reply->code : 0);
    if (!reply.ok()) {
      if (absl::IsUnavailable(reply.status())) client_.credentials_.Recheck();
      return Finish(std::move(reply));
    }
    if (reply->code / 100 == 2) return Finish(std::move(reply));
    if (reply->code == 401) {
      client_.credentials_.Invalidate();
      if (!std::exchange(retried_, true)) return Attempt();
    }
    Finish(ApiError(*reply));
  }

  void Count(int code) {
    if (std::exchange(counted_, true)) return;
    client_.env_.metrics().CountRequest(on_data_ ? "watch" : VerbOf(request_), code);
  }

  void GiveUpAfter(absl::Duration delay, const absl::Status& error) {
    timer_ = client_.env_.After(delay, [this, error] { Finish(MarkNeverSent(error)); });
  }

  void Finish(absl::StatusOr<HttpResponse> outcome) {
    step_.reset();
    std::exchange(done_, nullptr)(std::move(outcome));
  }

  ApiClient& client_;
  const ApiRequest request_;
  const Instant deadline_;
  const std::function<void(absl::string_view)> on_data_;  // Empty unless this is a stream.
  ApiCallback done_;
  bool retried_ = false;
  bool counted_ = false;
  Handle step_;
  Handle timer_;  // Only while the transport is not keeping the deadline for us.
};

Handle ApiClient::Call(ApiRequest request, ApiCallback done) {
  return std::make_unique<Exchange>(*this, std::move(request), nullptr, std::move(done));
}

Handle ApiClient::Stream(ApiRequest request, std::function<void(absl::string_view)> on_data,
                         ApiCallback done) {
  return std::make_unique<Exchange>(*this, std::move(request), std::move(on_data), std::move(done));
}

std::optional<absl::Time> ApiClient::credential_expiry() {
  std::shared_ptr<const Identity> identity = credentials_.Current();
  if (!identity) identity = identity_;
  return identity ? identity->expiry : std::nullopt;
}

HttpClient& ApiClient::PoolFor(const std::shared_ptr<const Identity>& identity) {
  if (!pool_ || (identity != identity_ && identity->endpoint != identity_->endpoint)) {
    pool_ = env_.NewHttpClient(identity->endpoint);
  }
  identity_ = identity;
  return *pool_;
}

}  // namespace sharder
