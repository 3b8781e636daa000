#include "sharder/relay/rules/status_reply.h"

#include "absl/strings/str_cat.h"
#include "sharder/base/json.h"
#include "sharder/base/text.h"

namespace sharder {
namespace {

const char* StatusReason(int code) {
  switch (code) {
    case 400:
      return "BadRequest";
    case 401:
      return "Unauthorized";
    case 403:
      return "Forbidden";
    case 404:
      return "NotFound";
    case 409:
      return "AlreadyExists";
    case 413:
      return "RequestEntityTooLarge";
    case 415:
      return "UnsupportedMediaType";
    case 429:
      return "TooManyRequests";
    default:
      return "ServiceUnavailable";
  }
}

}  // namespace

HttpMessage StatusReply(int code, absl::string_view message) {
  return {.code = code,
          .reason = StatusReason(code),
          .headers = {{"Content-Type", "application/json"}},
          .body = Json::Object({{"kind", "Status"},
                                {"apiVersion", "v1"},
                                {"metadata", Json::Object()},
                                {"status", "Failure"},
                                {"message", absl::StrCat("sharder-run: ", Printable(message))},
                                {"reason", StatusReason(code)},
                                {"code", code}})
                      .text()};
}

}  // namespace sharder
