find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

sharder_library(kube_wire PUBLIC sharder_api sharder_base)
target_include_directories(sharder_kube_wire SYSTEM PUBLIC ${PROTOZERO_INCLUDE_DIR})
