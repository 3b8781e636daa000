#!/usr/bin/env bash
# Installs the linters that are missing, and checks all code, tests included.
#
# usage: hack/lint.sh [CHECK...]
#
# The checks are clang-format, shellcheck, gofmt, go-vet, ruff, includes and clang-tidy. The
# last takes minutes; TIDY_ONLY=sharder/kube narrows it to the targets in that folder.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
case ${1:-} in -h | --help) sed -n '2,/^set /s/^# \?//p' hack/lint.sh; exit ;; esac

hack/setup.sh lint
# shellcheck source=hack/env.sh
source hack/env.sh

# Runs a command on the checkout's files that match, new ones too.
on_files() {
  local patterns file
  read -ra patterns <<<"$1"
  git ls-files -z --cached --others --exclude-standard -- "${patterns[@]}" |
    while IFS= read -rd '' file; do [[ ! -f $file ]] || printf '%s\0' "$file"; done |
    xargs -0 "${@:2}"
}

check_gofmt() {
  local changes
  changes=$(on_files '*.go' gofmt -d) && [[ -z $changes ]] && return
  echo "$changes"
  return 1
}

check_includes() {
  if git grep --untracked -nE '^ *# *include *[<"](cpprest|pplx)/' -- '*.h' '*.cc' ':!sharder/net'; then
    echo "only sharder/net may include cpprestsdk; use HttpClient"
    return 1
  fi
  cmake -S . -B build/includes -G Ninja --log-level=WARNING -DBUILD_TESTING=OFF -DSHARDER_CHECK_INCLUDES=ON >/dev/null
}

# Nearly all of clang-tidy's time goes to libraries' headers, so it reads each target as one file.
check_clang_tidy() {
  local dir=build/lint units
  # Nothing is compiled. The sanitizer is there because the fuzzer is a target only with it.
  cmake -S . -B $dir -G Ninja --log-level=WARNING -DCMAKE_CXX_COMPILER=clang++ \
    -DCMAKE_BUILD_TYPE=Lint -DCMAKE_UNITY_BUILD=ON -DSHARDER_WERROR=ON \
    -DBUILD_TESTING=ON -DSHARDER_SANITIZE=fuzzer-no-link >/dev/null || return
  cmake --build $dir --target proto/sharder/admin/v1/admin.pb.h >/dev/null || return
  units=$(sed -n 's/^ *"file": "\(.*\)",\?$/\1/p' $dir/compile_commands.json |
    grep -vF "$PWD/$dir/proto/" | sort -u)

  # A source that no target builds would go unchecked.
  local built unbuilt
  built=$(echo "$units"; grep '/Unity/' <<<"$units" | xargs -d '\n' sed -n 's/^#include "\(.*\)"/\1/p')
  unbuilt=$(on_files '*.cc' printf "$PWD/%s\n" | grep -vxFf <(echo "$built"))
  [[ -z $unbuilt ]] || { echo "no target builds: $unbuilt"; return 1; }

  # The filter drops the count of warnings in system headers.
  grep -F "/${TIDY_ONLY:-}" <<<"$units" |
    xargs -d '\n' -n 1 -P "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" \
      clang-tidy -p $dir --config-file=.clang-tidy --quiet 2>&1 |
    sed --unbuffered '/^[0-9]* warnings\? generated\.$/d'
}

(($# > 0)) || set -- clang-format shellcheck gofmt go-vet ruff includes clang-tidy
failed=()
for check in "$@"; do
  echo "lint: $check"
  case $check in
    clang-format) on_files '*.h *.cc *.proto' clang-format --dry-run --Werror ;;
    shellcheck) on_files '*.sh .ci/run bench/run' shellcheck --external-sources ;;
    gofmt) check_gofmt ;;
    go-vet) go vet ./... && go vet -C sharding ./... ;;
    ruff) on_files '*.py' ruff check --quiet --no-cache && on_files '*.py' ruff format --quiet --no-cache --diff ;;
    includes) check_includes ;;
    clang-tidy) check_clang_tidy ;;
    *) echo "lint.sh: there is no check \"$check\"; see --help" >&2; exit 2 ;;
  esac || failed+=("$check")
done
((${#failed[@]} == 0)) || { echo "lint: failed: ${failed[*]}" >&2; exit 1; }
echo "lint: passed"
