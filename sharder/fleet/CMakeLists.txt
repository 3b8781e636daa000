sharder_library(fleet PUBLIC sharder_kube PRIVATE sharder_protocol)
