#include "sharder/run/controller_probe.h"

#include <memory>
#include <utility>

#include <boost/asio/ip/tcp.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "sharder/base/url.h"
#include "sharder/net/reactor.h"
#include "sharder/yaml/field.h"

namespace sharder {
namespace {

class ConnectProbe final : public Operation {
 public:
  ConnectProbe(const std::string& address, int port, std::function<void(absl::Status)> done) {
    socket_->async_connect(
        {boost::asio::ip::make_address(address), static_cast<uint16_t>(port)},
        [wanted = std::weak_ptr(socket_), done = std::move(done)](boost::system::error_code error) {
          if (!wanted.expired())
            done(error ? absl::UnavailableError(error.message()) : absl::OkStatus());
        });
  }

 private:
  std::shared_ptr<boost::asio::ip::tcp::socket> socket_ =
      std::make_shared<boost::asio::ip::tcp::socket>(Reactor());
};

}  // namespace

absl::StatusOr<ControllerProbe> ControllerProbe::Parse(const std::string& text) {
  const absl::StatusOr<Document> document = ParseDocument(text);
  if (!document.ok()) return document.status();
  absl::Status error;
  const Field root = Field(*document, error).Known({"exec", "grpc", "httpGet", "tcpSocket"});
  if (root.Keys().size() != 1) root.Fail("must have one of exec, grpc, httpGet and tcpSocket");
  if (!error.ok()) return error;

  ControllerProbe probe;
  const std::string kind = root.Keys().front();
  const Field handler = root[kind];
  if (kind == "exec") {
    std::vector<std::string> words;
    for (const Field& word : handler["command"].Elements()) words.push_back(word.Verbatim());
    if (words.empty()) handler["command"].Fail("is missing");
    if (!error.ok()) return error;
    probe.command_ = {.program = words.front(),
                      .args = {words.begin() + 1, words.end()},
                      .timeout = absl::Hours(1)};
    return probe;
  }
  probe.port_ = handler["port"].Integer(1, 65535).value_or(0);
  if (probe.port_ == 0) handler["port"].Fail("is missing");
  const std::string host = handler["host"].String();
  probe.host_ = host.empty() || host == "localhost" ? "127.0.0.1" : host;
  if (kind == "httpGet") {
    probe.scheme_ = absl::EqualsIgnoreCase(handler["scheme"].String(), "https") ? "https" : "http";
    probe.request_.target = absl::StrCat("/", absl::StripPrefix(handler["path"].String(), "/"));
    for (const Field& header : handler["httpHeaders"].Elements()) {
      // The client writes that one itself.
      if (absl::EqualsIgnoreCase(header["name"].String(), "Host")) continue;
      probe.request_.headers.emplace_back(header["name"].String(), header["value"].String());
    }
  } else if (!IsIpAddress(probe.host_)) {
    handler["host"].Fail("must be an IP address; leave it out for the controller itself");
  }
  if (!error.ok()) return error;
  return probe;
}

Handle ControllerProbe::Run(Env& env, std::function<void(absl::Status)> done) const {
  if (command_) {
    return env.Run(*command_,
                   [done](const absl::StatusOr<std::string>& output) { done(output.status()); });
  }
  if (scheme_.empty()) return std::make_unique<ConnectProbe>(host_, port_, std::move(done));
  // As for the kubelet, any certificate will do, and so will a redirect.
  const Endpoint endpoint{.url = absl::StrCat(scheme_, "://", HostPort{host_, port_}.ToString()),
                          .insecure_skip_tls_verify = true};
  return env.NewHttpClient(endpoint)->Send(
      request_, [done](const absl::StatusOr<HttpResponse>& reply) {
        if (!reply.ok() || reply->code < 400) return done(reply.status());
        done(absl::UnavailableError(absl::StrCat("it answered with status ", reply->code)));
      });
}

}  // namespace sharder
