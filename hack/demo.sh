#!/usr/bin/env bash
# Installs what is missing, builds, and shards an unmodified controller on loopback.
#
# usage: hack/demo.sh [--keep] [--clusters N] [--objects N]
#
#   --keep         leave everything running, and print a kubeconfig to play with
#   --clusters N   keep the objects in N workload clusters
#   --objects N    create N objects in all (300)
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
case ${1:-} in -h | --help) sed -n '2,/^set /s/^# \?//p' hack/demo.sh; exit ;; esac

hack/setup.sh demo
# shellcheck source=hack/env.sh
source hack/env.sh
hack/build.sh
build_dir=$(realpath "${BUILD_DIR:-build}")
echo "Building the demo and the example controllers; the first time, this takes a few minutes."
go build -ldflags='-s -w' -o "$build_dir/go/" ./hack/demo ./examples/operator ./examples/shard
SHARDER_BIN_DIR=$build_dir/bin exec "$build_dir/go/demo" "$@"
