sharder_library(api PUBLIC sharder_base)
