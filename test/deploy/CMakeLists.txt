# The tests that need an API server are in test/e2e/deploy.
add_test(NAME alerts COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/alerts.sh")
add_test(NAME chart_lint COMMAND helm lint --strict --kube-version=1.29.0 "${PROJECT_SOURCE_DIR}/deploy/chart")
set_tests_properties(alerts chart_lint PROPERTIES LABELS deploy)
