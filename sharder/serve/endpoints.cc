#include "sharder/serve/endpoints.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace sharder {
namespace {

ServerReply Refusal(const absl::Status& status, Logger& log) {
  switch (status.code()) {
    case absl::StatusCode::kUnauthenticated:
      return {401, absl::StrCat("Unauthorized: ", status.message(), "\n")};
    case absl::StatusCode::kPermissionDenied:
      return {403, absl::StrCat("Forbidden: ", status.message(), "\n")};
    case absl::StatusCode::kResourceExhausted:
      return {429, absl::StrCat("Too Many Requests: ", status.message(), "\n")};
    default:
      // The cause tells of our own identity and network, and the caller is still a stranger.
      log.Error("Cannot authorize a request for metrics", {{"error", status}});
      return {500, "The token could not be reviewed; the sharder's log says why\n"};
  }
}

}  // namespace

RequestHandler HealthHandler(std::function<bool()> ready) {
  return [ready = std::move(ready)](const ServerRequest& request, const ReplyCallback& reply) {
    const absl::string_view path = absl::StripSuffix(request.path, "/");
    if (path != "/healthz" && path != "/readyz") {
      reply({404, "Not Found: try /healthz or /readyz\n"});
    } else if (path == "/readyz" && !ready()) {
      reply({503, "The control cluster has not answered yet\n"});
    } else {
      reply({200, "ok"});
    }
    return Handle();
  };
}

RequestHandler MetricsHandler(std::function<std::string()> scrape, Authorizer* authorizer,
                              Logger& log) {
  return [scrape = std::move(scrape), authorizer, &log](const ServerRequest& request,
                                                        const ReplyCallback& reply) {
    const auto answer = [scrape, reply, &log](const absl::Status& status) {
      reply(status.ok() ? ServerReply{200, scrape(), "text/plain; version=0.0.4; charset=utf-8"}
                        : Refusal(status, log));
    };
    if (request.path != "/metrics") {
      reply({404, "Not Found: try /metrics\n"});
    } else if (authorizer == nullptr) {
      answer(absl::OkStatus());
    } else {
      return authorizer->Authorize(request.authorization, answer);
    }
    return Handle();
  };
}

}  // namespace sharder
