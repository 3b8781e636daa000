sharder_test(seeded sharder_sim_seeded)

add_executable(simulate simulate.cc)
target_link_libraries(simulate PRIVATE sharder_sim_seeded)
target_compile_options(simulate PRIVATE -O0)
set_target_properties(simulate PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/test")
