find_package(OpenSSL REQUIRED)

sharder_library(test_support PUBLIC sharder_kube PRIVATE OpenSSL::Crypto)
