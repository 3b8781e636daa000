sharder_test(base sharder_base)
