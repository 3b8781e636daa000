add_library(sharder_fuzz_targets STATIC targets.cc relay_targets.cc)
target_link_libraries(sharder_fuzz_targets PUBLIC sharder_config sharder_inject sharder_relay_rules)

# Replays the corpus, so that it needs no libFuzzer and runs in every build.
sharder_test(fuzz sharder_fuzz_targets)

# hack/fuzz.sh sets up a build like this.
if(SHARDER_SANITIZE MATCHES "fuzzer-no-link")
  add_executable(fuzzer fuzzer.cc)
  target_link_libraries(fuzzer PRIVATE sharder_fuzz_targets)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()
