find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

sharder_library(kube PUBLIC sharder_api sharder_pki sharder_yaml PRIVATE absl::cleanup absl::cord)
file(GLOB parts CONFIGURE_DEPENDS */*.cc)
target_sources(sharder_kube PRIVATE ${parts})
target_include_directories(sharder_kube SYSTEM PUBLIC ${PROTOZERO_INCLUDE_DIR})
target_compile_definitions(sharder_kube PRIVATE SHARDER_USER_AGENT="sharder/${PROJECT_VERSION}")
