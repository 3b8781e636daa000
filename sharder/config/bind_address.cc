#include "sharder/config/bind_address.h"

#include "absl/strings/str_cat.h"
#include "sharder/base/text.h"
#include "sharder/base/url.h"

namespace sharder {

absl::StatusOr<std::optional<BindAddress>> BindAddress::Parse(absl::string_view text) {
  if (text == "0") return std::optional<BindAddress>();
  const auto address = HostPort::Parse(text);
  if (!address || !address->port) {
    return absl::InvalidArgumentError(absl::StrCat(
        Quoted(text), " is not an address; write \":8080\", \"127.0.0.1:8080\" or \"[::1]:8080\", ",
        "or \"0\" to turn it off"));
  }
  return std::optional(BindAddress{address->host, *address->port});
}

std::string BindAddress::ToString() const { return HostPort{host, port}.ToString(); }

bool BindAddress::loopback() const { return HostPort{host, port}.loopback(); }

bool BindAddress::Collides(const BindAddress& other) const {
  return port != 0 && port == other.port &&
         (host == other.host || host.empty() || other.host.empty());
}

}  // namespace sharder
