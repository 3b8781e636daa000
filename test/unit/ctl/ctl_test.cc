#include <google/protobuf/text_format.h>

#include <sstream>

#include "absl/strings/str_join.h"
#include "sharder/ctl/catalog.h"
#include "sharder/ctl/commands.h"
#include "sharder/ctl/completion.h"
#include "sharder/ctl/drain_progress.h"
#include "sharder/ctl/print.h"
#include "sharder/ctl/sharderctl.h"
#include "sharder/ctl/table.h"
#include "test/catch.h"

namespace sharder {
namespace {

using Catch::Contains;
using Line = std::vector<std::string>;

template <typename Message>
Message FromText(const std::string& text) {
  Message message;
  REQUIRE(google::protobuf::TextFormat::ParseFromString(text, &message));
  return message;
}

template <typename Message>
std::string Printed(const std::string& text) {
  std::ostringstream out;
  Print(FromText<Message>(text), out);
  return out.str();
}

TEST_CASE("flags go anywhere, in either form") {
  const Invocation plan = ParseInvocation({"--add=c,d=2", "-ojson", "plan", "--cluster=", "web",
                                           "--add", "e", "--timeout", "0"})
                              .value();
  CHECK(plan.command == "plan");
  CHECK(plan.args == Line{"web"});
  CHECK(plan.add == Line{"c", "d=2", "e"});
  CHECK(plan.json);
  CHECK(plan.cluster == "");
  CHECK(plan.timeout == absl::InfiniteDuration());
  CHECK(ParseInvocation({"unlabel", "--dry-run", "web"})->dry_run);
  CHECK_FALSE(ParseInvocation({"unlabel", "--dry-run=false", "web"})->dry_run);
  CHECK(ParseInvocation({"explain", "web", "roles", "--", "-x"})->arg(2) == "-x");
}

TEST_CASE("names may have their type before them, as kubectl prints them") {
  CHECK(ParseInvocation({"wait", "controllerring.sharding.timebertt.dev/web"})->arg(0) == "web");
  CHECK(ParseInvocation({"drain", "lease/a", "-n=shop"})->arg(0) == "a");
  CHECK(ParseInvocation({"drain", "lease/a", "-n=shop"})->ns == "shop");
  CHECK(ParseInvocation({"wait", "deployment/web"})->arg(0) == "deployment/web");
}

TEST_CASE("a resource has the spellings that it has for kubectl") {
  const ApiResource deployments{"apps", "v1", "deployments", "Deployment"};
  for (const char* text : {"deploy", "Deployment", "deployments.apps", "deploy.v1.apps"}) {
    CHECK(IsSpelling(text, deployments, {"deploy"}));
  }
  for (const char* text : {"", "dep", "deployments.batch", "deployments.v2.apps", ".apps"}) {
    CHECK_FALSE(IsSpelling(text, deployments, {"deploy", ""}));
  }
}

TEST_CASE("a mistake is one line that says what to write") {
  const auto [words, advice] = GENERATE(table<Line, std::string>({
      {{"stauts"}, R"(did you mean "status"?)"},
      {{"status", "--adress=x"}, "did you mean --address?"},
      {{"pause", "web", "--dry-run"}, R"(pause has no flag "--dry-run")"},
      {{"unlabel", "web", "--dry-run=client"}, "true or false"},
      {{"explain", "web"}, "RESOURCE is missing; usage: sharderctl explain RING"},
      {{"wait", "web", "shop"}, R"(unexpected argument "shop")"},
      {{"problems", ""}, "RING is missing"},
      {{"status", "-o", "yaml"}, "table or json"},
      {{"status", "--address"}, "--address"},
      {{"wait", "web", "--timeout=5"}, "such as 30s"},
      {{"plan", "web", "--add=c=0"}, "from 1 to 16"},
      {{"status", "\x1b[2J\xff"}, R"(\x1b[2J\xff)"},
      {{"unlabel", "a,b"}, "cannot be a ring's name"},
      {{"unlabel", "web", "--flux"}, "needs --resource"},
      {{"rbac", "web", "--service-account=a/b/c"}, "[NAMESPACE/]NAME"},
      {{"rbac"}, "RING is missing"},
      {{"rbac", "-f", "a.yaml", "-f", "b.yaml"}, "one file"},
      {{"rbac", "-f", "/no/ring.yaml"}, "/no/ring.yaml: "},
      {{"explain", "web", "cm"}, "NAME is missing"},
      {{"explain", "web", "cm", "a/b", "-n", "c"}, "give the namespace once"},
      {{"status", "--from=daemon"}, "cluster or leader"},
      {{"status", "--sharder-namespace=a/b"}, "a namespace's name"},
      {{"completion", "csh"}, "bash, zsh or fish"},
  }));
  std::ostringstream out;
  std::ostringstream err;
  CHECK(Sharderctl(words, "1.2.3", out, err) == 2);
  CHECK(out.str().empty());
  CHECK_THAT(err.str(), Contains(advice));
  CHECK(err.str().find('\n') == err.str().size() - 1);
}

TEST_CASE("every command has help that names its flags") {
  for (const CommandSpec& command : Commands()) {
    CHECK_THAT(ParseInvocation({"--help"})->help, Contains(command.summary));
    const std::string help = ParseInvocation({"help", command.name})->help;
    for (const FlagSpec& flag : command.flags) CHECK_THAT(help, Contains(flag.help));
    CHECK_THAT(help, Contains("Usage: sharderctl " + command.name));
  }
}

TEST_CASE("completion knows commands, their flags and their choices") {
  CHECK(Complete({"-o", "json", "p"}) == Line{"pause", "plan", "problems"});
  CHECK(Complete({"plan", "web", "--a"}) == Line{"--add", "--address", "--algorithm"});
  CHECK(Complete({"plan", "--algorithm=Re"}) == Line{"--algorithm=Rendezvous"});
  CHECK(Complete({"completion", ""}) == Line{"bash", "fish", "zsh"});
  CHECK(Complete({"--kubeconfig", ""}).empty());
}

TEST_CASE("a table aligns by characters, and keeps control characters off the terminal") {
  Table table({"NAME", "EMPTY?", "NOTE"});
  table.Add({"grüße", "", "a\nb\x1b[0m"});
  table.Add({"x", "", ""});
  std::ostringstream out;
  table.Print(out);
  CHECK(out.str() == "NAME   NOTE\ngrüße  a\\x0ab\\x1b[0m\nx      -\n");
}

TEST_CASE("ages have at most two units") {
  CHECK(absl::StrJoin(
            {AgeCell(-1), AgeCell(59.9), AgeCell(60), AgeCell(200), AgeCell(18'120), AgeCell(1e6)},
            " ") == "0s 59s 1m 3m20s 5h2m 11d");
}

TEST_CASE("a fleet's status shows only the watches that are not running") {
  std::string ring = "name: 'web' watches {cluster: 'broken' state: 'down'}";
  for (int i = 0; i < 999; ++i) ring += " watches {cluster: 'fine' state: 'watching'}";
  CHECK_THAT(Printed<api::GetStatusResponse>("rings {" + ring + "}"),
             Contains("broken") && !Contains("fine") && Contains("999 of 1000 watches"));
}

TEST_CASE("clusters shows missing verbs and credentials that have expired") {
  CHECK_THAT(Printed<api::ListClustersResponse>(R"(clusters {
               name: "eu" credential_expire_time {seconds: 1}
               watches {resource: "secrets" missing_verbs: ["get", "watch"]}})"),
             Contains("secrets:get+watch") && Contains("EXPIRED"));
}

TEST_CASE("explain prints a family from the object up, and says why its root is one") {
  const std::string root = R"(root_reason: "Cycle" root_description: "it is on a cycle"
      chain {resource: "pods" object: "a/p" pin: "x" action: "Drain" reason: "FollowsOwner"})";
  CHECK_THAT(Printed<api::ExplainResponse>(root),
             Contains("itself, as it is on a cycle (Cycle)") && !Contains("RESOURCE"));
  CHECK_THAT(Printed<api::ExplainResponse>(root + R"(chain {resource: "jobs" object: "a/j"
                 current_shard: "x" desired_shard: "y" action: "Wait" reason: "Draining"})"),
             Contains("jobs a/j, as it is on a cycle (Cycle)") &&
                 Contains("RESOURCE  OBJECT  IS-ON  SHOULD-BE-ON  PIN  ACTION  REASON\n"
                          "pods      a/p     -      -             x    Drain   FollowsOwner\n"
                          "jobs      a/j     x      y             -    Wait    Draining\n"));
}

TEST_CASE("status shows the lead time, a budget of families, and objects between shards") {
  CHECK_THAT(Printed<api::GetStatusResponse>(R"(rings {
               settings {moves_whole_families: true children_lead_time_seconds: 0.5
                         max_concurrent_drains: 2}
               objects {total: 5 unassigned: 5 between_shards: 3}})"),
             Contains("children lead by 500ms, at most 2 family drains at once") &&
                 Contains("2 unassigned, 3 between shards"));
}

TEST_CASE("JSON has the fields that are zero too, and counts as numbers") {
  CHECK(ToJson(FromText<api::ShardCounts>("main: 3"), /*indent=*/false) ==
        R"({"main":3,"controlled":0,"draining":0,"pinned":0,"target":0,"unmanaged":0})"
        "\n");
}

TEST_CASE("a shard is drained only if another is ready for its objects") {
  const auto drainable = [](const std::string& other) {
    return CheckDrainable(FromText<api::Ring>(
                              "shards {name: 'a' state: 'ready'} shards {name: 'b' " + other + "}"),
                          "a")
        .ok();
  };
  CHECK(drainable("state: 'ready'"));
  CHECK_FALSE(drainable("state: 'ready' cordoned: true"));
  CHECK_FALSE(drainable("state: 'expired' available: true"));
}

TEST_CASE("an empty shard is safe to stop once no write can still land on it") {
  DrainProgress progress("a");
  const auto safe = [&](int second, const std::string& ring, const std::string& objects = "") {
    const std::string shard = " shards {name: 'a' cordoned: true objects {" + objects + "}}";
    return progress.Awaited(FromText<api::Ring>(ring + shard), absl::FromUnixSeconds(second))
        .value()
        .empty();
  };
  SECTION("at once in a settled ring") { CHECK(safe(0, "current: true settled: true")); }
  SECTION("though not by a count that does not show that the sharder has seen the cordon") {
    const auto ring = FromText<api::Ring>("current: true settled: true");
    CHECK_FALSE(progress.Awaited(ring, absl::FromUnixSeconds(0), /*by_sharder=*/false)->empty());
    CHECK(progress.Awaited(ring, absl::FromUnixSeconds(5), /*by_sharder=*/false)->empty());
  }
  SECTION("or else after it has stayed empty") {
    CHECK_FALSE(safe(0, "current: true"));
    CHECK_FALSE(safe(3, "current: true", "controlled: 1"));
    CHECK_FALSE(safe(6, "current: true"));
    CHECK(safe(11, "current: true"));
  }
  SECTION("but never while some of its work may be out of sight") {
    const std::string ring = GENERATE("current: false", "current: true gaps {cluster: 'eu'}",
                                      "current: true settings {partition_by: 'Cluster'}");
    CHECK_FALSE(safe(0, ring));
    CHECK_FALSE(safe(60, ring));
  }
}

}  // namespace
}  // namespace sharder
