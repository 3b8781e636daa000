// The path and query of a request, read as the API server reads them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace sharder {

class ApiTarget {
 public:
  // Fails where the API server could read it in another way, and drop a selector with it.
  static absl::StatusOr<ApiTarget> Parse(absl::string_view target);

  // As it came, but for the parameters that were changed.
  std::string ToString() const;
  // Still escaped, and without the subresource.
  const std::string& object_path() const { return object_path_; }

  // The first of that name.
  std::optional<std::string> Parameter(absl::string_view name) const;
  void SetParameter(const std::string& name, const std::string& value);
  void RemoveParameter(absl::string_view name);

  // All empty for a path that is about no resource, such as /version.
  std::string group;
  std::string resource;
  std::string ns;
  std::string name;
  std::string subresource;
  bool watch = false;

 private:
  struct Pair {
    std::string name;
    std::string value;
    std::string raw;
  };

  absl::Status ReadPath();

  std::string path_;
  std::string object_path_;
  std::vector<Pair> query_;
};

}  // namespace sharder
