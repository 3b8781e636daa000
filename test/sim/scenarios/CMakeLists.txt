sharder_test(scenarios sharder_sim_model)
target_sources(scenarios_test PRIVATE story.cc)
