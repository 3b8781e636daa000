#include "sharder/kube/api_error.h"

#include <algorithm>
#include <cstdint>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/cord.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "sharder/base/text.h"

namespace sharder {
namespace {

constexpr absl::string_view kHttpCodePayload = "sharder/http-code";
constexpr absl::string_view kRetryAfterPayload = "sharder/retry-after-ms";
constexpr absl::string_view kContinuePayload = "sharder/continue";
constexpr size_t kMaxServerMessageBytes = 1024;

absl::StatusCode StatusCodeFor(int http_code) {
  switch (http_code) {
    case 400:
    case 422:
      return absl::StatusCode::kInvalidArgument;
    case 401:
      return absl::StatusCode::kUnauthenticated;
    case 403:
      return absl::StatusCode::kPermissionDenied;
    case 404:
      return absl::StatusCode::kNotFound;
    case 409:
      return absl::StatusCode::kAborted;
    case 410:
      return absl::StatusCode::kOutOfRange;
    case 429:
      return absl::StatusCode::kResourceExhausted;
    default:
      return absl::StatusCode::kUnavailable;
  }
}

// A server that cannot decode the outcome of a patch quotes all of it, with a Secret's data.
std::string WithoutQuotedObject(absl::string_view message) {
  constexpr absl::string_view kOpening = "patch: Invalid value: \"";
  const size_t opening = message.find(kOpening);
  if (opening == absl::string_view::npos) return std::string(message);
  const size_t start = opening + kOpening.size();
  size_t end = start;
  while (end < message.size() && message[end] != '"') end += message[end] == '\\' ? 2 : 1;
  return absl::StrCat(message.substr(0, start), "...", absl::ClippedSubstr(message, end));
}

int64_t NumberInPayload(const absl::Status& status, absl::string_view name) {
  const auto payload = status.GetPayload(name);
  int64_t number = 0;
  return payload && absl::SimpleAtoi(std::string(*payload), &number) ? number : 0;
}

}  // namespace

absl::Status ApiError(const ServerStatus& status) {
  const std::string message =
      Truncated(WithoutQuotedObject(status.message), kMaxServerMessageBytes);
  absl::Status error(StatusCodeFor(status.code),
                     message.empty() ? absl::StrCat("HTTP ", status.code) : Printable(message));
  error.SetPayload(kHttpCodePayload, absl::Cord(absl::StrCat(status.code)));
  if (status.retry_after > absl::ZeroDuration()) {
    const int64_t millis = absl::ToInt64Milliseconds(std::min(status.retry_after, kMaxRetryAfter));
    error.SetPayload(kRetryAfterPayload, absl::Cord(absl::StrCat(millis)));
  }
  if (!status.continue_token.empty()) {
    error.SetPayload(kContinuePayload, absl::Cord(status.continue_token));
  }
  return error;
}

absl::Status ApiError(const HttpResponse& reply) {
  ServerStatus status = DecodeStatus(reply.body).value_or(ServerStatus());
  const absl::string_view text = absl::StripAsciiWhitespace(reply.body);
  if (status.message.empty() && !text.empty() &&
      absl::StartsWith(reply.content_type, "text/plain")) {
    status.message = absl::StrCat("HTTP ", reply.code, ": ", Truncated(text, 200));
  }
  status.code = reply.code;
  status.retry_after = reply.retry_after.value_or(status.retry_after);
  return ApiError(status);
}

int HttpCodeOf(const absl::Status& status) {
  return static_cast<int>(NumberInPayload(status, kHttpCodePayload));
}

bool MayTakeEffect(const absl::Status& status) {
  const int code = HttpCodeOf(status);
  if (WasNeverSent(status) || (code >= 400 && code < 499 && code != 408)) return false;
  // Admission comes before storage. The server reports a broken webhook as its own failure.
  return !absl::StrContains(status.message(), "failed calling webhook") &&
         !absl::StartsWith(status.message(), "admission webhook");
}

std::string ContinueTokenOf(const absl::Status& status) {
  return std::string(status.GetPayload(kContinuePayload).value_or(absl::Cord()));
}

absl::Duration RetryAfterOf(const absl::Status& status) {
  return absl::Milliseconds(NumberInPayload(status, kRetryAfterPayload));
}

}  // namespace sharder
