sharder_test(ctl sharder_ctl)
