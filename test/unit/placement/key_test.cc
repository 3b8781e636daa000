#include "sharder/placement/key.h"
#include "test/catch.h"

namespace sharder {
namespace {

constexpr KeyParts kDeployment = {"", "apps", "Deployment", "shop", "cart"};
constexpr KeyParts kNode = {"", "", "Node", "", "worker-1"};

KeyParts InCluster(absl::string_view cluster, KeyParts parts) {
  parts.cluster = cluster;
  return parts;
}

TEST_CASE("an object's key names it in full") {
  CHECK(PlacementKey(PartitionBy::kObject, kDeployment) == "apps/Deployment/shop/cart");
  CHECK(PlacementKey(PartitionBy::kObject, kNode) == "/Node//worker-1");
  CHECK(PlacementKey(PartitionBy::kObject, InCluster("eu-1", kNode)) == "eu-1//Node//worker-1");
}

TEST_CASE("partitioning by namespace leaves a cluster-scoped object its own key") {
  CHECK(PlacementKey(PartitionBy::kNamespace, kDeployment) == "shop");
  CHECK(PlacementKey(PartitionBy::kNamespace, InCluster("eu-1", kDeployment)) == "eu-1/shop");
  CHECK(PlacementKey(PartitionBy::kNamespace, kNode) == "/Node//worker-1");
}

TEST_CASE("partitioning by cluster gives all its objects one key") {
  CHECK(PlacementKey(PartitionBy::kCluster, InCluster("eu-1", kDeployment)) == "eu-1");
  CHECK(PlacementKey(PartitionBy::kCluster, InCluster("eu-1", kNode)) == "eu-1");
  CHECK(PlacementKey(PartitionBy::kCluster, kDeployment).empty());
}

}  // namespace
}  // namespace sharder
