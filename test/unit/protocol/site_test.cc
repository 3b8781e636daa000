// The decision for an object in one cluster: what the daemon and the admin API share.
#include "sharder/protocol/site.h"

#include "sharder/protocol/patch.h"
#include "test/catch.h"

namespace sharder {
namespace {

struct ShopSite {
  static constexpr size_t kTenants = 0;  // Namespaces.
  static constexpr size_t kCarts = 1;
  static constexpr size_t kSecrets = 2;

  Site Build() const {
    Site site = Site::Of(std::make_shared<RingView>(spec, std::vector<Shard>{{"a"}, {"b"}}), "eu");
    for (size_t index = 0; index < apis.size(); ++index) {
      site.resources[index] = {spec.resources[index], "", true, apis[index]};
    }
    return site;
  }
  static ObjectMeta ChildOf(const OwnerRef& owner, const std::string& ns = "shop") {
    return {.ns = ns, .name = "child", .controller = owner};
  }

  const std::vector<ApiResource> apis = {
      NamespaceResource(), {"shop.example", "v1", "carts", "Cart"}, SecretResource()};
  RingSpec spec{
      .name = "web",
      .resources = {{apis[0].name()}, {apis[1].name()}, {apis[2].name(), Role::kControlled}},
      .namespace_selector = DefaultNamespaceSelector("sharding-system")};
  const OwnerRef cart{"shop.example", "Cart", "cart", "uid-1"};
};

TEST_CASE_METHOD(ShopSite, "a site covers namespaces by name, or by the set that it is given") {
  Site site = Build();
  CHECK(site.Decide(kCarts, {.ns = "shop", .name = "cart"}).action == Action::kAssign);
  CHECK(site.Decide(kCarts, {.ns = "kube-system", .name = "cart"}).reason == Reason::kNotSelected);
  site.namespaces = std::make_shared<std::set<std::string>>(std::set<std::string>{"other"});
  CHECK_FALSE(site.Covers(kCarts, {.ns = "shop"}));
  CHECK(site.Covers(kCarts, {.ns = "other"}));
}

TEST_CASE_METHOD(ShopSite, "an owner is a controller of a served main resource that can exist") {
  Site site = Build();
  CHECK(site.OwnerOf(ChildOf(cart)) == ObjectId{kCarts, "shop", "cart"});
  CHECK(site.OwnerOf(ChildOf({"", "Namespace", "shop"})) == ObjectId{kTenants, "", "shop"});
  CHECK_FALSE(site.OwnerOf(ChildOf({"", "Secret", "other"})));
  CHECK_FALSE(site.OwnerOf(ChildOf(cart, /*ns=*/"")));
  for (const char* name : {"", ".", "..", "a/b", "a%2Fb"}) {
    CHECK_FALSE(site.OwnerOf(ChildOf({cart.group, cart.kind, name})));
  }
  site.resources[kCarts].served = false;
  CHECK_FALSE(site.OwnerOf(ChildOf(cart)));
}

TEST_CASE_METHOD(ShopSite,
                 "a child has its owner's key, and follows no later object of that name") {
  const Site site = Build();
  ObjectMeta owner{.ns = "shop", .name = "cart", .uid = cart.uid};
  CHECK(site.KeyOf(kSecrets, ChildOf(cart)) == site.KeyOf(kCarts, owner));
  const std::string home = site.Decide(kCarts, owner).to;
  const std::string elsewhere = home == "a" ? "b" : "a";
  owner.labels = {{site.ring().keys().shard, elsewhere}};
  CHECK(site.Decide(kSecrets, ChildOf(cart), &owner).to == elsewhere);
  owner.uid = "uid-2";
  CHECK(site.Decide(kSecrets, ChildOf(cart), &owner).to == home);
}

TEST_CASE_METHOD(ShopSite, "the child of a Namespace that the ring does not select is left alone") {
  const ObjectMeta owner{.name = "kube-system",
                         .uid = "uid-1",
                         .labels = {{std::string(kNamespaceNameLabel), "kube-system"}}};
  const ObjectMeta child = ChildOf({"", "Namespace", owner.name, owner.uid});
  CHECK(Build().Decide(kSecrets, child, &owner).reason == Reason::kNotSelected);
}

TEST_CASE_METHOD(ShopSite, "a write for Flux needs a review, and holds for that version only") {
  const ObjectMeta object{.ns = "shop", .name = "cart"};
  CHECK(Build().Decide(kCarts, object).review == ReviewState::kNotNeeded);
  spec.flux = FluxSpec{.controller = "kustomize-controller", .ns = "flux-system"};
  const Site site = Build();
  const Decision decision = site.Decide(kCarts, object);
  CHECK(decision.review == ReviewState::kPending);
  const Decision reviewed = site.Review(decision, JsonView(), /*holder_running=*/true);
  CHECK(reviewed.action == Action::kAssign);
  CHECK(reviewed.review == ReviewState::kDone);
  CHECK_FALSE(LabelTestingPatch(site.ring().keys(), object, reviewed));
}

}  // namespace
}  // namespace sharder
