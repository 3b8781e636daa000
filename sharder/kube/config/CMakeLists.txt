sharder_library(kube_config PUBLIC sharder_base sharder_yaml PRIVATE sharder_pki absl::cleanup)
