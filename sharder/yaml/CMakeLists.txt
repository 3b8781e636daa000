pkg_check_modules(yaml REQUIRED IMPORTED_TARGET GLOBAL yaml-0.1)
sharder_library(yaml PUBLIC sharder_base PRIVATE absl::cleanup PkgConfig::yaml)
