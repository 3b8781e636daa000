find_package(OpenSSL 3 REQUIRED)
sharder_library(pki PUBLIC sharder_base OpenSSL::SSL PRIVATE absl::cleanup)
