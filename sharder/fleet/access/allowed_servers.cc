#include "sharder/fleet/access/allowed_servers.h"

#include <fnmatch.h>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "sharder/base/text.h"

namespace sharder {
namespace {

bool HasOnly(absl::string_view characters, absl::string_view text) {
  return !text.empty() && text.find_first_not_of(characters) == absl::string_view::npos;
}

bool IsHostPattern(absl::string_view host, bool bracketed) {
  return HasOnly(bracketed ? "0123456789abcdef:.*" : "0123456789abcdefghijklmnopqrstuvwxyz-_.*",
                 host);
}

bool IsPortPattern(absl::string_view port) {
  if (!HasOnly("0123456789*", port) || port.front() == '0') return false;
  return absl::StrContains(port, '*') || HostPort::Parse(absl::StrCat(":", port));
}

bool LooksLikeIpv4(absl::string_view host) {
  return HasOnly("0123456789.*", host) && !HasOnly("*.", host);
}

bool Matches(const std::string& pattern, const std::string& text) {
  return fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

}  // namespace

absl::StatusOr<AllowedServers> AllowedServers::Parse(absl::string_view text) {
  AllowedServers allowed;
  for (const absl::string_view entry : absl::StrSplit(text, ',', absl::SkipWhitespace())) {
    std::string pattern = absl::AsciiStrToLower(absl::StripAsciiWhitespace(entry));
    if (pattern == "*") pattern = "*:*";
    const size_t colon = pattern.rfind(':');
    absl::string_view host = absl::string_view(pattern).substr(0, colon);
    const std::string port = colon == std::string::npos ? "" : pattern.substr(colon + 1);
    const bool bracketed = absl::EndsWith(host, "]") && absl::ConsumePrefix(&host, "[");
    if (bracketed) host.remove_suffix(1);
    if (!IsHostPattern(host, bracketed) || !IsPortPattern(port)) {
      // A proxy's URL may hold a password.
      const std::string shown = absl::StrContains(entry, '@') ? "an entry" : Quoted(entry);
      return absl::InvalidArgumentError(absl::StrCat(
          shown, " is not host:port; write it with a port and with no scheme or path, ",
          "like *.example.com:443, and put commas between several"));
    }
    allowed.patterns_.push_back({std::string(host), port, bracketed || LooksLikeIpv4(host)});
  }
  return allowed;
}

bool AllowedServers::Allows(const ServerUrl& server) const {
  const std::string& host = server.address.host;
  return absl::c_any_of(patterns_, [&](const Pattern& pattern) {
    return Matches(pattern.host, host) && Matches(pattern.port, absl::StrCat(server.port())) &&
           (!pattern.addresses_only || IsIpAddress(host));
  });
}

}  // namespace sharder
