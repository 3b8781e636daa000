// A real event loop that a test runs until something has happened.
#pragma once

#include <filesystem>
#include <functional>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "sharder/base/alarm.h"
#include "sharder/runtime/event_loop.h"
#include "sharder/runtime/log_writer.h"
#include "test/catch.h"
#include "test/unit/loopback/certificates.h"
#include "test/unit/loopback/loopback.h"

namespace sharder {

using Catch::Contains;
using Catch::StartsWith;
using Outcome = absl::StatusOr<HttpResponse>;

// A request under way, and later its outcome.
struct Pending {
  HttpCallback Callback() {
    return [this](Outcome result) { outcome = std::move(result); };
  }

  std::optional<Outcome> outcome;
  Handle handle;
};

template <typename T>
std::string ErrorOf(const absl::StatusOr<T>& result) {
  return result.status().ToString(absl::StatusToStringMode::kWithNoExtraData);
}

// The body, or else the error, so that a failed check shows it.
inline std::string BodyOf(const Outcome& outcome) {
  return outcome.ok() ? outcome->body : ErrorOf(outcome);
}

inline HttpRequest Patch() { return {.method = "PATCH", .target = "/object", .body = "{}"}; }

inline auto CountEntries(const char* folder) {
  return std::distance(std::filesystem::directory_iterator(folder), {});
}

class LoopFixture {
 public:
  // The time limit is only there to end a test that has failed.
  void RunUntil(const std::function<bool()>& condition) {
    const Instant limit = loop.Now() + absl::Minutes(1);
    while (!condition()) {
      if (loop.Now() > limit) FAIL("the condition did not come true");
      const Handle pause = loop.After(absl::Milliseconds(1), [this] { loop.Quit(); });
      loop.Run();
    }
  }

  Outcome Await(Pending& pending) {
    RunUntil([&] { return pending.outcome.has_value(); });
    return *pending.outcome;
  }

  Outcome Send(HttpClient& client, HttpRequest request = {.target = "/"}) {
    Pending pending;
    pending.handle = client.Send(std::move(request), pending.Callback());
    return Await(pending);
  }

  Outcome Send(const Endpoint& endpoint, HttpRequest request = {.target = "/"}) {
    return Send(*loop.NewHttpClient(endpoint), std::move(request));
  }

  // A server for `scheme` with a certificate that EndpointOf trusts.
  static LoopbackServer Serve(const std::string& scheme, const std::function<void(Peer&)>& script) {
    return LoopbackServer([scheme, script](Peer& peer) {
      if (scheme == "http" || peer.AcceptTls(certificate)) script(peer);
    });
  }

  static Endpoint EndpointOf(const LoopbackServer& server, const std::string& scheme = "https") {
    return {.url = server.Url(scheme), .ca_pem = authority.cert_pem};
  }

  static void AnswerOk(Peer& peer) {
    while (peer.ReadRequest()) peer.Reply(200, "ok");
  }
  static void NeverAnswer(Peer& peer) {
    peer.ReadRequest();
    peer.ReadToEnd();
  }

  static inline const TestCertificate authority = TestCertificate::Authority("cluster");
  static inline const TestCertificate certificate =
      authority.Issue("api", "DNS:api.test,IP:127.0.0.1,IP:::1");
  LoopbackDns dns{{{"api.test", {"127.0.0.1"}},
                   {"other.test", {"127.0.0.1"}},
                   {"several.test", {"127.0.0.1", "127.0.0.2", "127.0.0.3"}}}};

  std::string logged;
  LogWriter log{
      {}, [this](absl::string_view line) { logged += std::string(line); }, absl::UnixEpoch};
  Metrics metrics;
  EventLoop loop{log, metrics, dns.address()};
};

}  // namespace sharder
