// What the daemon and the simulation rely on an API server to do.
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "sharder/api/object.h"
#include "sharder/base/json.h"
#include "sharder/base/text.h"
#include "sharder/protocol/ring.h"
#include "test/catch.h"
#include "test/sim/contract/backend.h"

namespace sharder::sim {
namespace {

using Strings = std::vector<std::string>;

constexpr const char* kMerge = "application/merge-patch+json";
constexpr const char* kJsonPatch = "application/json-patch+json";
constexpr const char* kMetadataOnly =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
constexpr const char* kMetadataOnlyList =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";

struct Reply {
  JsonView operator[](absl::string_view key) const { return body.root()[key]; }
  ObjectMeta meta() const { return ParseObjectMeta(body.root()); }
  std::string version() const { return meta().resource_version; }
  Strings names() const {
    Strings result;
    for (const JsonView item : body.root()["items"].elements()) {
      result.push_back(item["metadata"]["name"].string());
    }
    return result;
  }

  int code;
  JsonDocument body;
};

// A client with a namespace of its own.
class Client {
 public:
  Client()
      : ns(Send("POST", "/api/v1/namespaces", R"({"metadata":{"generateName":"contract-"}})")
               .meta()
               .name),
        maps("/api/v1/namespaces/" + ns + "/configmaps"),
        leases(LeaseResource().Path(ns)) {}

  Reply Send(const char* method, const std::string& target, const std::string& body = "",
             const char* content_type = "application/json",
             const char* accept = "application/json") {
    auto [code, text] =
        Exchange({method, target, {{"Content-Type", content_type}, {"Accept", accept}}, body});
    return {code, JsonDocument::Parse(text).value()};
  }
  Reply Get(const std::string& target, const char* accept = "application/json") {
    return Send("GET", target, "", "application/json", accept);
  }
  Reply Patch(const std::string& target, const std::string& body, const char* type = kMerge) {
    return Send("PATCH", target, body, type);
  }
  Reply CreateMap(const std::string& name, const std::string& labels = "{}") {
    return Send("POST", maps,
                absl::StrCat(R"({"metadata":{"name":")", name, R"(","labels":)", labels,
                             R"(},"data":{"key":"value"}})"));
  }
  Strings Select(const std::string& selector) {
    return Get(maps + "?labelSelector=" + UrlEscape(selector)).names();
  }

  // The events of a watch that the server ends. `meanwhile` runs once the first has arrived.
  std::vector<Reply> Watch(const std::string& target,
                           const std::function<void()>& meanwhile = nullptr) {
    auto [code, text] =
        Exchange({"GET", target + "&watch=true", {{"Accept", kMetadataOnly}}}, meanwhile);
    REQUIRE(code == 200);
    std::vector<Reply> events;
    for (const absl::string_view line : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
      events.push_back({code, JsonDocument::Parse(std::string(line)).value()});
    }
    return events;
  }

 private:
  std::pair<int, std::string> Exchange(HttpRequest request,
                                       const std::function<void()>& meanwhile = nullptr) {
    std::string streamed;
    std::optional<absl::StatusOr<HttpResponse>> reply;
    const Handle call = backend_->Stream(
        std::move(request), [&](absl::string_view data) { absl::StrAppend(&streamed, data); },
        [&](absl::StatusOr<HttpResponse> response) { reply = std::move(response); });
    if (meanwhile) {
      REQUIRE(backend_->RunUntil([&] { return reply || !streamed.empty(); }));
      meanwhile();
    }
    REQUIRE(backend_->RunUntil([&] { return reply.has_value(); }));
    REQUIRE(reply->status() == absl::OkStatus());
    return {(*reply)->code, streamed + (*reply)->body};
  }

  std::unique_ptr<Backend> backend_ = Backend::Connect();

 public:
  const std::string ns;
  const std::string maps;
  const std::string leases;
};

std::string AtVersion(const std::string& version, const std::string& labels) {
  return absl::StrCat(R"({"metadata":{"resourceVersion":")", version, R"(","labels":)", labels,
                      "}}");
}

TEST_CASE_METHOD(Client, "discovery gives a resource's version, kind and scope") {
  CHECK(Get("/apis/coordination.k8s.io")["preferredVersion"]["version"].view() == "v1");
  const Reply list = Get("/apis/sharding.timebertt.dev/v1alpha1");
  Strings found;
  for (const JsonView entry : list["resources"].elements()) {
    found.push_back(entry["name"].string());
    CHECK(entry["kind"].view() == "ControllerRing");
    CHECK(entry["namespaced"].boolean() == false);
  }
  CHECK(found == Strings{"controllerrings", "controllerrings/status"});
  CHECK(Get("/api/v1/namespaces/" + ns + "/configmaps/none").code == 404);
}

TEST_CASE_METHOD(Client, "an object is created once, and can be read as metadata alone") {
  const Reply created = CreateMap("a", R"({"shard":"one"})");
  CHECK(created.code == 201);
  CHECK(CreateMap("a")["reason"].view() == "AlreadyExists");
  CHECK(CreateMap("b", R"({"shard":"not a value"})").code == 422);

  const Reply partial = Get(maps + "/a", kMetadataOnly);
  CHECK(partial["kind"].view() == "PartialObjectMetadata");
  CHECK(partial["data"].is_null());
  CHECK(partial.meta().uid == created.meta().uid);
  CHECK(partial.meta().labels == Labels{{"shard", "one"}});
  CHECK(Get(maps, kMetadataOnlyList)["kind"].view() == "PartialObjectMetadataList");
  CHECK(Get("/api/v1/namespaces/" + ns).meta().labels ==
        Labels{{"kubernetes.io/metadata.name", ns}});
}

TEST_CASE_METHOD(Client, "notin matches a missing, an empty and any other value") {
  CreateMap("empty", R"({"shard":""})");
  CreateMap("missing");
  CreateMap("one", R"({"shard":"one"})");
  CreateMap("other", R"({"shard":"other","tier":"web"})");

  CHECK(Select("shard notin (one,two)") == Strings{"empty", "missing", "other"});
  CHECK(Select("shard notin ()") == Strings{"missing", "one", "other"});
  CHECK(Select("shard in (one,other),!tier") == Strings{"one"});
  CHECK(Select("shard,shard!=one") == Strings{"empty", "other"});
  CHECK(Get(maps + "?labelSelector=" + UrlEscape("shard in (a b)")).code == 400);
}

TEST_CASE_METHOD(Client, "a cluster-scoped custom resource cannot be selected by namespace") {
  CreateMap("a");
  CreateMap("b");
  CHECK(Get(maps + "?fieldSelector=metadata.name%21%3Da").names() == Strings{"b"});
  CHECK(Get(RingResource().Path() + "?fieldSelector=metadata.namespace%21%3Dx").code == 400);
}

TEST_CASE_METHOD(Client, "later pages show the moment of the first") {
  for (const char* name : {"a", "b", "c"}) CreateMap(name);
  const Reply first = Get(maps + "?limit=2");
  CHECK(first.names() == Strings{"a", "b"});

  Send("DELETE", maps + "/c");
  CreateMap("d");
  const Reply second =
      Get(maps + "?limit=2&continue=" + UrlEscape(first["metadata"]["continue"].view()));
  CHECK(second.names() == Strings{"c"});
  CHECK(second.version() == first.version());
  CHECK(second["metadata"]["continue"].view().empty());
}

TEST_CASE_METHOD(Client, "a merge patch is conditional on the version that it carries") {
  const std::string created = CreateMap("a", R"({"drain":"true"})").version();
  const Reply patched = Patch(maps + "/a", AtVersion(created, R"({"shard":"one","drain":null})"));
  CHECK(patched.meta().labels == Labels{{"shard", "one"}});
  CHECK(patched["data"]["key"].view() == "value");
  CHECK(Patch(maps + "/a", AtVersion(created, R"({"shard":"two"})")).code == 409);
  CHECK(Patch(maps + "/gone", AtVersion(created, R"({"shard":"two"})")).code == 404);
  CHECK(Patch(maps + "/a", R"({"metadata":{"uid":"another"}})").code == 422);

  // So a write that changes nothing does not stop one that is in flight.
  CHECK(Patch(maps + "/a", AtVersion(patched.version(), R"({"shard":"one"})")).version() ==
        patched.version());
}

TEST_CASE_METHOD(Client, "a JSON patch can test that a label is absent") {
  const std::string assign = R"([{"op":"test","path":"/metadata/labels/x.io~1shard","value":null},
                                 {"op":"add","path":"/metadata/labels/x.io~1shard","value":"1"}])";
  CreateMap("labelled", R"({"tier":"web"})");
  CHECK(Patch(maps + "/labelled", assign, kJsonPatch).code == 200);
  CHECK(Patch(maps + "/labelled", assign, kJsonPatch).code == 422);

  // With no labels at all, it is the whole map that must be tested and added.
  CreateMap("bare");
  CHECK(Patch(maps + "/bare", assign, kJsonPatch).code == 422);
  CHECK(Patch(maps + "/bare", R"([{"op":"test","path":"/metadata/labels","value":null},
                                  {"op":"add","path":"/metadata/labels","value":{"a":"b"}}])",
              kJsonPatch)
            .code == 200);
}

TEST_CASE_METHOD(Client, "updates and deletions of a Lease are compare-and-swap") {
  const Reply created = Send("POST", leases, R"({"metadata":{"name":"a"},"spec":{}})");
  const auto hold = [&](const std::string& version, const char* holder) {
    const Json metadata =
        Json::Object({{"name", "a"}, {"uid", created.meta().uid}, {"resourceVersion", version}});
    const Json spec = Json::Object({{"holderIdentity", holder}});
    return Send("PUT", leases + "/a",
                Json::Object({{"metadata", metadata}, {"spec", spec}}).text());
  };
  const auto remove = [&](const char* key, const std::string& value) {
    const Json options = Json::Object({{"preconditions", Json::Object({{key, value}})}});
    return Send("DELETE", leases + "/a", options.text()).code;
  };
  const Reply held = hold(created.version(), "one");
  CHECK(held.code == 200);
  CHECK(hold(created.version(), "two").code == 409);
  CHECK(remove("resourceVersion", created.version()) == 409);
  CHECK(remove("uid", "another") == 409);
  CHECK(remove("resourceVersion", held.version()) == 200);
  CHECK(hold(held.version(), "one").code == 409);
}

TEST_CASE_METHOD(Client, "only a change of the spec is a new generation") {
  const std::string ring = RingResource().Path("", ns);
  REQUIRE(Send("POST", RingResource().Path(),
               absl::StrCat(R"({"apiVersion":"sharding.timebertt.dev/v1alpha1",
                                "kind":"ControllerRing","spec":{},"metadata":{"name":")",
                            ns, "\"}}"))
              .code == 201);
  const std::string both = R"({"spec":{"paused":true},"status":{"shards":3,"availableShards":3}})";

  const Reply status = Patch(ring + "/status", both);
  CHECK(status["status"]["shards"].integer() == 3);
  CHECK(status["spec"]["paused"].is_null());
  CHECK(Patch(ring, R"({"metadata":{"labels":{"a":"b"}}})")["metadata"]["generation"].integer() ==
        1);

  const Reply spec = Patch(ring, R"({"spec":{"paused":true},"status":{"shards":4}})");
  CHECK(spec["metadata"]["generation"].integer() == 2);
  CHECK(spec["status"]["shards"].integer() == 3);
}

TEST_CASE_METHOD(Client, "a finalizer keeps a deleted object until it is removed") {
  Send("POST", maps, R"({"metadata":{"name":"a","finalizers":["example.com/hold"]}})");
  Send("DELETE", maps + "/a");
  CHECK(Get(maps + "/a").meta().terminating);
  Patch(maps + "/a", R"({"metadata":{"finalizers":null}})");
  CHECK(Get(maps + "/a").code == 404);
}

TEST_CASE_METHOD(Client, "the manager of a write is recorded") {
  Send("POST", maps + "?fieldManager=sharder", R"({"metadata":{"name":"a"},"data":{"k":"v"}})");
  CHECK(Patch(maps + "/a?fieldManager=other", R"({"metadata":{"labels":{"a":"b"}}})")
            .meta()
            .last_manager == "other");
}

TEST_CASE_METHOD(Client, "an object that stops matching is deleted from a watch") {
  const std::string start = Get(maps).version();
  CreateMap("a", R"({"tier":"web"})");
  Patch(maps + "/a", R"({"data":{"key":"changed"}})");
  const Reply labelled = Patch(maps + "/a", R"({"metadata":{"labels":{"shard":"one"}}})");
  Patch(maps + "/a", R"({"data":{"key":"unseen"}})");
  Patch(maps + "/a", R"({"metadata":{"labels":{"shard":null}}})");
  std::string last;

  const std::vector<Reply> events = Watch(
      absl::StrCat(maps, "?timeoutSeconds=10&allowWatchBookmarks=true&resourceVersion=", start,
                   "&labelSelector=", UrlEscape("shard notin (one)")),
      [&] { last = CreateMap("b", R"({"shard":"one"})").version(); });
  Strings types;
  for (const Reply& event : events) types.push_back(event["type"].string());
  while (types.size() > 5 && types.back() == "BOOKMARK") types.pop_back();
  REQUIRE(types == Strings{"ADDED", "MODIFIED", "DELETED", "ADDED", "BOOKMARK"});
  const ObjectMeta left = ParseObjectMeta(events[2]["object"]);
  CHECK(left.labels == Labels{{"tier", "web"}});
  CHECK(left.resource_version == labelled.version());
  CHECK(std::stoll(ParseObjectMeta(events[4]["object"]).resource_version) >= std::stoll(last));
}

TEST_CASE_METHOD(Client, "a watch from a forgotten version is a 410 inside a 200 reply") {
  const std::vector<Reply> events = Watch(RingResource().Path() + "?resourceVersion=1");
  REQUIRE(events.size() == 1);
  CHECK(events[0]["type"].view() == "ERROR");
  CHECK(events[0]["object"]["code"].integer() == 410);
}

TEST_CASE_METHOD(Client, "an access review says what the caller may do") {
  const Reply review =
      Send("POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
           R"({"spec":{"resourceAttributes":{"verb":"watch","resource":"configmaps"}}})");
  CHECK(review.code == 201);
  CHECK(review["status"]["allowed"].boolean() == true);
}

}  // namespace
}  // namespace sharder::sim
