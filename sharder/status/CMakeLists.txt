find_package(prometheus-cpp CONFIG REQUIRED)
sharder_library(status PUBLIC sharder_kube sharder_protocol prometheus-cpp::core PRIVATE sharder_yaml)
