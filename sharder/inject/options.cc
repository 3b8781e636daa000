#include "sharder/inject/options.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "sharder/api/names.h"
#include "sharder/base/text.h"

namespace sharder {

absl::Status CheckOptions(const InjectOptions& options) {
  const auto wrong = [](const auto&... parts) {
    return absl::InvalidArgumentError(absl::StrCat(parts...));
  };
  if (options.ring.empty()) return wrong("--ring is missing; name the ControllerRing to join");
  if (!IsLabelValue(options.ring) || !IsDnsSubdomain(options.ring)) {
    return wrong("--ring must be the name of a ControllerRing, not ", Quoted(options.ring));
  }
  if (!options.ns.empty() && !IsDnsLabel(options.ns)) {
    return wrong("--namespace must be the name of a namespace, not ", Quoted(options.ns));
  }
  std::vector<std::string> words = options.entrypoint;
  words.push_back(options.image);
  for (const std::string& flag : options.wrapper_flags) {
    if (!absl::StartsWith(flag, "--") || !absl::StrContains(flag, '=')) {
      return wrong("--wrapper-flag must be --NAME=VALUE, not ", Quoted(flag));
    }
    words.push_back(flag);
  }
  for (const std::string& word : words) {
    if (Printable(word) != word)
      return wrong(Quoted(word), " has a control character or is not UTF-8");
  }
  return absl::OkStatus();
}

}  // namespace sharder
