sharder_test(wrapped sharder_sim_model sharder_shard)
target_sources(wrapped_test PRIVATE wrapped_shard.cc ../scenarios/story.cc)
