#include "test/fuzz/targets.h"

#include <algorithm>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "sharder/api/names.h"
#include "sharder/base/encoding.h"
#include "sharder/base/text.h"
#include "sharder/config/config_file.h"
#include "sharder/config/flags.h"
#include "sharder/fleet/access/access_policy.h"
#include "sharder/fleet/cluster_profile.h"
#include "sharder/fleet/cluster_secret.h"
#include "sharder/kube/auth/exec_credential.h"
#include "sharder/kube/config/identity.h"
#include "sharder/kube/config/kubeconfig.h"
#include "sharder/kube/config/proxy.h"
#include "sharder/kube/wire/codec.h"
#include "sharder/kube/wire/framer.h"
#include "sharder/protocol/labels.h"
#include "sharder/protocol/lease.h"
#include "sharder/protocol/ring.h"
#include "sharder/yaml/field.h"

namespace sharder::fuzz {
namespace {

// Whatever the input was, an error is one short line that is safe on a terminal.
template <typename T>
bool Accepted(const absl::StatusOr<T>& result) {
  const absl::string_view message = result.status().message();
  Expect(result.ok() || (!message.empty() && message.size() < 20'000), "an error is short");
  Expect(Printable(message) == message, "an error is printable");
  return result.ok();
}

void ExpectSendable(const RestConfig& config) {
  const Endpoint& endpoint = config.endpoint;
  std::string all = endpoint.url + endpoint.proxy_url + endpoint.tls_server_name + config.token;
  for (const auto& [name, value] : config.headers) absl::StrAppend(&all, name, value);
  Expect(IsOneLine(all), "nothing can break out of a request's headers");
  Expect(!absl::EndsWith(endpoint.url, "/"), "a server's URL has no trailing slash");
}

// Whether it is granted, with one provider that heeds all and a domain of allowed servers.
bool Granted(const std::vector<AccessRequest>& ways) {
  const AccessPolicy policy{AllowedServers::Parse("*.test:443").value(),
                            {{"login",
                              {.command = "/bin/login", .provide_cluster_info = true},
                              PluginProvider::ArgsPolicy::kAppend,
                              PluginProvider::EnvPolicy::kReplace}}};
  const absl::StatusOr<Access> access = policy.Grant(ways);
  if (!Accepted(access)) return false;
  const RestConfig& config = access->config;
  Expect(IsOneLine(CheckInlineCredentials(config).message()), "an error is one line");
  ExpectSendable(config);
  Expect((config.ca_file + config.client_cert_file + config.client_key_file + config.token_file)
             .empty(),
         "a Secret uses no file");
  Expect(absl::StartsWith(config.endpoint.url, "https://") &&
             !config.endpoint.insecure_skip_tls_verify,
         "a Secret's server is verified");
  const auto allowed = [](const std::string& url) {
    return absl::EndsWith(ServerUrl::Parse(url, "").value().HostAndPort(), ".test:443");
  };
  Expect(!config.exec || (config.exec->command == "/bin/login" && allowed(config.endpoint.url)),
         "only a provider's plugin runs, and only for an allowed server");
  Expect(config.endpoint.proxy_url.empty() || allowed(config.endpoint.proxy_url),
         "only an allowed proxy is used");
  return true;
}

void ExpectWellFormed(const Selector& selector) {
  for (const Requirement& requirement : selector.requirements) {
    const auto& values = requirement.values;
    Expect(IsLabelKey(requirement.key) && std::all_of(values.begin(), values.end(), IsLabelValue),
           "a selector holds only valid keys and values");
  }
  Expect(!absl::StrContains(selector.ToString(), "(,,"), "a selector has no run of commas");
}

// Makes a target of a reader of objects.
template <bool (*read)(JsonView)>
bool OnJson(absl::string_view input) {
  const auto document = JsonDocument::Parse(std::string(input));
  return Accepted(document) && read(document->root());
}

bool WalkJson(JsonView root) {
  for (std::vector<JsonView> todo = {root}; !todo.empty();) {
    const JsonView value = todo.back();
    todo.pop_back();
    Expect(!value.integer() || !value.boolean(), "a value has one type");
    const auto copy = JsonDocument::Parse(Json(value.view()).text());
    Expect(copy.ok() && copy->root().view() == value.view(), "a string survives writing");
    for (const JsonView element : value.elements()) todo.push_back(element);
    for (const auto& member : value.members()) todo.push_back(member.second);
  }
  return true;
}

bool FuzzText(absl::string_view input) {
  Expect(IsOneLine(Quoted(input)), "quoted text is one line");
  Expect(DecodeBase64(absl::Base64Escape(input) + "\r\n") == input, "base64 survives");
  if (const auto token = CleanToken(input); Accepted(token)) Expect(IsOneLine(*token), "one line");
  const auto text = DecodeText(input);
  if (!Accepted(text)) return false;
  Expect(!absl::StrContains(*text, '\r'), "line ends are LF");
  return true;
}

bool FuzzYaml(absl::string_view input) {
  const auto document = ParseDocument(input);
  if (!Accepted(document)) return false;
  absl::Status unused;
  const Json json = Field(*document, unused).ToJson(Field::Scalars::kTyped);
  Expect(JsonDocument::Parse(json.text()).ok(), "a document can be written as JSON");
  return true;
}

bool FuzzKubeconfig(absl::string_view input) {
  if (const auto request = ParseInlineKubeconfig(input); Accepted(request)) Granted({*request});
  const auto contexts = ParseAllContexts({.variables = {{"HTTPS_PROXY", "proxy"}}}, "f", input);
  if (!Accepted(contexts)) return false;
  bool any = false;
  for (const KubeContext& context : *contexts) {
    if (!Accepted(context.config)) continue;
    ExpectSendable(*context.config);
    any = true;
  }
  return any;
}

// The server's URL, the proxy and NO_PROXY, each on a line.
bool FuzzProxy(absl::string_view input) {
  std::vector<std::string> lines = absl::StrSplit(input, '\n');
  lines.resize(3);
  const auto url = ServerUrl::Parse(lines[0], "https");
  if (!Accepted(url)) return false;
  const auto again = ServerUrl::Parse(url->ToString(), "http");
  Expect(again.ok() && again->ToString() == url->ToString(), "a URL survives writing");
  return Accepted(
      ProxyFor({.variables = {{"HTTPS_PROXY", lines[1]}, {"NO_PROXY", lines[2]}}}, *url));
}

bool FuzzConfig(absl::string_view input) {
  const auto file = ParseConfigFile(input);
  if (!Accepted(file)) return false;
  ExpectWellFormed(file->settings.sharder.default_namespace_selector);
  Expect(file->election.renew_deadline < file->election.lease_duration, "a leader stops in time");
  return true;
}

bool FuzzFlags(absl::string_view input) {
  return Accepted(ParseFlags(absl::StrSplit(input, '\n', absl::SkipEmpty())));
}

// A name, a server and the main value, of which the first two take a line each.
bool FuzzClusterSecret(absl::string_view input) {
  std::vector<std::string> parts = absl::StrSplit(input, absl::MaxSplits('\n', 2));
  parts.resize(3);
  const Json value = absl::Base64Escape(parts[2]);
  const Json data = Json::Object({{"name", absl::Base64Escape(parts[0])},
                                  {"server", absl::Base64Escape(parts[1])},
                                  {"config", value},
                                  {"kubeconfig", value}});
  const auto secret = JsonDocument::Parse(
      Json::Object({{"metadata", Json::Object({{"name", "s"}})}, {"data", data}}).text());
  bool any = false;
  for (const SecretFormat format : {SecretFormat::kArgoCd, SecretFormat::kMulticlusterRuntime}) {
    const auto cluster = ParseClusterSecret(format, secret.value().root());
    if (!Accepted(cluster) || !Granted(cluster->ways)) continue;
    Expect(!cluster->name.empty() && Printable(cluster->name) == cluster->name, "a name is text");
    any = true;
  }
  return any;
}

bool FuzzClusterProfile(JsonView profile) {
  const auto cluster = ParseClusterProfile(profile);
  return Accepted(cluster) && Granted(cluster->ways);
}

bool FuzzProviderFile(absl::string_view input) { return Accepted(ParseProviderFile(input)); }

bool FuzzExecCredential(absl::string_view input) {
  auto identity =
      ParseExecCredential({.api_version = "client.authentication.k8s.io/v1"}, {}, input);
  if (!Accepted(identity)) return false;
  Expect(IsOneLine(identity->bearer_token), "a token is one line");
  return InspectIdentity(*identity).ok();
}

bool FuzzRing(JsonView object) {
  const auto ring = ParseRing(object, {});
  if (!Accepted(ring)) return false;
  Expect(IsLabelKey(LabelKeys::ForRing(ring->name).shard), "a ring's name fits in a label's key");
  Expect(ring->failover_grace_period >= absl::ZeroDuration() &&
             ring->failover_grace_period <= absl::Hours(1),
         "the grace period is in range");
  ExpectWellFormed(ring->namespace_selector);
  ExpectWellFormed(ring->object_selector);
  return true;
}

bool FuzzSelector(JsonView object) {
  const auto selector = Selector::Parse(object);
  if (!Accepted(selector)) return false;
  ExpectWellFormed(*selector);
  return true;
}

bool FuzzLease(JsonView object) {
  const Lease lease = ParseLease(object);
  Expect(lease.spec.duration > absl::ZeroDuration(), "a Lease lasts some time");
  const int weight = lease.weight.value_or(1);
  Expect(weight >= 1 && weight <= kMaxShardWeight, "a weight is in range");
  for (const absl::Duration age : {absl::ZeroDuration(), absl::Seconds(20), absl::Hours(1)}) {
    Expect(Judge(lease, age, absl::Seconds(30)).holds_for > absl::ZeroDuration(),
           "a verdict holds for some time, or its timer would spin");
  }
  return true;
}

// The decoders tell protobuf from JSON by themselves.
bool FuzzMetadata(absl::string_view input) {
  const bool object = Accepted(DecodeMetadata(HttpResponse{.body = std::string(input)}));
  const bool list = Accepted(DecodeList(std::string(input)));
  return DecodeStatus(input).has_value() || object || list;
}

std::vector<std::string> Frames(absl::string_view stream, size_t piece_size, Encoding& encoding) {
  std::vector<std::string> frames;
  Framer framer;
  for (size_t at = 0; at < stream.size(); at += piece_size) {
    for (absl::string_view piece = stream.substr(at, piece_size);;) {
      const auto frame = framer.Next(piece);
      encoding = framer.encoding();
      if (!Accepted(frame)) return frames;
      if (!frame->has_value()) break;
      frames.emplace_back(frame->value_or(""));
    }
  }
  return frames;
}

bool FuzzWatch(absl::string_view input) {
  Encoding encoding = Encoding::kJson;
  const std::vector<std::string> frames = Frames(input, input.size(), encoding);
  for (const size_t piece_size : {1, 7}) {
    Expect(Frames(input, piece_size, encoding) == frames, "how bytes arrive makes no difference");
  }
  bool all = !frames.empty();
  for (const std::string& frame : frames) all &= Accepted(DecodeEvent(encoding, frame));
  return all;
}

}  // namespace

const std::map<std::string, Target>& Targets() {
  static const std::map<std::string, Target> targets = {
      {"cluster-profile", OnJson<FuzzClusterProfile>},
      {"cluster-secret", FuzzClusterSecret},
      {"config", FuzzConfig},
      {"exec-credential", FuzzExecCredential},
      {"flags", FuzzFlags},
      {"json", OnJson<WalkJson>},
      {"kubeconfig", FuzzKubeconfig},
      {"lease", OnJson<FuzzLease>},
      {"manifests", FuzzManifests},
      {"metadata-json", FuzzMetadata},
      {"metadata-protobuf", FuzzMetadata},
      {"provider-file", FuzzProviderFile},
      {"proxy", FuzzProxy},
      {"relayed-body", FuzzRelayedBody},
      {"relayed-reply", FuzzRelayedReply},
      {"relayed-request", FuzzRelayedRequest},
      {"ring", OnJson<FuzzRing>},
      {"selector", OnJson<FuzzSelector>},
      {"text", FuzzText},
      {"watch", FuzzWatch},
      {"yaml", FuzzYaml},
  };
  return targets;
}

}  // namespace sharder::fuzz
