find_package(OpenSSL REQUIRED)
find_package(yaml-cpp REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

sharder_library(kube PUBLIC sharder_protocol PRIVATE absl::cord OpenSSL::Crypto yaml-cpp)
target_include_directories(sharder_kube SYSTEM PUBLIC ${PROTOZERO_INCLUDE_DIR})
target_compile_definitions(sharder_kube PRIVATE SHARDER_USER_AGENT="sharder/${PROJECT_VERSION}")
