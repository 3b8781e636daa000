find_package(CLI11 REQUIRED)

sharder_library(ctl
  PUBLIC sharder_admin sharder_api sharder_base sharder_config sharder_kube sharder_portforward
         sharder_proto
  PRIVATE sharder_control sharder_inject sharder_kube_config sharder_kube_wire sharder_membership
          sharder_pki sharder_protocol sharder_runtime sharder_status sharder_yaml CLI11::CLI11
          Threads::Threads)
