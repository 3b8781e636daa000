sharder_test(inject sharder_inject)
