find_package(Boost REQUIRED)
find_package(OpenSSL REQUIRED)

add_executable(bench-webhook webhook/main.cc)
target_link_libraries(bench-webhook PRIVATE sharder_protocol Boost::headers OpenSSL::SSL Threads::Threads)

# Checks that the benchmark runs and that every object ends on its shard. It judges no figure.
add_go_test(bench_tiny run ./bench/compare --tiny
  --scenarios=steady,chains,membership,families,frozen,change,leases,wrapper
  "--out=${CMAKE_CURRENT_BINARY_DIR}/tiny")
add_go_test(bench_fleet_tiny run ./bench/fleet -clusters=30 -rounds=1 -duration=1s)
add_go_test(bench_fleet_tokens_tiny run ./bench/fleet -tokens -clusters=30 -rounds=1 -duration=10s)
