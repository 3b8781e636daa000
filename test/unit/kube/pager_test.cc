#include "sharder/kube/pager.h"

#include "test/unit/kube/connected.h"

namespace sharder {
namespace {

struct Paging : Connected {
  void Start(const Query& query) {
    pager = Pager::Start(*client, query, [this](absl::StatusOr<Page> page) {
      error = page.status();
      if (!page.ok()) return;
      for (const Object& object : page->objects) names += object.meta.name;
      names += page->last ? "." : ",";
    });
    world.RunFor(absl::Seconds(1));
  }
  void Next() {
    pager->Next();
    pager->Next();
    world.RunFor(absl::Seconds(1));
  }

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

TEST_CASE_METHOD(Paging, "a page that is too large is asked for in smaller ones") {
  Create("a");
  const Handle fault = network.Intercept([](sim::Call& call, sim::Fate& fate) {
    if (call.Parameter("limit") != "1") fate.answer = absl::ResourceExhaustedError("too large");
  });
  Start(config_maps);
  CHECK(names == "a.");
}

TEST_CASE_METHOD(Paging, "a 429 is not taken for a page that is too large") {
  const Handle fault = Answer(sim::StatusResponse(429));
  Start(config_maps);
  CHECK(HttpCodeOf(error) == 429);
  CHECK(sent.size() == 1);
}

TEST_CASE_METHOD(Paging, "a server that sends one page for ever ends the list") {
  const Handle fault = Answer(HttpResponse{
      .code = 200, .body = R"({"metadata": {"resourceVersion": "1", "continue": "again"}})"});
  Start(config_maps);
  Next();
  CHECK(absl::IsUnavailable(error));
}

TEST_CASE_METHOD(Paging, "selectors stay text in the URL") {
  Start({.resource = sim::ConfigMapResource(), .label_selector = "a notin (b,c)&watch=1"});
  CHECK(sent.at(0).Parameter("labelSelector") == "a notin (b,c)&watch=1");
  CHECK_FALSE(sent.at(0).is_watch());
}

}  // namespace
}  // namespace sharder
