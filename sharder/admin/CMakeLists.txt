sharder_library(admin
  PUBLIC sharder_control sharder_proto
  PRIVATE absl::flat_hash_map ${GRPC_REFLECTION})
