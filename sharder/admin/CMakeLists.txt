find_package(OpenSSL REQUIRED)

sharder_library(admin
  PUBLIC sharder_control sharder_proto
  PRIVATE absl::flat_hash_map OpenSSL::SSL ${GRPC_REFLECTION})
