find_package(OpenSSL REQUIRED)
sharder_library(protocol PUBLIC sharder_base sharder_placement PRIVATE OpenSSL::Crypto)
