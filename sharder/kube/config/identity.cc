#include "sharder/kube/config/identity.h"

#include <algorithm>
#include <tuple>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "sharder/base/encoding.h"
#include "sharder/base/json.h"
#include "sharder/base/text.h"
#include "sharder/pki/pem.h"

namespace sharder {
namespace {

// The `exp` claim, if the token is a JWT. It is not verified, and serves only to inform people.
std::optional<absl::Time> JwtExpiry(absl::string_view token) {
  constexpr int64_t kYear9999 = 253'370'764'800;
  const std::vector<absl::string_view> parts = absl::StrSplit(token, absl::MaxSplits('.', 3));
  std::string payload;
  if (parts.size() != 3 || !absl::WebSafeBase64Unescape(parts[1], &payload)) return std::nullopt;
  const auto claims = JsonDocument::Parse(std::move(payload));
  const auto seconds = claims.ok() ? claims->root()["exp"].integer() : std::nullopt;
  if (!seconds || *seconds <= 0 || *seconds > kYear9999) return std::nullopt;
  return absl::FromUnixSeconds(*seconds);
}

std::string Described(absl::string_view what, const std::string& path) {
  return absl::StrCat(what, path.empty() ? "" : " file ", path);
}

}  // namespace

absl::StatusOr<std::string> CleanToken(absl::string_view bytes) {
  auto token = DecodeText(bytes);
  if (!token.ok()) return token;
  absl::StripAsciiWhitespace(&*token);
  if (token->empty()) return absl::InvalidArgumentError("is empty; put the token in it");
  if (!IsOneLine(*token)) {
    return absl::InvalidArgumentError("holds a line break or control character; make it one line");
  }
  return token;
}

absl::StatusOr<Identity> ReadIdentity(const Host& host, const RestConfig& config) {
  Identity identity{.endpoint = config.endpoint, .bearer_token = config.token};
  Endpoint& endpoint = identity.endpoint;
  const std::tuple<const char*, const std::string&, std::string&, decltype(&CleanPem)> files[] = {
      {"certificate authority", config.ca_file, endpoint.ca_pem, CleanPem},
      {"client certificate", config.client_cert_file, endpoint.client_cert_pem, CleanPem},
      {"client key", config.client_key_file, endpoint.client_key_pem, CleanPem},
      {"token", config.token_file, identity.bearer_token, CleanToken}};
  for (const auto& [what, path, value, clean] : files) {
    if (path.empty()) continue;
    auto content = host.read_file(path, kMaxCredentialFileBytes);
    if (content.ok()) content = clean(*content);
    if (content.ok()) {
      value = *std::move(content);
    } else if (value.empty()) {  // Or else the inline value stands in, as with kubectl.
      return Within(Described(what, path), content.status());
    }
  }
  return identity;
}

absl::Status InspectIdentity(Identity& identity) {
  const auto bring_forward = [&identity](absl::Time time) {
    identity.expiry = std::min(identity.expiry.value_or(time), time);
  };
  if (const auto expiry = JwtExpiry(identity.bearer_token)) bring_forward(*expiry);
  const Endpoint& endpoint = identity.endpoint;
  if (endpoint.client_cert_pem.empty()) return absl::OkStatus();
  const auto not_after = CheckCertificates(endpoint.client_cert_pem);
  if (!not_after.ok()) return Within("client certificate", not_after.status());
  bring_forward(*not_after);
  return Within("client key", CheckKey(endpoint.client_key_pem, endpoint.client_cert_pem));
}

absl::Status CheckCredentials(const Host& host, const RestConfig& config) {
  auto identity = ReadIdentity(host, config);
  if (!identity.ok()) return identity.status();
  if (const std::string& ca = identity->endpoint.ca_pem; !ca.empty()) {
    if (const auto checked = CheckCertificates(ca); !checked.ok()) {
      return Within(Described("certificate authority", config.ca_file), checked.status());
    }
  }
  return InspectIdentity(*identity);
}

absl::Status CheckInlineCredentials(const RestConfig& config) {
  const Host no_files{.read_file = [](const std::string& /*path*/, size_t /*max_bytes*/) {
    return absl::PermissionDeniedError("file paths are not allowed here");
  }};
  return CheckCredentials(no_files, config);
}

}  // namespace sharder
