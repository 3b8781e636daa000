// The URLs of API servers and proxies. Errors never quote one: it may hold a password.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace sharder {

struct HostPort {
  // "host", "host:443", "[::1]" or "[::1]:443". The host may be empty.
  static std::optional<HostPort> Parse(absl::string_view text);

  std::string ToString() const;
  bool loopback() const;

  std::string host;  // In lower case, and without brackets.
  std::optional<int> port;

  friend bool operator==(const HostPort&, const HostPort&) = default;
};

// The 4 or 16 bytes of an IP address; empty if `text` is not one.
std::string PackedIp(const std::string& text);
inline bool IsIpAddress(const std::string& text) { return !PackedIp(text).empty(); }

struct ServerUrl {
  // Takes http and https. `default_scheme` is for a URL that has none.
  static absl::StatusOr<ServerUrl> Parse(absl::string_view text, absl::string_view default_scheme);

  std::string ToString() const;
  bool tls() const { return scheme == "https"; }
  int port() const { return address.port.value_or(tls() ? 443 : 80); }
  // With the port even where the URL leaves it out.
  std::string HostAndPort() const { return HostPort{address.host, port()}.ToString(); }

  std::string scheme;
  std::string userinfo;  // Escaped.
  HostPort address;
  std::string prefix;  // Escaped, with no trailing slash.
};

}  // namespace sharder
