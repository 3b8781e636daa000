find_package(CLI11 REQUIRED)

sharder_library(config PUBLIC sharder_fleet PRIVATE CLI11::CLI11)
