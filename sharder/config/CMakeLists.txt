sharder_library(config
  PUBLIC sharder_base sharder_cli sharder_control
  PRIVATE sharder_api sharder_fleet_access sharder_kube_config sharder_pki sharder_yaml)
