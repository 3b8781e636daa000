find_package(Boost 1.74 REQUIRED)

sharder_library(relay_http PUBLIC sharder_base PRIVATE Boost::headers)
