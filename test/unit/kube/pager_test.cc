#include "sharder/kube/pager.h"

#include <map>
#include <string>

#include "test/unit/kube/connected.h"

namespace sharder {
namespace {

struct Paging : Connected {
  void Start(const Query& query) {
    pager = Pager::Start(
        *client, query,
        [this](absl::StatusOr<Page> page) {
          error = page.status();
          if (!page.ok()) return;
          for (const Object& object : page->objects) names += object.meta.name;
          names += page->last ? "." : ",";
        },
        options);
    world.RunFor(absl::Seconds(1));
  }
  void Next() {
    pager->Next();
    pager->Next();
    world.RunFor(absl::Seconds(1));
  }

  PagerOptions options;
  std::string names;
  absl::Status error;
  std::unique_ptr<Pager> pager;
};

TEST_CASE_METHOD(Paging, "pages come at the reader's pace, and show one moment") {
  for (const char* name : {"a", "b", "c"}) Create(name);
  server.LimitPages(2);
  Start(config_maps);
  CHECK(names == "ab,");
  Create("d");
  Next();
  Next();
  CHECK(names == "ab,c.");
  CHECK(sent.size() == 2);
}

TEST_CASE_METHOD(Paging, "a list that is compacted away in its middle fails") {
  for (const char* name : {"a", "b"}) Create(name);
  server.LimitPages(1);
  Start(config_maps);
  Create("c");
  server.store().Compact();
  Next();
  CHECK(absl::IsOutOfRange(error));
}

TEST_CASE_METHOD(Paging, "a list that has expired goes on where it was, if the reader allows") {
  options.may_be_inconsistent = GENERATE(false, true);
  for (const char* name : {"b", "c"}) Create(name);
  server.LimitPages(1);
  Start(config_maps);
  Create("a");
  server.store().Compact();
  const Handle offer = network.Intercept([this](sim::Call&, sim::Fate& fate) {
    fate.on_reply = [this](absl::StatusOr<HttpResponse>& reply) {
      if (reply->code != 410) return;
      reply->body = absl::StrCat(R"({"kind": "Status", "metadata": {"continue": ")",
                                 server.store().version(), R"(/ns/b"}})");
    };
  });
  Next();
  CHECK(names == (options.may_be_inconsistent ? "b,c." : "b,"));
}

TEST_CASE_METHOD(Paging, "a page that is too large is asked for in smaller ones") {
  Create("a");
  const Handle fault = network.Intercept([](sim::Call& call, sim::Fate& fate) {
    if (call.Parameter("limit") != "1") fate.answer = absl::ResourceExhaustedError("too large");
  });
  Start(config_maps);
  CHECK(names == "a.");
}

TEST_CASE_METHOD(Paging, "a page that fails is asked for again, and no other") {
  for (const char* name : {"a", "b"}) Create(name);
  server.LimitPages(1);
  Start(config_maps);
  Handle fault = Answer(GENERATE(as<absl::StatusOr<HttpResponse>>(), sim::StatusResponse(429),
                                 sim::StatusResponse(503), HttpResponse{.code = 200, .body = "{"},
                                 absl::UnavailableError("reset"), absl::DeadlineExceededError("")));
  Next();
  world.RunFor(absl::Seconds(10));
  fault.reset();
  world.RunFor(absl::Seconds(5));
  CHECK(names == "a,b.");
  CHECK(sent.size() <= 10);
  CHECK(sent.back().request.target == sent.at(1).request.target);
}

TEST_CASE_METHOD(Paging, "a caller who waits for an outcome soon gets the error") {
  const absl::Duration retry_after = absl::Seconds(GENERATE(0, 1, 300));
  const Handle fault = Answer(HttpResponse{.code = 429, .retry_after = retry_after});
  Start(config_maps);
  world.RunFor(absl::Seconds(5));
  CHECK(HttpCodeOf(error) == 429);
  CHECK(sent.size() <= 6);
}

TEST_CASE_METHOD(Paging, "a caller who hears of stalls keeps the list, however long it fails") {
  absl::Status stall;
  options.on_stalled = [&](const absl::Status& cause) { stall = cause; };
  sim::Fate doom;
  SECTION("throttled") { doom.answer = HttpResponse{.code = 429, .retry_after = absl::Minutes(1)}; }
  SECTION("failing") { doom.answer = sim::StatusResponse(500); }
  SECTION("hanging") { doom.reply_delay = absl::InfiniteDuration(); }
  Handle fault = network.Intercept([&](sim::Call&, sim::Fate& fate) { fate = doom; });
  Start(config_maps);
  world.RunFor(absl::Seconds(3));
  CHECK(stall.ok());
  world.RunFor(absl::Seconds(27));
  CHECK_FALSE(stall.ok());
  world.RunFor(absl::Minutes(10));
  fault.reset();
  world.RunFor(absl::Seconds(70));
  CHECK(names == ".");
}

TEST_CASE_METHOD(Paging, "a server that sends one page for ever ends the list") {
  const Handle fault = Answer(HttpResponse{
      .code = 200, .body = R"({"metadata": {"resourceVersion": "1", "continue": "again"}})"});
  Start(config_maps);
  Next();
  CHECK(absl::IsUnavailable(error));
}

TEST_CASE_METHOD(Paging, "a selector that is too long for a URL selects the same objects") {
  Requirement shards{"shard", GENERATE(Requirement::Operator::kIn, Requirement::Operator::kNotIn)};
  for (int i = 1000; i < 2000; ++i) shards.values.push_back(absl::StrCat(std::string(59, 's'), i));
  const std::map<std::string, std::string> labels = {
      {"a", shards.values.front()}, {"b", shards.values.back()}, {"c", "gone"}};
  for (const auto& [name, shard] : labels) {
    Create(name);
    const Json patch =
        Json::Object({{"metadata", Json::Object({{"labels", Json::Object({{"shard", shard}})}})}});
    REQUIRE(server.store().Patch(sim::ConfigMapResource(), "ns", name, patch.text()).ok());
  }
  Create("d");
  Query query = config_maps;
  query.Select({{shards, {"other", Requirement::Operator::kDoesNotExist}}});
  Start(query);
  CHECK(names == (shards.op == Requirement::Operator::kIn ? "ab." : "cd."));
  CHECK(sent.at(0).request.target.size() < 6200);
  CHECK_THAT(sent.at(0).Parameter("labelSelector"), Catch::Contains("!other"));
}

TEST_CASE_METHOD(Paging, "selectors stay text in the URL") {
  Start({.resource = sim::ConfigMapResource(), .label_selector = "a notin (b,c)&watch=1"});
  CHECK(sent.at(0).Parameter("labelSelector") == "a notin (b,c)&watch=1");
  CHECK_FALSE(sent.at(0).is_watch());
}

}  // namespace
}  // namespace sharder
