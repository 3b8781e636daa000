// The roles that let a controller's service account be a shard.
#pragma once

#include <string>
#include <vector>

#include "sharder/yaml/document.h"

namespace sharder {

struct ShardAccount {
  std::string workload;  // As OwnerOfRole returns it: "Deployment/namespace/name".
  std::string name;      // The workload's.
  std::string ns;
  std::string service_account;
  std::string lease_namespace;
  std::string ring;
};

// A Role for the Leases and a ClusterRole for the ring, each with its binding.
std::vector<Document> RolesFor(const ShardAccount& account);

// The workload that such an object was made for; empty for any other object.
std::string OwnerOfRole(const DocumentNode& object);

}  // namespace sharder
