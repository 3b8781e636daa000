sharder_test(runtime sharder_runtime)
target_sources(runtime_test PRIVATE certificates.cc loopback.cc)
