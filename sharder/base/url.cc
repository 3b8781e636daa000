#include "sharder/base/url.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace sharder {
namespace {

bool IsAlnumOr(absl::string_view others, absl::string_view text) {
  return std::all_of(text.begin(), text.end(), [&](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains(others, c);
  });
}

bool IsEscapedPath(absl::string_view text) {
  for (size_t at = text.find('%'); at != absl::string_view::npos; at = text.find('%', at + 1)) {
    if (at + 2 >= text.size() || !absl::ascii_isxdigit(text[at + 1]) ||
        !absl::ascii_isxdigit(text[at + 2]))
      return false;
  }
  return IsAlnumOr("/-._~%!$&'()*+,;=:@", text);
}

}  // namespace

std::string PackedIp(const std::string& text) {
  std::array<char, 16> bytes{};
  if (inet_pton(AF_INET, text.c_str(), bytes.data()) == 1) return {bytes.data(), 4};
  if (inet_pton(AF_INET6, text.c_str(), bytes.data()) == 1) return {bytes.data(), 16};
  return "";
}

std::optional<HostPort> HostPort::Parse(absl::string_view text) {
  const bool bracketed = absl::ConsumePrefix(&text, "[");
  const absl::string_view host = text.substr(0, text.find(bracketed ? ']' : ':'));
  text.remove_prefix(host.size());
  HostPort parsed{.host = absl::AsciiStrToLower(host)};
  if (host.size() > 253 || !IsAlnumOr(bracketed ? ":." : "-._", host)) return std::nullopt;
  if (bracketed && (!absl::ConsumePrefix(&text, "]") || PackedIp(parsed.host).size() != 16)) {
    return std::nullopt;
  }
  if (text.empty()) return parsed;
  int port = 0;
  if (!absl::ConsumePrefix(&text, ":") || !IsAlnumOr("", text) || !absl::SimpleAtoi(text, &port) ||
      port > 65535) {
    return std::nullopt;
  }
  parsed.port = port;
  return parsed;
}

std::string HostPort::ToString() const {
  return absl::StrCat(absl::StrContains(host, ':') ? absl::StrCat("[", host, "]") : host,
                      port ? absl::StrCat(":", *port) : "");
}

bool HostPort::loopback() const {
  const std::string ip = PackedIp(host);
  return host == "localhost" || (ip.size() == 4 && ip[0] == 127) || ip == PackedIp("::1");
}

absl::StatusOr<ServerUrl> ServerUrl::Parse(absl::string_view text,
                                           absl::string_view default_scheme) {
  ServerUrl url{.scheme = std::string(default_scheme)};
  if (const size_t end = text.find("://"); end != absl::string_view::npos) {
    url.scheme = absl::AsciiStrToLower(text.substr(0, end));
    text.remove_prefix(end + 3);
  }
  if (url.scheme != "http" && url.scheme != "https") {
    return absl::InvalidArgumentError("must start with https:// or http://");
  }
  absl::string_view authority = text.substr(0, text.find('/'));
  text.remove_prefix(authority.size());
  if (const size_t at = authority.rfind('@'); at != absl::string_view::npos) {
    url.userinfo = std::string(authority.substr(0, at));
    authority.remove_prefix(at + 1);
    if (!IsEscapedPath(url.userinfo) || absl::StrContains(url.userinfo, '@')) {
      return absl::InvalidArgumentError(
          "has special characters in its user or password; percent-encode them");
    }
  }
  const auto address = HostPort::Parse(authority);
  if (!address || address->host.empty() || address->port == 0) {
    return absl::InvalidArgumentError(
        "has no valid host and port; write it like https://example.com:6443");
  }
  url.address = *address;
  while (absl::ConsumeSuffix(&text, "/")) {
  }
  if (text.size() > 2048 || !IsEscapedPath(text)) {
    return absl::InvalidArgumentError(
        "has a path that is over 2048 characters long or has special characters; percent-encode "
        "them");
  }
  url.prefix = std::string(text);
  return url;
}

std::string ServerUrl::ToString() const {
  return absl::StrCat(scheme, "://", userinfo, userinfo.empty() ? "" : "@", address.ToString(),
                      prefix);
}

}  // namespace sharder
