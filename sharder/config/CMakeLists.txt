find_package(CLI11 REQUIRED)

sharder_library(config PUBLIC sharder_fleet sharder_protocol PRIVATE CLI11::CLI11)
