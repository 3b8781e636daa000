#include "sharder/protocol/labels.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace sharder {

LabelKeys LabelKeys::ForRing(absl::string_view ring) {
  return {.shard = absl::StrCat("shard.alpha.sharding.timebertt.dev/", ring),
          .drain = absl::StrCat("drain.alpha.sharding.timebertt.dev/", ring),
          .pin = absl::StrCat("pin.alpha.sharding.timebertt.dev/", ring),
          .next = absl::StrCat("next.alpha.sharding.timebertt.dev/", ring)};
}

bool IsRingLabelKey(absl::string_view key) {
  static const auto& prefixes = *new LabelKeys(LabelKeys::ForRing(""));
  return absl::StartsWith(key, prefixes.shard) || absl::StartsWith(key, prefixes.drain) ||
         absl::StartsWith(key, prefixes.pin) || absl::StartsWith(key, prefixes.next);
}

}  // namespace sharder
