find_package(CLI11 REQUIRED)

sharder_library(ctl
  PUBLIC sharder_admin sharder_api sharder_base sharder_kube sharder_proto
  PRIVATE sharder_inject sharder_kube_config sharder_kube_wire sharder_pki sharder_protocol sharder_runtime
          sharder_yaml CLI11::CLI11)
