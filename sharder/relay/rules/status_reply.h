// The relay's own errors, in the form that every Kubernetes client understands.
#pragma once

#include "absl/strings/string_view.h"
#include "sharder/relay/http/message.h"

namespace sharder {

HttpMessage StatusReply(int code, absl::string_view message);

}  // namespace sharder
