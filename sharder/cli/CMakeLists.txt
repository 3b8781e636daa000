find_package(CLI11 REQUIRED)

sharder_library(cli PUBLIC absl::span absl::statusor PRIVATE sharder_base sharder_yaml CLI11::CLI11)
