#!/usr/bin/env bash
# Runs tests under sanitizers. Needs clang and its runtime: `hack/setup.sh all`.
#
# usage: hack/sanitize.sh [address | thread]...
#
#   address   the unit and simulation tests, under ASan and UBSan
#   thread    the tests of the parts that have threads, under TSan
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
case ${1:-} in -h | --help) sed -n '2,/^set /s/^# \?//p' hack/sanitize.sh; exit ;; esac

jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
export UBSAN_OPTIONS=print_stacktrace=1
export ASAN_OPTIONS=detect_stack_use_after_return=1
export TSAN_OPTIONS=halt_on_error=1
# Instrumented and unoptimised, a seed of the simulation takes many times as long.
export SIM_SEEDS=${SIM_SEEDS:-50}

# run FOLDER SANITIZERS CTEST_ARGUMENT...
run() {
  local dir=$1 sanitizers=$2 targets
  shift 2
  # Optimising would take longer than the tests do without it.
  cmake -S . -B "$dir" -G Ninja --log-level=WARNING -DCMAKE_CXX_COMPILER=clang++ \
    -DCMAKE_BUILD_TYPE=Sanitize -DCMAKE_CXX_FLAGS_SANITIZE="-O0 -gline-tables-only" \
    -DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=lld -DBUILD_TESTING=ON -DSHARDER_SANITIZE="$sanitizers" >/dev/null
  # Each of these tests has the name of its program.
  mapfile -t targets < <(ctest --test-dir "$dir" --show-only "$@" 2>/dev/null | sed -n 's/^ *Test *#[0-9]*: //p')
  cmake --build "$dir" --parallel "$jobs" --target "${targets[@]}"
  ctest --test-dir "$dir" --output-on-failure --no-tests=error --parallel "$jobs" "$@"
}

(($# > 0)) || set -- address thread
for kind in "$@"; do
  case $kind in
    address) run build/asan address,undefined --label-regex unit ;;
    thread) run build/tsan thread --tests-regex '^(runtime|serve|http_conformance|admin)_test$' ;;
    *) echo "sanitize.sh: there is no sanitizer \"$kind\"; see --help" >&2; exit 2 ;;
  esac
done
