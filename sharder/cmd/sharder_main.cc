// The daemon: wires its parts together, and runs them until it is told to stop.

#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sharder/admin/server.h"
#include "sharder/cmd/daemon_log.h"
#include "sharder/config/settings.h"
#include "sharder/control/sharder.h"
#include "sharder/runtime/event_loop.h"
#include "sharder/serve/authorizer.h"
#include "sharder/serve/endpoints.h"
#include "sharder/serve/http_server.h"
#include "sharder/serve/prometheus_metrics.h"

namespace sharder {
namespace {

constexpr int kExitFailure = 1;
constexpr int kExitUsage = 2;

std::string NewIdentity(Env& env) {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return absl::StrCat(host.data(), "_", absl::Hex(env.Random(), absl::kZeroPad16));
}

absl::Status BlameFlag(const absl::Status& status, absl::string_view flag) {
  return {status.code(),
          absl::StrCat(status.message(), "; change ", flag, ", or set it to 0 to turn it off")};
}

class Daemon {
 public:
  Daemon(Settings settings, DaemonLog& log)
      : settings_(std::move(settings)), log_(log.writer), log_output_(log.output) {}

  absl::Status Run() {
    const Handle signals = loop_.OnStopSignal([this] { Stop(); });
    const Handle hangup = loop_.OnSignals({SIGHUP}, [this](int) {
      log_.Info("Going on after SIGHUP; a change of flags or of the config file needs a restart");
    });
    settings_.sharder.identity = NewIdentity(loop_);
    // Nothing is sent before the loop runs, so a port in use leaves no trace in the cluster.
    sharder_ = Sharder::Start(loop_, settings_.sharder);
    if (absl::Status status = ServeHealth(); !status.ok()) return status;
    if (absl::Status status = ServeMetrics(); !status.ok()) return status;
    if (absl::Status status = ServeAdmin(); !status.ok()) return status;

    log_.Info("Starting", {{"version", SHARDER_VERSION},
                           {"identity", settings_.sharder.identity},
                           {"health", health_ ? health_->address().ToString() : "off"},
                           {"metrics", scrapes_ ? scrapes_->address().ToString() : "off"},
                           {"admin", admin_ ? settings_.admin->ToString() : "off"}});
    for (const std::string& note : settings_.notes) log_.Info("Setting ignored", {{"note", note}});
    loop_.Run();
    return absl::OkStatus();
  }

 private:
  absl::Status ServeHealth() {
    if (!settings_.health) return absl::OkStatus();
    auto server = HttpServer::Listen(loop_, EventLoop::reactor(), {.address = *settings_.health},
                                     HealthHandler([this] { return sharder_->ready(); }));
    if (!server.ok()) return BlameFlag(server.status(), "--health-probe-bind-address");
    health_ = *std::move(server);
    return absl::OkStatus();
  }

  absl::Status ServeMetrics() {
    if (!settings_.metrics) return absl::OkStatus();
    if (settings_.metrics_secure) {
      // Not the Sharder's own client, which refuses to post anything on a standby.
      reviews_ = ApiClient::Create(loop_, settings_.sharder.control_cluster);
      authorizer_ = std::make_unique<Authorizer>(*reviews_);
    }
    auto server =
        HttpServer::Listen(loop_, EventLoop::reactor(),
                           {.address = *settings_.metrics, .tls = settings_.metrics_secure},
                           MetricsHandler([this] { return Scrape(); }, authorizer_.get(), log_));
    if (!server.ok()) return BlameFlag(server.status(), "--metrics-bind-address");
    scrapes_ = *std::move(server);
    return absl::OkStatus();
  }

  std::string Scrape() {
    metrics_.CountDroppedLogLines(log_output_.TakeDropped());
    return metrics_.Scrape(sharder_->MakeReport());
  }

  absl::Status ServeAdmin() {
    if (!settings_.admin) return absl::OkStatus();
    HostPort address = *settings_.admin;
    if (address.host.empty()) address.host = "::";
    const AdminTlsFiles tls = settings_.admin_tls.value_or(AdminTlsFiles());
    const SharderOptions& options = settings_.sharder;
    auto server = AdminServer::Start(
        *sharder_,
        {loop_, *sharder_, ApiClient::Create(loop_, options.control_cluster), SHARDER_VERSION,
         options.own_namespace, options.own_account, options.default_namespace_selector},
        {address.ToString(), tls.cert_file, tls.key_file, tls.client_ca_file,
         [this](std::function<void()> callback) { loop_.Post(std::move(callback)); }});
    if (absl::IsUnavailable(server.status()))
      return BlameFlag(server.status(), "--admin-bind-address");
    if (!server.ok()) return server.status();
    admin_ = *std::move(server);
    settings_.admin->port = admin_->port();
    return absl::OkStatus();
  }

  // Leaving at any moment is safe. All that waiting buys is that a standby takes over sooner.
  void Stop() {
    if (stop_deadline_) {
      log_.Info("Stopping at once on a second signal");
      loop_.Quit();
      return;
    }
    log_.Info("Stopping");
    stop_deadline_ = loop_.After(settings_.shutdown_timeout, [this] {
      log_.Warning("Stopping before leadership was given up, because gracefulShutDown has passed");
      loop_.Quit();
    });
    sharder_->Stop([this] { loop_.Quit(); });
  }

  Settings settings_;
  Logger& log_;
  LogOutput& log_output_;
  PrometheusMetrics metrics_{SHARDER_VERSION};
  EventLoop loop_{log_, metrics_};
  std::unique_ptr<Sharder> sharder_;
  std::shared_ptr<ApiClient> reviews_;
  std::unique_ptr<Authorizer> authorizer_;
  std::unique_ptr<HttpServer> health_;
  std::unique_ptr<HttpServer> scrapes_;
  std::unique_ptr<AdminServer> admin_;
  Handle stop_deadline_;
};

std::string Complaint(const absl::Status& status) {
  return absl::StrCat("sharder: ", status.message(), "\n");
}

int RunDaemon(Settings settings) {
  DaemonLog& log = DaemonLog::Open(settings.log);
  // However short the shutdown is, its own last lines get a moment.
  const absl::Duration flush_limit = std::max(settings.shutdown_timeout, LogOutput::kStallTime);
  const absl::Status status = Daemon(std::move(settings), log).Run();
  if (!status.ok()) log.output.Write(Complaint(status));
  log.output.Flush(flush_limit);
  return status.ok() ? 0 : kExitFailure;
}

}  // namespace
}  // namespace sharder

int main(int argc, char** argv) {
  absl::StatusOr<sharder::Settings> settings =
      sharder::LoadSettings({argv + 1, argv + argc}, sharder::Host::Real(), SHARDER_VERSION);
  if (!settings.ok()) {
    std::fputs(sharder::Complaint(settings.status()).c_str(), stderr);
    return sharder::kExitUsage;
  }
  if (!settings->output.empty()) {
    std::fputs(settings->output.c_str(), stdout);
    return 0;
  }
  return sharder::RunDaemon(*std::move(settings));
}
