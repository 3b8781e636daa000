#include "sharder/run/wrapper.h"

#include <sys/wait.h>

#include <csignal>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sharder/kube/config/kubeconfig.h"
#include "sharder/run/relayed_controller.h"
#include "sharder/run/run_metrics.h"
#include "sharder/runtime/event_loop.h"
#include "sharder/serve/endpoints.h"

namespace sharder {
namespace {

// Whoever started a child of ours has collected it by then.
constexpr absl::Duration kOrphanAfter = absl::Milliseconds(100);

class Wrapper final : private SupervisorListener {
 public:
  Wrapper(const RunSettings& settings, Logger& log) : settings_(settings), loop_(log, uncounted_) {}

  absl::StatusOr<int> Run(const RelayFiles& files, RelayedController::Program program) {
    auto relay = Relay::Listen(*client_, {settings_.election_leases, settings_.filter_gets,
                                          [this](absl::string_view verb, int code) {
                                            metrics_.CountRelayed(verb, code);
                                          }});
    if (!relay.ok()) return relay.status();
    relay_ = *std::move(relay);
    controller_ = std::make_unique<RelayedController>(loop_, *relay_, files, std::move(program));
    supervisor_ = std::make_unique<Supervisor>(
        *client_, *controller_, static_cast<SupervisorListener&>(*this), settings_.shard);

    std::unique_ptr<HttpServer> server;
    if (settings_.http_address) {
      auto listening =
          HttpServer::Listen(loop_, EventLoop::reactor(), {.address = *settings_.http_address},
                             [this](const ServerRequest& request, const ReplyCallback& reply) {
                               return Answer(request, reply);
                             });
      if (!listening.ok()) {
        return absl::FailedPreconditionError(
            absl::StrCat(listening.status().message(), "; change --http-address"));
      }
      server = *std::move(listening);
    }
    const Handle signals =
        loop_.OnSignals({SIGTERM, SIGINT, SIGCHLD, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGWINCH},
                        [this](int signal) { OnSignal(signal); });
    loop_.Run();
    return outcome_;
  }

 private:
  void OnRestarted(RestartReason reason, absl::Duration stood_still) override {
    metrics_.CountRestart(reason, stood_still);
  }
  void OnAcknowledged(int objects) override { metrics_.CountAcknowledged(objects); }
  void OnEnded(const absl::StatusOr<int>& outcome) override {
    outcome_ = outcome;
    loop_.Quit();
  }

  void OnSignal(int signal) {
    if (signal == SIGCHLD) return reaper_.RingWithin(kOrphanAfter);
    if ((signal == SIGTERM || signal == SIGINT) && !std::exchange(stopping_, true)) {
      loop_.log().Info("Stopping");
      return supervisor_->Stop();
    }
    controller_->Signal(signal);
  }

  // As a container's first process, we inherit the orphans of exec probes and of `kubectl exec`.
  void ReapOrphans() {
    siginfo_t exited{};
    if (waitid(P_ALL, 0, &exited, WEXITED | WNOHANG | WNOWAIT) != 0 || exited.si_pid == 0) return;
    const bool left_over = std::exchange(suspect_, exited.si_pid) == exited.si_pid;
    if (left_over) waitpid(suspect_, nullptr, WNOHANG);
    reaper_.RingAfter(left_over ? absl::ZeroDuration() : kOrphanAfter);
  }

  bool running() const { return supervisor_->state() == Supervisor::State::kRunning; }

  Handle Answer(const ServerRequest& request, const ReplyCallback& reply) {
    if (request.path == "/healthz") {
      // A controller that waits, starts or stops is as it should be.
      const auto judged = [this] { return running() && controller_->past_start(); };
      return Ask(judged() ? settings_.liveness : std::nullopt, judged, reply);
    }
    if (request.path == "/readyz") {
      if (running() && relay_->used())
        return Ask(
            settings_.readiness, [] { return true; }, reply);
      reply({503, supervisor_->holds_lease() ? "The controller is starting or stopping\n"
                                             : "The shard does not hold its Lease\n"});
      return nullptr;
    }
    if (request.path != "/metrics") {
      reply({404, "Not Found: try /healthz, /readyz or /metrics\n"});
      return nullptr;
    }
    const auto scrape = [this] { return metrics_.Scrape(supervisor_->holds_lease(), running()); };
    return MetricsHandler(scrape, nullptr, loop_.log())(request, reply);
  }

  // A failure stands if it `counts` still, when it is known.
  Handle Ask(const std::optional<ControllerProbe>& probe, const std::function<bool()>& counts,
             const ReplyCallback& reply) {
    const auto answer = [this, counts, reply](const absl::Status& status) {
      if (status.ok() || !counts()) return reply({200, "ok"});
      loop_.log().Warning("A probe of the controller has failed", {{"error", status}});
      reply({503, "The controller's own probe has failed\n"});
    };
    if (probe) return probe->Run(loop_, answer);
    answer(absl::OkStatus());
    return nullptr;
  }

  const RunSettings& settings_;
  Metrics uncounted_;
  RunMetrics metrics_{settings_.shard.ring, settings_.shard.name};
  EventLoop loop_;
  const std::shared_ptr<ApiClient> client_ = ApiClient::Create(loop_, settings_.cluster);
  std::unique_ptr<Relay> relay_;
  std::unique_ptr<RelayedController> controller_;
  std::unique_ptr<Supervisor> supervisor_;
  Alarm reaper_{loop_, [this] { ReapOrphans(); }};
  pid_t suspect_ = 0;
  bool stopping_ = false;
  absl::StatusOr<int> outcome_;
};

}  // namespace

absl::StatusOr<int> RunWrapper(const RunSettings& settings, Logger& log) {
  // The event loop is about to change the variables and the limit.
  const Host host = Host::Real();
  RelayedController::Program program{
      .args = settings.command,
      .variables = host.variables,
      .ns = settings.cluster.ns.empty() ? "default" : settings.cluster.ns,
      .start_timeout = settings.start_timeout};
  getrlimit(RLIMIT_NOFILE, &program.open_files);
  const absl::StatusOr<std::string> path =
      FindProgram(settings.command.front(), host.Variable("PATH"));
  if (!path.ok()) return path.status();
  program.path = *path;
  const auto files =
      RelayFiles::Prepare(host, settings.controller_kubeconfig, std::string(kServiceAccountFolder));
  if (!files.ok()) return files.status();
  return Wrapper(settings, log).Run(**files, std::move(program));
}

}  // namespace sharder
