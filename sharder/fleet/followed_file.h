// Tells of each new content of a file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "sharder/base/alarm.h"

namespace sharder {

// Polls the file by its path, which sees edits, renames and a volume's symlink swap alike.
class FollowedFile {
 public:
  // Is also told, once, that the file cannot be read. It must not destroy the FollowedFile.
  using Callback = std::function<void(const absl::StatusOr<std::string>& bytes)>;

  FollowedFile(Env& env, std::string path, size_t max_bytes, Callback on_change);

  // Whether the callback has been called.
  bool synced() const { return applied_.has_value(); }
  // Calls back after about this long, whether or not the file has changed.
  void RepeatAfter(absl::Duration delay) { repeat_at_ = env_.Now() + delay; }

 private:
  void Poll();

  Env& env_;
  const std::string path_;
  const size_t max_bytes_;
  const Callback on_change_;
  Alarm poll_;
  // Digests of the file, or 0 where it could not be read.
  uint64_t seen_ = 0;
  std::optional<uint64_t> applied_;
  Instant repeat_at_ = Instant::Future();
};

}  // namespace sharder
