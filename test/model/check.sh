#!/usr/bin/env bash
# Checks a model with spin: safety.pml, for one choice of what parameters.pml offers, or families.pml.
#
# usage: test/model/check.sh [--families] EXPECTATION [NAME[=VALUE]...]
#
#   holds      no reachable state has two shards on the object, or a family out of order
#   overlaps   one has two shards on the object, and the shortest way there is printed
#   disorders  the same, for a family out of order
#   happens    the event named by WITNESS can happen
#
#   test/model/check.sh overlaps LATE_COMMITS WITHOUT=DOUBT
#   test/model/check.sh --families disorders WITHOUT=OWNER_READ
set -euo pipefail
model=safety.pml
if [[ ${1:-} == --families ]]; then
  model=families.pml
  shift
fi
case ${1:-} in
  holds) search=(-O1) ;;
  overlaps | disorders | happens) search=(-O0 -DBFS) ;;
  *) sed -n '2,/^set /s/^# \?//p' "${BASH_SOURCE[0]}" >&2; exit 2 ;;
esac
expected=$1
shift
command -v spin >/dev/null || { echo "check.sh: there is no spin; run hack/setup.sh test" >&2; exit 2; }

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp "$(dirname "${BASH_SOURCE[0]}")"/*.pml "$scratch"
cd "$scratch"

spin "${@/#/-D}" -a "$model"
# Every step touches shared state, so partial order reduction would gain nothing.
gcc "${search[@]}" -w -DSAFETY -DNOREDUCE -DMEMLIM=1024 -o pan pan.c
# -b makes it an error to reach the depth limit.
./pan -b -E -n -m2000000 -w23 >report || true

found=unfinished
if grep -q 'assertion violated.*cache' report; then
  found=overlaps
elif grep -q 'assertion violated.*label' report; then
  found=disorders
elif grep -q 'assertion violated' report; then
  found=happens
elif grep -q 'errors: 0$' report && ! grep -qE 'not completed|too small' report; then
  found=holds
fi

case $found in
  holds) grep 'states, stored' report ;;
  unfinished) cat report ;;
  *) spin "${@/#/-D}" -t -T -B "$model" ;;
esac
[[ $found == "$expected" ]] || { echo "check.sh: expected \"$expected\", but got \"$found\"" >&2; exit 1; }
