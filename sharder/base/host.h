// What a process finds around it when it starts: environment variables and files.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "sharder/base/env.h"

namespace sharder {

// Reads from the real file system. An error does not repeat the path.
absl::StatusOr<std::string> ReadLocalFile(const std::string& path, size_t max_bytes);

struct Host {
  // This process's variables and the real file system, for use before there is an Env.
  static Host Real();
  // The files of `env`, which must outlive the result.
  static Host Of(Env& env, std::map<std::string, std::string> variables = {});

  // Empty if it is not set.
  std::string Variable(const std::string& name) const;

  std::map<std::string, std::string> variables;
  // As Env::ReadFile. A file that does not exist is kNotFound.
  std::function<absl::StatusOr<std::string>(const std::string& path, size_t max_bytes)> read_file;
};

}  // namespace sharder
