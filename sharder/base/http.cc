#include "sharder/base/http.h"

#include "absl/strings/cord.h"

namespace sharder {
namespace {

constexpr absl::string_view kNeverSentPayload = "sharder/never-sent";

}  // namespace

absl::Status MarkNeverSent(absl::Status error) {
  error.SetPayload(kNeverSentPayload, absl::Cord());
  return error;
}

bool WasNeverSent(const absl::Status& error) {
  return error.GetPayload(kNeverSentPayload).has_value();
}

}  // namespace sharder
