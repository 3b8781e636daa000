sharder_library(assign_family PUBLIC sharder_assign_queue sharder_membership
         absl::flat_hash_map absl::flat_hash_set absl::hash)
