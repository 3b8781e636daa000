#include "sharder/kube/config/proxy.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "sharder/base/text.h"

namespace sharder {
namespace {

std::string InEitherCase(const Host& host, const std::string& name) {
  std::string value = host.Variable(name);
  if (value.empty()) value = host.Variable(absl::AsciiStrToLower(name));
  absl::StripAsciiWhitespace(&value);
  return value;
}

bool InSubnet(const std::string& ip, const std::string& network, absl::string_view length) {
  size_t bits = 0;
  if (ip.size() != network.size() || !absl::SimpleAtoi(length, &bits) || bits > ip.size() * 8) {
    return false;
  }
  for (size_t bit = 0; bit < bits; ++bit) {
    if (((ip[bit / 8] ^ network[bit / 8]) & (0x80 >> (bit % 8))) != 0) return false;
  }
  return true;
}

// Whether one entry of NO_PROXY covers the server.
bool Exempts(absl::string_view entry, const ServerUrl& server) {
  if (entry == "*") return true;
  const std::string& host = server.address.host;
  const std::string ip = PackedIp(host);
  const std::pair<std::string, absl::string_view> subnet = absl::StrSplit(entry, '/');
  if (const std::string network = PackedIp(subnet.first); !network.empty()) {
    return subnet.second.empty() ? ip == network : InSubnet(ip, network, subnet.second);
  }
  const bool subdomains_only =
      absl::ConsumePrefix(&entry, "*.") || absl::ConsumePrefix(&entry, ".");
  const auto exempt = HostPort::Parse(entry);
  if (!exempt || exempt->host.empty()) return false;
  if (exempt->port && exempt->port != server.address.port.value_or(server.tls() ? 443 : 80)) {
    return false;
  }
  if (!ip.empty()) return ip == PackedIp(exempt->host);
  return absl::EndsWith(host, "." + exempt->host) || (!subdomains_only && host == exempt->host);
}

}  // namespace

absl::StatusOr<std::string> ParseProxyUrl(absl::string_view text) {
  if (absl::StrContains(text, "://") && !absl::StartsWithIgnoreCase(text, "http://")) {
    return absl::InvalidArgumentError(
        "SOCKS and https:// proxies are not supported; use an http:// proxy");
  }
  const auto url = ServerUrl::Parse(text, "http");
  if (!url.ok()) return url.status();
  return url->ToString();
}

absl::StatusOr<std::string> ProxyFor(const Host& host, const ServerUrl& server) {
  const std::string variable = server.tls() ? "HTTPS_PROXY" : "HTTP_PROXY";
  const std::string proxy = InEitherCase(host, variable);
  if (proxy.empty() || server.address.loopback()) return "";
  const std::string exemptions = InEitherCase(host, "NO_PROXY");
  for (const absl::string_view entry : absl::StrSplit(exemptions, absl::ByAnyChar(", \t\r\n"))) {
    if (Exempts(entry, server)) return "";
  }
  auto url = ParseProxyUrl(proxy);
  if (!url.ok()) return Within(variable, url.status());
  return url;
}

std::map<std::string, std::string> ProxyVariables(const Host& host) {
  std::map<std::string, std::string> variables;
  for (const char* name : {"HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY"}) {
    variables[name] = InEitherCase(host, name);
  }
  return variables;
}

}  // namespace sharder
