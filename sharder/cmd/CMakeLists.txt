if(TARGET sharder_control AND TARGET sharder_config)
add_executable(sharder sharder_main.cc)
target_link_libraries(sharder PRIVATE sharder_config sharder_control sharder_runtime)
target_compile_definitions(sharder PRIVATE SHARDER_VERSION="${PROJECT_VERSION}")

install(TARGETS sharder)
endif()
