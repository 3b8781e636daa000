// The servers that may be sent a plugin's credential, and the proxies that may be used.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "sharder/base/url.h"

namespace sharder {

class AllowedServers {
 public:
  // `host:port` patterns with commas between them, in which `*` stands for any characters.
  static absl::StatusOr<AllowedServers> Parse(absl::string_view text);

  bool empty() const { return patterns_.empty(); }
  bool Allows(const ServerUrl& server) const;

 private:
  struct Pattern {
    std::string host;
    std::string port;
    bool addresses_only;  // Or else `10.0.0.*` would let in `10.0.0.example.com`.
  };

  std::vector<Pattern> patterns_;
};

}  // namespace sharder
