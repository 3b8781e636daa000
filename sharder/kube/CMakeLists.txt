add_subdirectory(config)
add_subdirectory(auth)
add_subdirectory(wire)

sharder_library(kube
  PUBLIC sharder_api sharder_base sharder_kube_auth sharder_kube_config sharder_kube_wire
  PRIVATE absl::cord)
target_compile_definitions(sharder_kube PRIVATE SHARDER_USER_AGENT="sharder/${PROJECT_VERSION}")
