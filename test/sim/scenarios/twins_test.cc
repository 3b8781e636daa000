// Two names for one cluster, and clusters that only look alike.
#include <string>

#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"
#include "test/sim/scenarios/story.h"

namespace sharder::sim {
namespace {

class Twins : public Story {
 public:
  Twins() {
    CreateWidgets(30, "shop", &eu);
    world.RunFor(Seconds(1));  // The next Secret is younger.
  }

  // Creates or replaces a Secret that is no cluster of the testbed's.
  void PutSecret(const std::string& name, const std::string& url, const std::string& token = "twin",
                 const std::string& team = "") {
    const std::string kubeconfig = absl::Substitute(R"(
clusters: [{name: c, cluster: {server: "$0"}}]
users: [{name: u, user: {token: $1}}]
contexts: [{name: x, context: {cluster: c, user: u}}])",
                                                    url, token);
    const std::string secret = absl::Substitute(
        R"({"metadata": {"name": "$0", "labels": {"team": "$1",
            "sigs.k8s.io/multicluster-runtime-kubeconfig": "true"}}, "data": {"kubeconfig": "$2"}})",
        name, team, absl::Base64Escape(kubeconfig));
    Store& store = control.store();
    (store.Get(SecretResource(), kFleetNamespace, name) == nullptr
         ? store.Create(SecretResource(), secret, {}, kFleetNamespace)
         : store.Patch(SecretResource(), kFleetNamespace, name, secret))
        .value();
  }

  // Makes `cluster` look as if it was restored from a backup of eu.
  [[nodiscard]] Handle MakeClone(ApiServer& cluster) {
    return network.Intercept(
        [url = cluster.url(), own = UidOf(cluster), original = UidOf(eu)](Call& call, Fate& fate) {
          if (call.url != url || !ReadsIdentity(call)) return;
          fate.on_reply = [own, original](absl::StatusOr<HttpResponse>& reply) {
            if (reply.ok()) absl::StrReplaceAll({{own, original}}, &reply->body);
          };
        });
  }

  static bool ReadsIdentity(const Call& call) {
    return call.Parameter("fieldSelector") == "metadata.name=kube-system";
  }
  static bool FromTwin(const Call& call) { return call.Header("Authorization") == "Bearer twin"; }
  static std::string UidOf(ApiServer& cluster) {
    return cluster.store().Get(NamespaceResource(), "", "kube-system")->meta().uid;
  }
  void RestartSharder() {
    replica().Crash();
    StartSharder();
  }

  ApiServer& eu = AddCluster("eu");
};

TEST_CASE_METHOD(Twins, "a second name for a cluster moves nothing, before or after a restart") {
  network.Listen("https://eu-alias", &eu);
  const std::string url = GENERATE("https://eu", "https://eu-alias");
  Begin({"a", "b", "c"}, 0);
  const int64_t version = eu.store().version();

  PutSecret("earlier-by-name", url);
  for (int start = 0; start < 5; ++start) {
    world.RunFor(Minutes(2));
    CHECK_THAT(Condition("Ready"), Contains("True/") && Contains(R"(cluster "earlier-by-name")") &&
                                       Contains(R"(the same cluster as "eu")"));
    RestartSharder();
  }
  CHECK(eu.store().version() == version);
  CHECK_THAT(EventsAbout("DuplicateCluster"), Contains(R"(ring "web")"));

  control.store().Delete(SecretResource(), kFleetNamespace, "earlier-by-name").value();
  world.RunFor(Seconds(5));
  CHECK_THAT(Condition("Ready"), !Contains("same cluster"));
  network.Listen("https://eu-alias", nullptr);
}

TEST_CASE_METHOD(Twins, "a twin does not take over while the first name is slow, down or renewed") {
  PutSecret("twin", eu.url());
  Begin({"a", "b", "c"}, 0);
  const int64_t version = eu.store().version();
  absl::Duration delay = Milliseconds(1500);
  const Handle slow = network.Intercept([&](const Call& call, Fate& fate) {
    if (call.url == eu.url() && !FromTwin(call)) fate.request_delay = delay;
  });

  RestartSharder();
  world.RunFor(Minutes(1));
  delay = absl::InfiniteDuration();
  world.RunFor(Minutes(10));
  PutSecret("eu", eu.url(), "renewed");
  world.RunFor(Minutes(10));

  CHECK(eu.store().version() == version);
}

TEST_CASE_METHOD(Twins, "twins are recognised when their cluster comes up, and rest from then on") {
  PutSecret("twin", eu.url());
  eu.Stop();
  CreateRing();
  StartShards({"a", "b", "c"});
  StartSharder();
  world.RunFor(Minutes(10));
  CHECK_THAT(Condition("Ready"), Contains("False/"));

  eu.Start();
  Settle();
  world.RunFor(Minutes(2));
  const int64_t version = eu.store().version();
  const int reads = eu.CountRequests("list", "namespaces");
  world.RunFor(Minutes(10));
  CHECK(eu.store().version() == version);
  CHECK(eu.CountRequests("list", "namespaces") - reads < 60);
  CHECK_THAT(Condition("Ready"), Contains("True/") && Contains("same cluster"));
}

TEST_CASE_METHOD(Twins, "twins that different rings select each keep working") {
  PutSecret("twin", eu.url(), "twin", "blue");
  CreateRing(R"({"clusterSelector": {"matchLabels": {"team": "blue"}}})", "blue");
  shard("blue-0", "blue").Start();
  Begin(
      {"a", "b"}, 0,
      R"({"clusterSelector": {"matchExpressions": [{"key": "team", "operator": "DoesNotExist"}]}})");

  for (const ObjectPtr& widget : eu.store().List(WidgetResource())) {
    CHECK(widget->label(LabelKeys::ForRing("blue").shard) == "blue-0");
  }
  CHECK(EventsAbout("InvalidCluster").empty());
}

TEST_CASE_METHOD(Twins, "the control cluster is served as itself, whatever else names it") {
  PutSecret("hub", control.url());
  Begin({"a", "b", "c"}, 30, R"({"clusterSelector": {"includeControlCluster": true}})");

  CHECK_THAT(Condition("Ready"), Contains("the same cluster as the control cluster"));
}

TEST_CASE_METHOD(Twins, "clones are all served, and a twin among them is not") {
  ApiServer& copy = AddCluster("copy");
  ApiServer& other = AddCluster("other-copy");
  // One is at the very version of the original.
  CreateWidgets(30, "shop", &copy);
  CreateWidgets(10, "shop", &other);
  const Handle clones[] = {MakeClone(copy), MakeClone(other)};
  Begin({"a", "b", "c"}, 0);
  CHECK_THAT(Condition("Ready"), !Contains("same cluster"));

  // A difference that was once seen is not doubted again.
  const int reads = eu.CountRequests("list", "namespaces");
  world.RunFor(Minutes(10));
  CHECK(eu.CountRequests("list", "namespaces") == reads);

  CreateWidgets(1, "blog", &copy);
  PutSecret("twin", copy.url());
  Settle();
  CHECK_THAT(Condition("Ready"), Contains(R"(the same cluster as "copy")") && !Contains("\n"));
}

TEST_CASE_METHOD(Twins, "a twin that is pointed at another cluster is served") {
  ApiServer spare(network, "spare");
  spare.store().Install(WidgetResource());
  CreateWidgets(3, "shop", &spare);
  PutSecret("twin", eu.url());
  Begin({"a"}, 0);

  PutSecret("twin", spare.url());
  CHECK(Within(Seconds(1), [&] { return CountOn("a", &spare) == 3; }));
  replica().Crash();
}

TEST_CASE_METHOD(Twins, "a cluster that does not say which it is is served, and is seldom asked") {
  ApiServer& us = AddCluster("us");
  CreateWidgets(5, "shop", &us);
  const int code = GENERATE(403, 404);
  int reads = 0;
  const Handle refusal = network.Intercept([&](const Call& call, Fate& fate) {
    if (!ReadsIdentity(call)) return;
    ++reads;
    fate.answer = StatusResponse(code);
  });
  Begin({"a", "b"}, 0);
  world.RunFor(Minutes(10));

  CHECK(reads == 2);
  CHECK_THAT(Condition("Ready"), Contains("the ring's resources are being sharded"));
}

TEST_CASE_METHOD(Twins, "twins that cannot be identified back off, until they can be") {
  PutSecret("twin", eu.url());
  eu.Deny("list", "namespaces");
  options.sync_period = Minutes(5);
  CreateRing();
  StartShards({"a", "b", "c"});
  StartSharder();
  world.RunFor(Minutes(10));

  const int writes = eu.CountRequests("patch", "widgets.example.com");
  world.RunFor(Minutes(10));
  // Each name may write to each of the 30 widgets and drain it once a minute.
  CHECK(eu.CountRequests("patch", "widgets.example.com") - writes <= 2 * 30 * 2 * 10);
  CHECK_THAT(Condition("Ready"), !Contains("the ring's resources are being sharded"));

  eu.Allow("list", "namespaces");
  world.RunFor(Minutes(5));
  Settle();
  CHECK_THAT(Condition("Ready"), Contains("same cluster"));
}

}  // namespace
}  // namespace sharder::sim
