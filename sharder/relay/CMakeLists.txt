find_package(Boost 1.74 REQUIRED)

sharder_library(relay
  PUBLIC sharder_kube sharder_protocol
  PRIVATE sharder_net sharder_pki sharder_relay_rules Boost::headers)
# Boost 1.74 does not know that clang has the standard's coroutines.
target_compile_definitions(sharder_relay PRIVATE BOOST_ASIO_HAS_CO_AWAIT BOOST_ASIO_HAS_STD_COROUTINE)
set_target_properties(sharder_relay PROPERTIES HAS_COROUTINES ON)
