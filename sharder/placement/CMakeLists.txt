pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET GLOBAL libxxhash)
sharder_library(placement PUBLIC absl::strings PRIVATE PkgConfig::xxhash)
