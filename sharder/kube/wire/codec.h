// Decodes what an API server sends, whether it chose protobuf or JSON.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "sharder/api/object.h"
#include "sharder/base/http.h"
#include "sharder/base/json.h"

namespace sharder {

// Whatever cannot be decoded fails with kUnavailable, like any other reply from a broken server,
// and with a message that never quotes it.

// For a server that ignores `limit`.
inline constexpr size_t kMaxObjectsInReply = 100'000;

// The Status object that explains a failure.
struct ServerStatus {
  int code = 0;
  std::string message;
  absl::Duration retry_after;
  std::string continue_token;  // With which a list that has expired can go on, inconsistently.
};

struct ObjectList {
  std::vector<Object> objects;
  std::string resource_version;
  std::string continue_token;
  std::optional<JsonDocument> document;  // What the objects' `whole` points into.
};

struct WatchEvent {
  enum class Type { kUpdated, kRemoved, kBookmark, kError, kUnknown };
  static Type TypeNamed(absl::string_view name);

  Type type = Type::kUnknown;            // Never that in what DecodeEvent returns.
  Object object;                         // Unless kError.
  ServerStatus error;                    // With kError.
  std::optional<JsonDocument> document;  // What the object's `whole` points into.
};

enum class Encoding { kJson, kProtobuf };

// These two pass an error through. The first is for one object with Accept::kMetadata.
absl::StatusOr<ObjectMeta> DecodeMetadata(absl::StatusOr<HttpResponse> reply);
absl::StatusOr<JsonDocument> DecodeJson(absl::StatusOr<HttpResponse> reply);
absl::StatusOr<ObjectList> DecodeList(std::string body);
absl::StatusOr<WatchEvent> DecodeEvent(Encoding encoding, absl::string_view frame);
// Empty if the body is something else, such as a proxy's error page.
std::optional<ServerStatus> DecodeStatus(absl::string_view body);

}  // namespace sharder
