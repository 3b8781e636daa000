# The end-to-end tests are Go packages. Go is looked up only when they run, so
# the project configures and builds without it.

# add_go_test(NAME arguments of `go`...)
function(add_go_test name)
  add_test(NAME ${name} COMMAND "${CMAKE_COMMAND}" -E env
    CGO_ENABLED=0 "SHARDER_BIN_DIR=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}" go ${ARGN}
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
  set_tests_properties(${name} PROPERTIES LABELS e2e TIMEOUT 1200)
  if(NOT name STREQUAL "e2e_compile")
    set_tests_properties(${name} PROPERTIES FIXTURES_REQUIRED go_packages)
  endif()
endfunction()

# add_go_suite(NAME FOLDER flags of `go test`...)
function(add_go_suite name folder)
  # Most of a test's time is spent waiting for Leases, so more can run than there are cores.
  add_go_test(${name} test -count=1 -vet=off -parallel=8 -timeout=18m ${ARGN} ./test/e2e/${folder})
endfunction()

# Suites that run side by side would each compile the same dependencies.
add_go_test(e2e_compile build ./...)
set_tests_properties(e2e_compile PROPERTIES FIXTURES_SETUP go_packages)

file(GLOB test_files RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS */*_test.go)
list(TRANSFORM test_files REPLACE "/.*" "" OUTPUT_VARIABLE suites)
list(REMOVE_DUPLICATES suites)
foreach(suite IN LISTS suites)
  add_go_suite(e2e_${suite} ${suite})
endforeach()

# With Debian 12's etcd, the API server reads consistent lists from etcd and not from its cache.
add_go_suite(e2e_core_old_etcd core)
set_tests_properties(e2e_core_old_etcd PROPERTIES ENVIRONMENT SHARDER_ETCD=3.4)

# The library for shards is a module of its own, which ./... leaves out.
add_go_test(sharding_library test -C sharding -count=1 -vet=off ./...)

add_go_test(e2e_demo run ./hack/demo --objects=100)
add_go_test(e2e_demo_fleet run ./hack/demo --objects=100 --clusters=2)

# These keep two cores busy, which would starve another suite's Leases.
set_tests_properties(e2e_core e2e_core_old_etcd e2e_run PROPERTIES PROCESSORS 2)
