// A fleet on a simulated control cluster, and the Secrets and files that feed it.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "sharder/fleet/provider.h"
#include "test/sim/api_server.h"
#include "test/sim/process.h"
#include "test/unit/support/samples.h"

namespace sharder {

struct SecretDraft {
  static SecretDraft Multicluster(const std::string& name, const std::string& kubeconfig) {
    return {name,
            {{"sigs.k8s.io/multicluster-runtime-kubeconfig", "true"}},
            {{"kubeconfig", kubeconfig}}};
  }
  static SecretDraft Argo(const std::string& name, const std::string& cluster,
                          const std::string& config = R"({"bearerToken":"argo"})") {
    return {name,
            {{"argocd.argoproj.io/secret-type", "cluster"}},
            {{"name", cluster}, {"server", "https://argo.test"}, {"config", config}}};
  }
  static SecretDraft ClusterApi(const std::string& name, const std::string& cluster,
                                const std::string& kubeconfig) {
    return {name,
            {{"cluster.x-k8s.io/cluster-name", cluster}},
            {{"value", kubeconfig}},
            "cluster.x-k8s.io/secret"};
  }

  std::string name;
  std::map<std::string, std::string> labels;
  std::map<std::string, std::string> data;
  std::string type = "Opaque";
};

inline std::string TokenKubeconfig(const std::string& token) {
  return samples::KubeconfigWith("server: https://eu.test", "token: " + token);
}

struct FleetRig {
  // Also restarts.
  void Start(const FleetConfig& config) {
    fleet = nullptr;
    clusters.clear();
    fleet = NewFleet(config, *client, *recorder,
                     {.on_update =
                          [this](const ClusterSpec& spec) {
                            clusters[spec.name] = spec;
                            ++updates;
                          },
                      .on_remove = [this](const std::string& name) { clusters.erase(name); }});
    Settle();
  }
  void Settle() { world.RunFor(absl::Seconds(2)); }

  // Creates or replaces.
  void Put(const SecretDraft& secret, const std::string& ns = "fleet") {
    Json::Members data;
    for (const auto& [key, value] : secret.data) data.emplace_back(key, samples::Base64(value));
    const Json labels = Json::Object({secret.labels.begin(), secret.labels.end()});
    const Json json = Json::Object(
        {{"metadata", Json::Object({{"namespace", ns}, {"name", secret.name}, {"labels", labels}})},
         {"type", secret.type},
         {"data", Json::Object(data)}});
    sim::Store& store = api.store();
    (store.Get(SecretResource(), ns, secret.name) == nullptr
         ? store.Create(SecretResource(), json.text())
         : store.Update(SecretResource(), ns, secret.name, json.text()))
        .value();
    Settle();
  }
  void Delete(const std::string& name) {
    api.store().Delete(SecretResource(), "fleet", name).value();
    Settle();
  }
  void Write(const std::string& text) {
    env.files()["/fleet"] = text;
    Settle();
  }

  // "name=token" for each cluster.
  std::string Tokens() const {
    return absl::StrJoin(clusters, " ", [](std::string* out, const auto& cluster) {
      absl::StrAppend(out, cluster.first, "=", cluster.second.config.token);
    });
  }
  std::string Problems() const { return absl::StrJoin(fleet->problems(), "\n"); }
  std::string Events(const char* reason) const { return absl::StrJoin(api.Events(reason), "\n"); }

  sim::World world;
  sim::Network network{world};
  sim::ApiServer api{network, "control"};
  sim::Process env{network, "sharder"};
  std::shared_ptr<ApiClient> client =
      ApiClient::Create(env, {.endpoint = {.url = api.url()}, .token = "own"});
  std::unique_ptr<EventRecorder> recorder = EventRecorder::Create(*client, "sharder");
  std::map<std::string, ClusterSpec> clusters;
  int updates = 0;
  std::unique_ptr<ClusterProvider> fleet;
};

}  // namespace sharder
