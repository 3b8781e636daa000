#!/usr/bin/env bash
# Installs what is missing, builds everything and runs every test through ctest.
#
# usage: hack/test.sh [CTEST_ARGUMENT...]
#
#   hack/test.sh -L unit                            only the unit tests
#   hack/test.sh -R e2e_core                        one end-to-end suite
#   KUBERNETES_VERSION=1.29 hack/test.sh -L e2e     on another release
#
# E2E_LOG_DIR names a folder that keeps the log of every process. The variables
# of hack/setup.sh and hack/build.sh apply too.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
case ${1:-} in -h | --help) sed -n '2,/^set /s/^# \?//p' hack/test.sh; exit ;; esac

hack/setup.sh test
# shellcheck source=hack/env.sh
source hack/env.sh
hack/build.sh all
exec ctest --test-dir "${BUILD_DIR:-build}" --output-on-failure --no-tests=error --parallel "${CTEST_PARALLEL_LEVEL:-$(nproc)}" "$@"
