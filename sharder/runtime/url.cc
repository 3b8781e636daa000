#include "sharder/runtime/url.h"

#include <arpa/inet.h>
#include <cpprest/base_uri.h>

#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "sharder/base/text.h"

namespace sharder {

absl::StatusOr<Url> Url::Parse(absl::string_view text) try {
  const web::uri uri{std::string(text)};
  if (uri.scheme() != "http" && uri.scheme() != "https") {
    return absl::InvalidArgumentError(
        absl::StrCat("the scheme ", Quoted(uri.scheme()), " is not supported"));
  }
  Url url;
  url.tls = uri.scheme() == "https";
  url.host = std::string(absl::StripSuffix(absl::StripPrefix(uri.host(), "["), "]"));
  url.port = uri.port() > 0 ? uri.port() : (url.tls ? 443 : 80);
  url.path = std::string(absl::StripSuffix(uri.path(), "/"));
  const std::pair<std::string, std::string> user =
      absl::StrSplit(uri.user_info(), absl::MaxSplits(':', 1));
  url.user = web::uri::decode(user.first);
  url.password = web::uri::decode(user.second);
  if (url.host.empty()) return absl::InvalidArgumentError("it names no host");
  if (url.port > 65535) return absl::InvalidArgumentError("its port is above 65535");
  return url;
} catch (const web::uri_exception&) {
  return absl::InvalidArgumentError("it is not a URL");
}

std::string Url::HostAndPort() const {
  return absl::StrContains(host, ':') ? absl::StrCat("[", host, "]:", port)
                                      : absl::StrCat(host, ":", port);
}

bool IsIpAddress(const std::string& host) {
  in6_addr address{};
  return inet_pton(AF_INET, host.c_str(), &address) == 1 ||
         inet_pton(AF_INET6, host.c_str(), &address) == 1;
}

}  // namespace sharder
