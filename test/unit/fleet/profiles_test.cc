#include "sharder/protocol/labels.h"
#include "test/catch.h"
#include "test/unit/fleet/plugin_rig.h"

namespace sharder {
namespace {

using Catch::Contains;

Json Way(const std::string& provider, const std::string& server,
         const std::map<std::string, std::string>& extensions = {}) {
  std::vector<Json> list;
  list.reserve(extensions.size());
  for (const auto& [name, json] : extensions) {
    list.push_back(Json::Object({{"name", name}, {"extension", Json::Raw(json)}}));
  }
  return Json::Object(
      {{"name", provider},
       {"cluster", Json::Object({{"server", server}, {"extensions", Json::Array(list)}})}});
}

constexpr const char* kArgs = "clusterprofiles.multicluster.x-k8s.io/exec/additional-args";
constexpr const char* kEnvs = "clusterprofiles.multicluster.x-k8s.io/exec/additional-envs";

struct ProfileRig : PluginRig {
  ProfileRig() {
    config.profiles_namespace = "fleet";
    api.store().Install(profiles);
    Provide(Provider("first", kHeedAll) + "," + Provider("second"));
  }

  void Create(const std::string& name, const std::vector<Json>& access,
              const std::vector<Json>& older = {}) {
    const Json metadata = Json::Object(
        {{"namespace", "fleet"}, {"name", name}, {"labels", Json::Object({{"tier", "gold"}})}});
    const Json status = Json::Object(
        {{"accessProviders", Json::Array(access)}, {"credentialProviders", Json::Array(older)}});
    api.store()
        .Create(profiles, Json::Object({{"metadata", metadata}, {"status", status}}).text())
        .value();
    Settle();
  }
  std::string ServerOf(const std::string& name) { return clusters.at(name).config.endpoint.url; }

  ApiResource profiles{"multicluster.x-k8s.io", "v1alpha1", "clusterprofiles", "ClusterProfile"};
};

TEST_CASE_METHOD(ProfileRig, "a profile is a cluster with its labels, for as long as it is there") {
  Start(config);
  Create("eu", {Way("first", "https://eu.test",
                    {{kArgs, R"(["--id", 7])"},
                     {kEnvs, R"({"REGION": "eu"})"},
                     {"client.authentication.k8s.io/exec", R"({"a": "7", "b": [1.5, null]})"}})});
  CHECK(CommandLine("eu") == "OWN=provider REGION=eu /bin/first --own --id 7");
  CHECK(clusters.at("eu").config.exec.value().config_json == R"({"a":"7","b":[1.5,null]})");
  CHECK(clusters.at("eu").labels ==
        Labels{{std::string(kClusterNameLabel), "eu"}, {"tier", "gold"}});
  CHECK(clusters.at("eu").source == "ClusterProfile fleet/eu");
  api.store().Delete(profiles, "fleet", "eu").value();
  Settle();
  CHECK(clusters.empty());
}

TEST_CASE_METHOD(ProfileRig, "the file's order picks the provider, and the newer list its entry") {
  Create("a", {Way("second", "https://second.test")}, {Way("first", "https://old.test")});
  Create("b", {Way("first", "https://new.test")}, {Way("first", "https://old.test")});
  Create("c", {Way("other", "no URL"), Way("second", "https://c.test", {{kArgs, "{}"}})});
  Start(config);
  CHECK(ServerOf("a") == "https://old.test");
  CHECK(ServerOf("b") == "https://new.test");
  CHECK(ServerOf("c") == "https://c.test");
  CHECK(Problems().empty());
}

TEST_CASE_METHOD(ProfileRig, "a profile that cannot be used gets an Event") {
  const auto [ways, message] = GENERATE(table<std::vector<Json>, std::string>({
      {std::vector<Json>(), "status.accessProviders: there is none"},
      {{Way("x", "https://eu.test"), Way("y", "https://eu.test")}, R"(named "x" or "y")"},
      {{Way("first", "https://eu.example")}, "--workload-allowed-servers"},
      {{Way("first", "http://eu.test:443")}, "[0].cluster: server: plain HTTP"},
      {{Way("first", "https://eu.test", {{kArgs, "{}"}})}, "additional-args: must be a list"},
  }));
  Create("eu", ways);
  Start(config);
  CHECK(clusters.empty());
  CHECK_THAT(Problems(), Catch::StartsWith("ClusterProfile fleet/eu: ") && Contains(message));
  CHECK(Events("InvalidClusterProfile") == Problems());
}

TEST_CASE_METHOD(ProfileRig, "a missing CRD is reported, holds up no Secret, and may come later") {
  api.store().Uninstall(profiles);
  Put(SecretDraft::Argo("s", "us"));
  Start(config);
  CHECK(fleet->synced());
  CHECK(Tokens() == "us=argo");
  CHECK_THAT(Problems(), Contains("install its CustomResourceDefinition"));

  world.RunFor(absl::Minutes(10));
  CHECK(env.warnings().size() == 1);
  api.store().Install(profiles);
  Create("eu", {Way("first", "https://eu.test")});
  world.RunFor(absl::Seconds(5));
  CHECK(clusters.contains("eu"));
  CHECK(Problems().empty());
}

TEST_CASE_METHOD(ProfileRig, "a profile that goes unseen during a change of version is removed") {
  Create("eu", {Way("first", "https://eu.test")});
  Start(config);
  network.Silence([](const sim::Call& call) { return call.is_watch(); });
  api.store().Uninstall(profiles);
  profiles.version = "v1beta1";
  api.store().Install(profiles);
  Create("us", {Way("first", "https://us.test")});
  world.RunFor(absl::Minutes(2));
  CHECK(Tokens() == "us=");
  CHECK(clusters.at("us").object.value().resource == profiles);
}

TEST_CASE_METHOD(ProfileRig, "of a profile and a Secret with one name, the older has it") {
  Create("eu", {Way("first", "https://eu.test")});
  Put(SecretDraft::Argo("s", "eu"));
  Start(config);
  CHECK(ServerOf("eu") == "https://eu.test");
  CHECK_THAT(Events("DuplicateCluster"), Contains("already comes from ClusterProfile fleet/eu"));
}

TEST_CASE_METHOD(ProfileRig, "a cluster leaves when its manager takes the access away") {
  Create("eu", {Way("first", "https://eu.test")});
  Start(config);
  REQUIRE(clusters.contains("eu"));
  api.store().Patch(profiles, "fleet", "eu", R"({"status": {"accessProviders": []}})").value();
  Settle();
  CHECK(clusters.empty());
  CHECK_THAT(Problems(), Contains("there is none"));
}

}  // namespace
}  // namespace sharder
