#include "sharder/inject/probes.h"

#include <algorithm>
#include <cstdint>
#include <memory>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "sharder/base/text.h"
#include "sharder/yaml/edit.h"
#include "sharder/yaml/field.h"

namespace sharder {
namespace {

constexpr const char* kHandlerKinds[] = {"exec", "grpc", "httpGet", "tcpSocket"};
constexpr int64_t kDefaultStartSeconds = 30;

struct ProbeKind {
  const char* field;
  const char* path;
  const char* flag;  // Null for the probe that only gives the controller time.
};
constexpr ProbeKind kProbeKinds[] = {{"livenessProbe", "/healthz", "--liveness-probe="},
                                     {"readinessProbe", "/readyz", "--readiness-probe="},
                                     {"startupProbe", "/healthz", nullptr}};

Document TakeHandler(DocumentNode& probe) {
  Document handler = DocumentOf(Json::Object());
  for (const char* kind : kHandlerKinds) {
    if (Member(probe, kind).kind == DocumentNode::Kind::kMap)
      Edit(handler).members[kind] = probe.members.at(kind);
    probe.members.erase(kind);
  }
  return handler;
}

// The nulls make `kubectl apply` remove what it would otherwise merge with the new handler.
void PointAtWrapper(DocumentNode& probe, const DocumentNode& handler, const char* path, int port) {
  const Document null = std::make_shared<DocumentNode>();
  for (const auto& [kind, settings] : handler.members) probe.members[kind] = null;
  DocumentNode& get = EditMap(probe, "httpGet");
  for (const auto& [name, value] : Member(handler, "httpGet").members) get.members[name] = null;
  const Document ours =
      DocumentOf(Json::Object({{"path", path}, {"port", port}, {"scheme", "HTTP"}}));
  for (const auto& [name, value] : ours->members) get.members[name] = value;
}

absl::StatusOr<std::string> WithPortNumber(Document handler, const DocumentNode& container) {
  for (auto& [kind, settings] : Edit(handler).members) {
    const std::string name = Member(*settings, "port").text;
    if (int number = 0; name.empty() || absl::SimpleAtoi(name, &number)) continue;
    const std::vector<Document>& ports = Member(container, "ports").elements;
    const auto port = std::find_if(ports.begin(), ports.end(), [&](const Document& one) {
      return Member(*one, "name").text == name;
    });
    if (port == ports.end()) {
      return absl::InvalidArgumentError(
          absl::StrCat("the container has no port ", Quoted(name), "; add it, or give its number"));
    }
    Edit(settings).members["port"] =
        std::make_shared<DocumentNode>(Member(**port, "containerPort"));
  }
  absl::Status unused;
  return Field(handler, unused).ToJson(Field::Scalars::kTyped).text();
}

// For how long the kubelet would let a probe fail from the container's start.
int64_t SecondsGiven(const DocumentNode& probe) {
  const auto read = [&](const char* field, int64_t fallback) {
    int value = 0;
    return absl::SimpleAtoi(Member(probe, field).text, &value) && value > 0 ? value : fallback;
  };
  return read("initialDelaySeconds", 0) + read("failureThreshold", 3) * read("periodSeconds", 10);
}

}  // namespace

absl::StatusOr<RedirectedProbes> RedirectProbes(DocumentNode& container, int port) {
  RedirectedProbes redirected{.handlers = DocumentOf(Json::Object())};
  // The kubelet gives its time once. The controller needs it at each start.
  const int64_t start_seconds = std::max(SecondsGiven(Member(container, "startupProbe")),
                                         SecondsGiven(Member(container, "livenessProbe")));
  if (start_seconds > kDefaultStartSeconds) {
    redirected.flags.push_back(
        absl::StrCat("--start-timeout=", std::min<int64_t>(start_seconds, 86'400), "s"));
  }
  for (const ProbeKind& kind : kProbeKinds) {
    if (kind.flag == nullptr && Member(container, kind.field).members.empty()) continue;
    DocumentNode& probe = EditMap(container, kind.field);
    const Document handler = TakeHandler(probe);
    Edit(redirected.handlers).members[kind.field] = handler;
    PointAtWrapper(probe, *handler, kind.path, port);
    if (kind.flag == nullptr || handler->members.empty()) continue;
    const absl::StatusOr<std::string> json = WithPortNumber(handler, container);
    if (!json.ok()) return Within(kind.field, json.status());
    redirected.flags.push_back(kind.flag + *json);
  }
  return redirected;
}

void RestoreProbes(DocumentNode& container, const DocumentNode& handlers) {
  for (const ProbeKind& kind : kProbeKinds) {
    const DocumentNode& handler = Member(handlers, kind.field);
    if (handler.kind != DocumentNode::Kind::kMap) continue;
    DocumentNode& probe = EditMap(container, kind.field);
    TakeHandler(probe);
    probe.members.insert(handler.members.begin(), handler.members.end());
    if (handler.members.empty()) container.members.erase(kind.field);
  }
}

}  // namespace sharder
