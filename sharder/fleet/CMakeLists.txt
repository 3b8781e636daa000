sharder_library(fleet
  PUBLIC sharder_api sharder_base sharder_fleet_access sharder_kube sharder_kube_config
  PRIVATE sharder_protocol sharder_yaml)
