sharder_library(admin
  PUBLIC sharder_control sharder_proto
  PRIVATE sharder_membership sharder_status absl::flat_hash_map absl::hash ${GRPC_REFLECTION})
