sharder_library(sim_seeded PUBLIC sharder_sim_model)
add_subdirectory(run)
