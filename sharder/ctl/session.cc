#include "sharder/ctl/session.h"

#include <utility>

#include "sharder/admin/answers.h"
#include "sharder/base/text.h"
#include "sharder/kube/config/kubeconfig.h"
#include "sharder/runtime/event_loop.h"

namespace sharder {

struct Session::Runtime {
  // What goes wrong is told once, by the command.
  class NullLogger : public Logger {
   public:
    bool Enabled(LogLevel /*level*/) const override { return false; }
    void Write(LogLevel /*level*/, absl::string_view /*message*/, LogFields /*fields*/) override {}
  };

  NullLogger log;
  Metrics metrics;
  EventLoop loop{log, metrics};
};

Session::Session(Invocation invocation, std::string version, std::ostream& out, std::ostream& err)
    : invocation_(std::move(invocation)), version_(std::move(version)), out_(out), err_(err) {}

Session::~Session() = default;

absl::Duration Session::time_left() const {
  return invocation_.timeout.value_or(absl::InfiniteDuration()) - (absl::Now() - start_);
}

absl::StatusOr<KubeClient> Session::Kube() {
  absl::StatusOr<RestConfig> config =
      LoadRestConfig(Host::Real(), {invocation_.kubeconfig, invocation_.context});
  if (!config.ok()) return absl::InvalidArgumentError(config.status().message());
  return Kube(*std::move(config));
}

KubeClient Session::Kube(RestConfig config) { return {loop(), std::move(config)}; }

EventLoop& Session::loop() {
  if (runtime_ == nullptr) runtime_ = std::make_unique<Runtime>();
  return runtime_->loop;
}

absl::StatusOr<api::GetStatusResponse> Session::GetStatus(const std::string& ring, Detail detail,
                                                          absl::Duration timeout) {
  api::GetStatusRequest request;
  request.set_ring(ring);
  request.set_skip_counts(detail != Detail::kCounts);
  const auto needs =
      detail == Detail::kShards ? Question::Needs::kShards : Question::Needs::kObjects;
  return Ask(&AdminStub::GetStatus, sharder::GetStatus, request,
             {.needs = needs, .ring = ring, .timeout = timeout, .quiet = request.skip_counts()});
}

void Session::Note(absl::string_view text) {
  out_.flush();
  err_ << Printable(text) << std::endl;
}

void Session::PrintResult(absl::string_view text, const Json& json) {
  out_ << (invocation_.json ? json.text() : Printable(text)) << "\n";
}

}  // namespace sharder
