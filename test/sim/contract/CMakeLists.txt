# One set of tests, linked once with each server.
add_library(sharder_contract OBJECT contract.cc)
target_link_libraries(sharder_contract PUBLIC sharder_protocol sharder_test_main)
target_compile_options(sharder_contract PRIVATE -O0)

sharder_test(contract sharder_contract sharder_sim)

# The ctest test e2e_contract runs this one.
add_executable(contract_real real.cc)
target_link_libraries(contract_real PRIVATE sharder_contract sharder_kube_config sharder_runtime)
target_compile_options(contract_real PRIVATE -O0)
set_target_properties(contract_real PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/test")
