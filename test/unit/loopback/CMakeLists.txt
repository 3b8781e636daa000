sharder_library(loopback PUBLIC sharder_runtime Threads::Threads PRIVATE sharder_pki)
