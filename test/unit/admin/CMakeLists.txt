sharder_test(admin sharder_admin sharder_sim)
