find_package(OpenSSL REQUIRED)
sharder_library(protocol PUBLIC sharder_api sharder_placement PRIVATE OpenSSL::Crypto)
