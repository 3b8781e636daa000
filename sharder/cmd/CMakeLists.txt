add_compile_definitions(SHARDER_VERSION="${PROJECT_VERSION}")

add_executable(sharder daemon_log.cc sharder_main.cc)
target_link_libraries(sharder
  PRIVATE sharder_admin sharder_config sharder_control sharder_runtime sharder_serve)

add_executable(sharderctl sharderctl_main.cc)
target_link_libraries(sharderctl PRIVATE sharder_ctl)
# kubectl finds a plugin and its completion by these names.
foreach(name kubectl-sharder kubectl_complete-sharder)
  set(link "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${name}")
  add_custom_command(TARGET sharderctl POST_BUILD
    COMMAND "${CMAKE_COMMAND}" -E create_symlink sharderctl "${link}" VERBATIM)
  install(FILES "${link}" TYPE BIN)
endforeach()

add_executable(sharder-run sharder_run_main.cc)
target_link_libraries(sharder-run PRIVATE sharder_run)

# Without sharder_options, as no sanitizer links statically.
add_executable(sharder-run-launcher sharder_run_launcher.cc)
target_compile_options(sharder-run-launcher PRIVATE -Wall -Wextra $<$<BOOL:${SHARDER_WERROR}>:-Werror>)
target_link_options(sharder-run-launcher PRIVATE -static)
add_dependencies(sharder-run sharder-run-launcher)

install(TARGETS sharder sharderctl sharder-run sharder-run-launcher)
