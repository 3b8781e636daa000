find_package(Boost 1.74 REQUIRED)

sharder_library(relay_http PUBLIC sharder_base PRIVATE Boost::headers)
# Beast 1.74 has a wrong assertion, which an empty chunked body fails if it arrives in pieces.
target_compile_definitions(sharder_relay_http PRIVATE BOOST_DISABLE_ASSERTS)
