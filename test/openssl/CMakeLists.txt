# Where the system's OpenSSL is older than 3.5, the tests that depend most on TLS run on 3.5 too.
find_package(OpenSSL 3 REQUIRED)
if(OPENSSL_VERSION VERSION_GREATER_EQUAL 3.5)
  return()
endif()
set(run "${CMAKE_CURRENT_SOURCE_DIR}/run.sh")

add_test(NAME http_conformance_openssl
  COMMAND "${run}" $<TARGET_FILE:http_conformance_test> $<TARGET_FILE:http_conformance_test>)
set_tests_properties(http_conformance_openssl PROPERTIES LABELS openssl)

add_go_suite(e2e_fleet_openssl fleet "-exec='${run}' '$<TARGET_FILE:sharder>'")
add_go_suite(e2e_kubeconfig_openssl kubeconfig "-exec='${run}' '$<TARGET_FILE:sharder>'" -run=ClientGo)
set_property(TEST e2e_fleet_openssl e2e_kubeconfig_openssl APPEND PROPERTY LABELS openssl)

set_tests_properties(http_conformance_openssl e2e_fleet_openssl e2e_kubeconfig_openssl
  PROPERTIES SKIP_REGULAR_EXPRESSION "openssl: skipped")
