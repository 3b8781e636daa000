// What `sharderctl inject` was told. What is empty is taken from an earlier injection, if there is
// one.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace sharder {

// On a pod template it says how to undo the injection, and on a role whose it is.
inline constexpr char kInjectedAnnotation[] = "alpha.sharding.timebertt.dev/injected";

struct InjectOptions {
  std::string ring;
  std::string container;
  std::vector<std::string> entrypoint;
  std::string image;
  std::string default_image;
  std::string ns;
  std::vector<std::string> wrapper_flags;
};

absl::Status CheckOptions(const InjectOptions& options);

}  // namespace sharder
