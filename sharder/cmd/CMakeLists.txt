add_compile_definitions(SHARDER_VERSION="${PROJECT_VERSION}")

add_executable(sharder daemon_log.cc sharder_main.cc)
target_link_libraries(sharder
  PRIVATE sharder_admin sharder_config sharder_control sharder_runtime sharder_serve)

add_executable(sharderctl sharderctl_main.cc)
target_link_libraries(sharderctl PRIVATE sharder_ctl)

install(TARGETS sharder sharderctl)
