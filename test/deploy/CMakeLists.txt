# The tests that need an API server are in test/e2e/deploy.
add_test(NAME alerts COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/alerts.sh")
set_tests_properties(alerts PROPERTIES LABELS deploy)

foreach(major 3 4)
  add_test(NAME chart_lint_helm_${major}
    COMMAND helm-${major} lint --strict --kube-version=1.29.0 "${PROJECT_SOURCE_DIR}/deploy/chart")
  set_tests_properties(chart_lint_helm_${major} PROPERTIES LABELS deploy)
endforeach()
