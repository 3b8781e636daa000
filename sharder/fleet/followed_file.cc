#include "sharder/fleet/followed_file.h"

#include <utility>

#include "sharder/base/text.h"

namespace sharder {
namespace {

constexpr absl::Duration kFilePollPeriod = absl::Seconds(1);
// A change counts once it is read twice, so that a file is not taken in the middle of a write.
constexpr absl::Duration kFileSettleTime = absl::Milliseconds(200);

}  // namespace

FollowedFile::FollowedFile(Env& env, std::string path, size_t max_bytes, Callback on_change)
    : env_(env),
      path_(std::move(path)),
      max_bytes_(max_bytes),
      on_change_(std::move(on_change)),
      poll_(env, [this] { Poll(); }) {
  poll_.RingSoon();
}

void FollowedFile::Poll() {
  const auto bytes = env_.ReadFile(path_, max_bytes_);
  const uint64_t digest = bytes.ok() ? Fingerprint(*bytes) : 0;
  const bool settled = std::exchange(seen_, digest) == digest || !synced();
  poll_.RingAfter(settled ? kFilePollPeriod : kFileSettleTime);
  if (!settled || (digest == applied_ && env_.Now() < repeat_at_)) return;
  applied_ = digest;
  repeat_at_ = Instant::Future();
  on_change_(bytes);
}

}  // namespace sharder
