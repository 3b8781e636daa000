sharder_test(contract sharder_sim)
target_sources(contract_test PRIVATE in_memory.cc)
