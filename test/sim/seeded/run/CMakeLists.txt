sharder_test(seeded sharder_sim_seeded)
# The linker keeps the first copy of each template, so an unoptimised one here slows every seed.
target_compile_options(seeded_test PRIVATE $<$<CONFIG:Release>:-O2>)
if(SHARDER_SANITIZE)
  # A seed takes many times as long there.
  set_tests_properties(seeded_test PROPERTIES ENVIRONMENT SIM_SEEDS=30)
else()
  add_test(NAME seeded_sabotage COMMAND seeded_test [sabotage])
  set_tests_properties(seeded_sabotage PROPERTIES LABELS unit)
endif()

add_executable(simulate simulate.cc)
target_link_libraries(simulate PRIVATE sharder_sim_seeded)
set_target_properties(simulate PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/test")
