find_package(OpenSSL 3 REQUIRED)
find_package(Boost 1.74 REQUIRED)
find_package(prometheus-cpp CONFIG REQUIRED)

sharder_library(serve
  PUBLIC sharder_base sharder_kube sharder_status
  PRIVATE sharder_pki Boost::headers OpenSSL::SSL Threads::Threads prometheus-cpp::core)
# It shares Beast's parser with sharder/relay/http, which has the reason.
target_compile_definitions(sharder_serve PRIVATE BOOST_DISABLE_ASSERTS)
