// The URL of a server or a proxy, in parts.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace sharder {

struct Url {
  // Takes http and https. Errors never quote the text, which may hold a password.
  static absl::StatusOr<Url> Parse(absl::string_view text);

  // "host:port", with brackets around an IPv6 address.
  std::string HostAndPort() const;

  bool tls = false;
  std::string user;  // Decoded, as is the password.
  std::string password;
  std::string host;  // Without brackets.
  int port = 0;
  std::string path;  // Still escaped, and with no trailing slash.
};

bool IsIpAddress(const std::string& host);

}  // namespace sharder
