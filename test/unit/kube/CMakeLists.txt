sharder_test(kube sharder_kube sharder_sim)
