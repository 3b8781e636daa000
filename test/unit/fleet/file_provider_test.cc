#include "sharder/protocol/labels.h"
#include "test/catch.h"
#include "test/unit/fleet/fleet_rig.h"

namespace sharder {
namespace {

// A context for each name, whose user has the given body.
std::string FleetFile(const std::map<std::string, std::string>& users) {
  std::string contexts = "clusters: [{name: c, cluster: {server: https://eu.test}}]\ncontexts:\n";
  std::string entries = "users:\n";
  for (const auto& [name, user] : users) {
    const std::string id = Json(name).text();
    absl::StrAppend(&contexts, "- {name: ", id, ", context: {cluster: c, user: ", id, "}}\n");
    absl::StrAppend(&entries, "- {name: ", id, ", user: {", user, "}}\n");
  }
  return contexts + entries;
}

TEST_CASE_METHOD(FleetRig, "contexts come, change and go with the file") {
  Write(FleetFile({{"eu", "token: a"}, {"us", "token: b"}}));
  Start({.kubeconfig_path = "/fleet", .proxy_variables = {{"HTTPS_PROXY", "proxy.test"}}});
  CHECK(fleet->synced());
  CHECK(Tokens() == "eu=a us=b");
  CHECK(clusters["eu"].labels == Labels{{std::string(kClusterNameLabel), "eu"}});
  CHECK(clusters["eu"].source == R"(context "eu" of /fleet)");
  CHECK(clusters["eu"].config.endpoint.proxy_url == "http://proxy.test");

  Write(FleetFile({{"asia", "token: c"}, {"eu", "token: a"}, {"us", "token: new"}}));
  CHECK(Tokens() == "asia=c eu=a us=new");
  CHECK(updates == 4);
  Write(FleetFile({}));
  CHECK(clusters.empty());
  CHECK(Problems().empty());
}

TEST_CASE_METHOD(FleetRig, "a broken rewrite is reported and removes no cluster") {
  const std::string good = FleetFile({{"eu", "token: a"}});
  Write(good);
  Start({.kubeconfig_path = "/fleet"});
  SECTION("empty") { Write(""); }
  SECTION("cut off in a line") { Write(good.substr(0, 20)); }
  SECTION("cut off before the contexts") { Write(good.substr(0, good.find("contexts"))); }
  SECTION("cut off before the users") { Write(good.substr(0, good.find("users:"))); }
  SECTION("deleted") { env.files().clear(); }
  world.RunFor(absl::Minutes(1));
  CHECK(Tokens() == "eu=a");
  CHECK_THAT(Problems(), Catch::Contains("/fleet: ") && Catch::Contains("stay"));
  CHECK(env.warnings().size() == 1);

  Write(good);
  CHECK(Problems().empty());
  CHECK(updates == 1);
}

TEST_CASE_METHOD(FleetRig, "a file that is caught in the middle of a write is not believed") {
  const std::string good = FleetFile({{"eu", "token: a"}});
  Write(good);
  Start({.kubeconfig_path = "/fleet"});
  for (int i = 0; i < 50; ++i) {
    env.files()["/fleet"] = absl::StrCat("contexts:\n# ", i);
    world.RunFor(absl::Milliseconds(100));
  }
  CHECK(Tokens() == "eu=a");
}

TEST_CASE_METHOD(FleetRig,
                 "a large fleet comes in a few clusters at a time, and may leave meanwhile") {
  std::map<std::string, std::string> users;
  for (int i = 0; i < 1000; ++i) users[absl::StrCat("c", i)] = "token: a";
  Write(FleetFile(users));
  Put(SecretDraft::Argo("s", "c999"));
  Start({.kubeconfig_path = "/fleet", .secrets_namespace = "fleet"});
  CHECK_FALSE(fleet->synced());
  const size_t before = clusters.size();
  REQUIRE(world.RunUntil([&] { return clusters.size() > before; }));
  CHECK(clusters.size() <= before + 4);
  SECTION("all arrive, ahead of any Secret") {
    REQUIRE(world.RunUntil([&] { return fleet->synced(); }));
    CHECK(clusters.size() == 1000);
    CHECK(clusters["c999"].config.token == "a");
  }
  SECTION("the file is emptied") {
    Write(FleetFile({}));
    CHECK(Tokens() == "c999=argo");
  }
}

TEST_CASE_METHOD(FleetRig, "a broken context harms no other, and is taken up once it is mended") {
  Write(FleetFile({{"eu", "token: a"}, {"us", "tokenFile: token"}, {"a\nb", "token: c"}}));
  Start({.kubeconfig_path = "/fleet"});
  CHECK(Tokens() == "eu=a");
  CHECK_THAT(Problems(), Catch::Contains(R"(context "us": /fleet: token file /token)") &&
                             Catch::Contains(R"(context "a\x0ab": /fleet: a cluster's name)"));
  env.files()["/token"] = "b";
  world.RunFor(absl::Minutes(1));
  CHECK(clusters.contains("us"));
}

TEST_CASE_METHOD(FleetRig, "a name that is no label value makes a cluster without the name label") {
  const std::string name = "arn:aws:eks:eu-west-1:1:cluster/web";
  Write(FleetFile({{name, "token: a"}}));
  Start({.kubeconfig_path = "/fleet"});
  CHECK(clusters.at(name).labels.empty());
}

TEST_CASE_METHOD(FleetRig, "the file is served while the control cluster is down") {
  api.Stop();
  Write(FleetFile({{"eu", "token: a"}}));
  Start({.kubeconfig_path = "/fleet", .secrets_namespace = "fleet"});
  CHECK(fleet->synced());
  CHECK(Tokens() == "eu=a");
}

TEST_CASE_METHOD(FleetRig, "between the file and a Secret, the first keeps the name") {
  const FleetConfig both{.kubeconfig_path = "/fleet", .secrets_namespace = "fleet"};
  Put(SecretDraft::Argo("s", "eu"));
  Write(FleetFile({{"eu", "token: file"}}));
  Start(both);
  CHECK(Tokens() == "eu=file");
  CHECK_THAT(Events("DuplicateCluster"), Catch::StartsWith("Secret fleet/s is ignored"));

  Write(FleetFile({}));
  CHECK(Tokens() == "eu=argo");
  Write(FleetFile({{"eu", "token: file"}}));
  CHECK(Tokens() == "eu=argo");
  CHECK_THAT(Problems(), Catch::StartsWith(R"(context "eu" of /fleet is ignored)") &&
                             Catch::EndsWith("before a restart swaps the two"));
}

}  // namespace
}  // namespace sharder
