// Where an endpoint listens.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace sharder {

struct BindAddress {
  // Reads "host:port", or "0" for an endpoint that is turned off.
  static absl::StatusOr<std::optional<BindAddress>> Parse(absl::string_view text);

  // "127.0.0.1:8082", "[::1]:8082" or ":8080".
  std::string ToString() const;
  bool loopback() const;
  // Whether the two cannot both be listened on.
  bool Collides(const BindAddress& other) const;

  std::string host;  // A name or an IP address without brackets; empty for all interfaces.
  int port = 0;      // Zero for any free one.

  friend bool operator==(const BindAddress&, const BindAddress&) = default;
};

}  // namespace sharder
