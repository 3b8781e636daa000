find_package(Boost 1.74 REQUIRED)
find_package(prometheus-cpp CONFIG REQUIRED)

sharder_library(run
  PUBLIC sharder_relay sharder_runtime sharder_serve sharder_shard
  PRIVATE sharder_cli sharder_net sharder_status sharder_yaml Boost::headers prometheus-cpp::core)
