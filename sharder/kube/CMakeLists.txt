find_package(OpenSSL REQUIRED)
pkg_check_modules(yaml REQUIRED IMPORTED_TARGET GLOBAL yaml-0.1)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

sharder_library(kube PUBLIC sharder_protocol
  PRIVATE absl::cleanup absl::cord OpenSSL::Crypto PkgConfig::yaml)
target_include_directories(sharder_kube SYSTEM PUBLIC ${PROTOZERO_INCLUDE_DIR})
target_compile_definitions(sharder_kube PRIVATE SHARDER_USER_AGENT="sharder/${PROJECT_VERSION}")
