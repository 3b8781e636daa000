find_package(Boost 1.74 REQUIRED)

sharder_library(portforward
  PUBLIC sharder_kube
  PRIVATE sharder_relay Boost::headers)
# As in relay and relay/http, whose templates this shares.
target_compile_definitions(sharder_portforward
  PRIVATE BOOST_ASIO_HAS_CO_AWAIT BOOST_ASIO_HAS_STD_COROUTINE BOOST_DISABLE_ASSERTS)
set_target_properties(sharder_portforward PROPERTIES HAS_COROUTINES ON)
# Optimising Beast's WebSocket takes long, and it carries only a few answers.
target_compile_options(sharder_portforward PRIVATE -O0)
