#include "sharder/kube/discovery.h"

#include "sharder/kube/access_review.h"
#include "test/unit/kube/connected.h"

namespace sharder {
namespace {

struct Discovering : Connected {
  absl::StatusOr<ApiResource> Find(const GroupResource& name) {
    return Await<ApiResource>([&](auto done) { return Discover(*client, name, done); });
  }
  std::vector<std::string> Missing(const std::vector<std::string>& verbs) {
    return Await<std::vector<std::string>>([&](auto done) {
             return FindMissingVerbs(*client, {"", "configmaps"}, "", verbs, done);
           })
        .value();
  }
};

TEST_CASE_METHOD(Discovering, "a resource is found in whichever version has it") {
  const ApiResource widgets{"example.com", "v1", "widgets", "Widget", true};
  const ApiResource gadgets{"example.com", "v1alpha1", "gadgets", "Gadget", false};
  server.store().Install(widgets, /*has_status=*/true);
  server.store().Install(gadgets);
  CHECK(Find(widgets.name()).value() == widgets);
  CHECK(Find(gadgets.name()).value() == gadgets);
  CHECK(Find({"", "secrets"}).value() == SecretResource());
  CHECK(Find({"example.com", "widgets/status"}).status() ==
        absl::FailedPreconditionError("widgets/status.example.com cannot be sharded: it is served "
                                      "without list, watch"));
}

TEST_CASE_METHOD(Discovering, "a resource that is not served is told from a server that fails") {
  CHECK_THAT(Find({"example.com", "widgets"}).status().ToString(),
             Catch::StartsWith("NOT_FOUND: widgets.example.com is not served; install"));
  CHECK_THAT(Find({"", "configmap"}).status().ToString(),
             Catch::EndsWith(R"(name it by its plural, "configmaps")"));
  const Handle fault = Answer(sim::StatusResponse(503));
  CHECK(absl::IsUnavailable(Find({"", "configmaps"}).status()));
}

TEST_CASE_METHOD(Discovering, "the verbs that we lack are named") {
  server.Deny("watch", "configmaps");
  server.Deny("get", "configmaps");
  CHECK(Missing({"get", "list", "watch", "patch"}) == std::vector<std::string>{"get", "watch"});
  CHECK(Missing({}).empty());
}

}  // namespace
}  // namespace sharder
