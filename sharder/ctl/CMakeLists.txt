find_package(CLI11 REQUIRED)

sharder_library(ctl PUBLIC sharder_admin PRIVATE sharder_runtime CLI11::CLI11)
