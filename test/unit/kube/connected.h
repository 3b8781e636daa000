// A client and an in-memory API server on a simulated clock, for the tests of the API client.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sharder/kube/api_client.h"
#include "sharder/kube/query.h"
#include "test/catch.h"
#include "test/sim/api_server.h"
#include "test/sim/process.h"

namespace sharder {

struct Connected {
  void Create(absl::string_view name) {
    const Json metadata = Json::Object({{"namespace", "ns"}, {"name", name}});
    REQUIRE(server.store()
                .Create(sim::ConfigMapResource(), Json::Object({{"metadata", metadata}}).text())
                .ok());
  }
  void Delete(absl::string_view name) {
    REQUIRE(server.store().Delete(sim::ConfigMapResource(), "ns", name).ok());
  }

  // Runs until `start`'s callback has been called, and returns what it got.
  template <typename Result, typename Start>
  absl::StatusOr<Result> Await(const Start& start) {
    std::optional<absl::StatusOr<Result>> outcome;
    Handle handle;
    handle = start([&](absl::StatusOr<Result> result) {
      handle.reset();
      outcome = std::move(result);
    });
    REQUIRE(!outcome);
    REQUIRE(world.RunUntil([&] { return outcome.has_value(); }));
    return *std::move(outcome);
  }
  absl::StatusOr<HttpResponse> Call(const ApiRequest& request) {
    return Await<HttpResponse>([&](ApiCallback done) { return client->Call(request, done); });
  }

  // While the Handle lives, this is the answer to every request.
  Handle Answer(const absl::StatusOr<HttpResponse>& answer) {
    return network.Intercept([answer](sim::Call&, sim::Fate& fate) { fate.answer = answer; });
  }

  sim::World world;
  sim::Network network{world};
  sim::ApiServer server{network, "cluster"};
  sim::Process process{network, "sharder"};
  std::shared_ptr<ApiClient> client = ApiClient::Create(process, {.endpoint = {server.url()}});
  const Query config_maps{.resource = sim::ConfigMapResource()};

  std::vector<sim::Call> sent;
  Handle recording =
      network.Intercept([this](sim::Call& call, sim::Fate&) { sent.push_back(call); });
};

}  // namespace sharder
