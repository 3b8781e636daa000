sharder_library(fleet PUBLIC sharder_kube)
