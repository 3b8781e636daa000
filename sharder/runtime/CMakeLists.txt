find_package(Boost 1.74 REQUIRED)

sharder_library(runtime
  PUBLIC sharder_config PRIVATE sharder_kube_config sharder_net Boost::headers Threads::Threads)
