sharder_test(status sharder_status sharder_sim)
