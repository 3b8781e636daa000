sharder_test(seeded sharder_sim_seeded)
if(SHARDER_SANITIZE)
  # A seed takes many times as long there.
  set_tests_properties(seeded_test PROPERTIES ENVIRONMENT SIM_SEEDS=30)
else()
  add_test(NAME seeded_sabotage COMMAND seeded_test [sabotage])
  set_tests_properties(seeded_sabotage PROPERTIES LABELS unit)
endif()

add_executable(simulate simulate.cc)
target_link_libraries(simulate PRIVATE sharder_sim_seeded)
target_compile_options(simulate PRIVATE -O0)
set_target_properties(simulate PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/test")
