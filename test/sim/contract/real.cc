// The server that $CONTRACT_KUBECONFIG names. test/e2e/contract starts one and runs this program.
#include <stdexcept>
#include <utility>

#include "sharder/kube/config/kubeconfig.h"
#include "sharder/runtime/event_loop.h"
#include "test/sim/contract/backend.h"

namespace sharder::sim {
namespace {

class Real final : public Backend, private Logger {
 public:
  Real() {
    const Host host = Host::Real();
    // The tests write, so they must not find their way to anybody's own cluster.
    const std::string path = host.Variable("CONTRACT_KUBECONFIG");
    if (path.empty()) throw std::runtime_error("run this through: ctest -R e2e_contract");
    config_ = LoadRestConfig(host, {.path = path}).value();
    client_ = loop_.NewHttpClient(config_.endpoint);
  }

  Handle Stream(HttpRequest request, std::function<void(absl::string_view)> on_data,
                HttpCallback done) override {
    if (!config_.token.empty())
      request.headers.emplace_back("Authorization", "Bearer " + config_.token);
    request.deadline = loop_.Now() + absl::Minutes(2);
    const auto pass_on = [this, on_data = std::move(on_data)](absl::string_view data) {
      on_data(data);
      loop_.Quit();
    };
    return client_->Stream(std::move(request), pass_on,
                           [this, done = std::move(done)](absl::StatusOr<HttpResponse> reply) {
                             done(std::move(reply));
                             loop_.Quit();
                           });
  }

  bool RunUntil(const std::function<bool()>& done) override {
    // Each request has a deadline, so this ends.
    while (!done()) loop_.Run();
    return true;
  }

 private:
  bool Enabled(LogLevel) const override { return false; }
  void Write(LogLevel, absl::string_view, LogFields) override {}

  Metrics metrics_;
  EventLoop loop_{*this, metrics_};
  RestConfig config_;
  std::unique_ptr<HttpClient> client_;
};

}  // namespace

std::unique_ptr<Backend> Backend::Connect() { return std::make_unique<Real>(); }

}  // namespace sharder::sim
