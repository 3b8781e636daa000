#include "sharder/kube/config/connection.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "sharder/base/encoding.h"
#include "sharder/base/text.h"
#include "sharder/pki/pem.h"

namespace sharder {
namespace {

// What client-go makes of a server's URL. It sends no query or fragment, takes an empty port for
// the default, resolves "." and ".." in the path, and escapes what has to be.
std::string AsClientGoSendsIt(absl::string_view url) {
  url = url.substr(0, url.find_first_of("?#"));
  const size_t scheme = url.find("://");
  const absl::string_view origin =
      url.substr(0, url.find('/', scheme == absl::string_view::npos ? 0 : scheme + 3));
  std::vector<absl::string_view> segments;
  for (const absl::string_view segment :
       absl::StrSplit(url.substr(origin.size()), '/', absl::SkipEmpty())) {
    if (segment == ".." && !segments.empty()) segments.pop_back();
    if (segment != "." && segment != "..") segments.push_back(segment);
  }
  std::string sent(absl::StripSuffix(origin, ":"));
  for (const absl::string_view segment : segments) {
    sent += '/';
    for (const char& c : segment) {
      const absl::string_view character(&c, 1);
      const bool stays = absl::ascii_iscntrl(c) || absl::StrContains("%!$&'()*+,;=:@", c);
      sent += stays ? std::string(character) : UrlEscape(character);
    }
  }
  return sent;
}

}  // namespace

absl::StatusOr<ServerUrl> ParseApiServerUrl(absl::string_view text,
                                            absl::string_view default_scheme) {
  if (text.empty()) {
    return absl::InvalidArgumentError("is missing; give a URL like https://example.com:6443");
  }
  auto url = ServerUrl::Parse(AsClientGoSendsIt(text), default_scheme);
  if (url.ok() && !url->userinfo.empty()) {
    return absl::InvalidArgumentError("may not hold a user or password; give them as credentials");
  }
  return url;
}

std::string ReadHeaderValue(const Field& field) {
  std::string value = field.String();
  if (!IsOneLine(value)) field.Fail("holds a line break or control character; make it one line");
  return value;
}

std::string ReadServerName(const Field& field) {
  std::string name = field.String();
  const auto parsed = HostPort::Parse(name);
  if ((!parsed || parsed->port) && PackedIp(name).empty()) {
    field.Fail("must be a host name, with no scheme or port");
  }
  return name;
}

std::string ReadPem(const Field& field, absl::string_view bytes) {
  if (bytes.empty()) return "";
  auto pem = CleanPem(bytes);
  field.Check(pem.status());
  return std::move(pem).value_or("");
}

void ReadBasicAuth(const Field& user, const Field& name, const Field& password,
                   RestConfig& config) {
  if (!name.given() && !password.given()) return;
  if (!config.token.empty() || !config.token_file.empty()) {
    user.Fail("has both a token and a username or password; keep one of them");
  }
  const std::string pair = name.String() + ":" + password.Verbatim();
  config.headers.emplace_back("Authorization", "Basic " + absl::Base64Escape(pair));
}

std::vector<std::string> ReadPluginArguments(const Field& list) {
  std::vector<std::string> args;
  for (const Field& arg : list.Elements()) args.push_back(arg.Verbatim());
  return args;
}

PluginVariables ReadPluginVariables(const Field& map) {
  PluginVariables variables;
  for (const std::string& name : map.Keys()) {
    CheckVariableName(map, name);
    variables.emplace_back(name, map.Member(name).Verbatim());
  }
  return variables;
}

void CheckVariableName(const Field& field, absl::string_view name) {
  if (!name.empty() && IsOneLine(name) && !absl::StrContains(name, '=')) return;
  field.Fail("a variable's name must be one line with no \"=\", and may not be empty");
}

void RefuseInSecret(const Field& field, absl::string_view what) {
  if (!field.given()) return;
  field.Fail(absl::StrCat(what,
                          " are not allowed in a Secret or a ClusterProfile; use an inline CA, "
                          "with inline credentials or a provider's plugin"));
}

absl::Status CheckUsesTls(const RestConfig& config) {
  if (absl::StartsWith(config.endpoint.url, "https://")) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "server: plain HTTP is not allowed in a Secret or a ClusterProfile; use https://");
}

absl::Status CheckSelfContained(const AccessRequest& request) {
  const RestConfig& config = request.config;
  if (auto status = CheckUsesTls(config); !status.ok()) return status;
  const bool basic =
      std::any_of(config.headers.begin(), config.headers.end(),
                  [](const auto& header) { return header.first == "Authorization"; });
  if (config.token.empty() && config.endpoint.client_cert_pem.empty() && !basic &&
      request.provider.empty()) {
    return absl::InvalidArgumentError(
        "has no credentials, and the sharder's own are never used; add a token, a client "
        "certificate or a provider's plugin");
  }
  return absl::OkStatus();
}

}  // namespace sharder
