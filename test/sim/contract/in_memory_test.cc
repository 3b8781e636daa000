#include <utility>

#include "test/sim/api_server.h"
#include "test/sim/contract/backend.h"
#include "test/sim/process.h"

namespace sharder::sim {
namespace {

class InMemory final : public Backend {
 public:
  // A real server has also forgotten its first versions by the time that it is ready.
  InMemory() {
    server_.store().Create(NamespaceResource(), R"({"metadata":{"name":"default"}})").IgnoreError();
    server_.store().Compact();
  }

  Handle Stream(HttpRequest request, std::function<void(absl::string_view)> on_data,
                HttpCallback done) override {
    return client_->Stream(std::move(request), std::move(on_data), std::move(done));
  }
  bool RunUntil(const std::function<bool()>& done) override { return world_.RunUntil(done); }

 private:
  World world_;
  Network network_{world_};
  ApiServer server_{network_, "server"};
  Process process_{network_, "client"};
  std::unique_ptr<HttpClient> client_ = process_.NewHttpClient({.url = server_.url()});
};

}  // namespace

std::unique_ptr<Backend> Backend::Connect() { return std::make_unique<InMemory>(); }

}  // namespace sharder::sim
