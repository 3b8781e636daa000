#include "sharder/base/host.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace sharder {
namespace {

absl::Status LastFileError() {
  const int error = errno;
  return {absl::ErrnoToStatusCode(error), std::generic_category().message(error)};
}

}  // namespace

absl::StatusOr<std::string> ReadLocalFile(const std::string& path, size_t max_bytes) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return LastFileError();
  const absl::Cleanup closer = [file] { close(file); };
  // Its size is not asked for: a pipe, as in `--config <(...)`, has none.
  std::string content;
  std::array<char, 16384> buffer{};
  while (content.size() <= max_bytes) {
    const ssize_t count = read(file, buffer.data(), buffer.size());
    if (count == 0) return content;
    if (count < 0 && errno != EINTR) return LastFileError();
    if (count > 0) content.append(buffer.data(), count);
  }
  return absl::ResourceExhaustedError(
      absl::StrCat("larger than the limit of ", max_bytes, " bytes"));
}

Host Host::Real() {
  Host host{.read_file = ReadLocalFile};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::pair<std::string, std::string> variable =
        absl::StrSplit(*entry, absl::MaxSplits('=', 1));
    host.variables.insert(variable);
  }
  return host;
}

Host Host::Of(Env& env, std::map<std::string, std::string> variables) {
  return {.variables = std::move(variables),
          .read_file = [&env](const std::string& path, size_t max_bytes) {
            return env.ReadFile(path, max_bytes);
          }};
}

std::string Host::Variable(const std::string& name) const {
  const auto found = variables.find(name);
  return found == variables.end() ? "" : found->second;
}

}  // namespace sharder
