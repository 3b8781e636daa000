find_package(Boost 1.74 REQUIRED)

sharder_library(runtime
  PUBLIC sharder_base PRIVATE sharder_net Boost::headers Threads::Threads)
