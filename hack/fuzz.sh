#!/usr/bin/env bash
# Fuzzes the parsers with libFuzzer, under ASan and UBSan. `hack/setup.sh lint` installs what it needs.
#
# usage: hack/fuzz.sh [SECONDS [TARGET...]]
#
# Each target runs for SECONDS (15). The targets are the folders in test/fuzz/corpus. An input that
# fails is saved in build/fuzz/found; once it is fixed, add it to its target's folder.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
case ${1:-} in -h | --help) sed -n '2,/^set /s/^# \?//p' hack/fuzz.sh; exit ;; esac

fail() { echo "fuzz.sh: $*" >&2; exit 2; }
seconds=${1:-15}
[[ $seconds =~ ^[1-9][0-9]*$ ]] || fail "the first argument is the seconds for each target; see --help"
targets=("${@:2}")
((${#targets[@]} > 0)) || mapfile -t targets < <(ls test/fuzz/corpus)
for target in "${targets[@]}"; do
  [[ -d test/fuzz/corpus/$target ]] || fail "no target \"$target\"; see test/fuzz/corpus"
done
command -v clang++ >/dev/null || fail "clang++ is missing; run hack/setup.sh lint"

dir=build/fuzz
cmake -S . -B $dir -G Ninja --log-level=WARNING -DCMAKE_CXX_COMPILER=clang++ \
  -DCMAKE_BUILD_TYPE=Fuzz -DCMAKE_CXX_FLAGS_FUZZ="-O1 -gline-tables-only" \
  -DBUILD_TESTING=ON -DSHARDER_SANITIZE=address,undefined,fuzzer-no-link
cmake --build $dir --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target fuzzer

status=0
for target in "${targets[@]}"; do
  mkdir -p $dir/found "$dir/corpus/$target"
  log=$dir/$target.log
  # New inputs go to the first folder, so the checkout's seeds stay as they are.
  if FUZZ_TARGET=$target nice $dir/bin/fuzzer -max_total_time="$seconds" -timeout=20 \
    -artifact_prefix="$dir/found/$target-" "$dir/corpus/$target" "test/fuzz/corpus/$target" \
    >"$log" 2>&1; then
    echo "$target: $(tail -n 1 "$log")"
  else
    echo "$target: FAILED, see $log"
    status=1
  fi
done
exit $status
