#!/usr/bin/env bash
# Builds sharder, sharderctl and sharder-run into build/bin, or the given CMake targets. Catch2
# is installed only for a target other than these three, install and package.
#
# usage: hack/build.sh [TARGET...]
#
#   BUILD_DIR    the build folder (build)
#   CMAKE_ARGS   further arguments for cmake, such as -DSHARDER_WERROR=ON
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
case ${1:-} in -h | --help) sed -n '2,/^set /s/^# \?//p' hack/build.sh; exit ;; esac
(($# > 0)) || set -- sharder sharderctl sharder-run
build_dir=${BUILD_DIR:-build}
read -ra cmake_args <<<"${CMAKE_ARGS:-}"

goal=build
for target; do
  [[ $target =~ ^(sharder|sharderctl|sharder-run|install|package)$ ]] || goal=build-tests
done
hack/setup.sh $goal
[[ $goal == build ]] || cmake_args+=(-DBUILD_TESTING=ON)
# As a default, unlike -G, this leaves a folder that is already configured alone.
CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja} cmake -S . -B "$build_dir" --log-level=WARNING "${cmake_args[@]}"
cmake --build "$build_dir" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "$@"
