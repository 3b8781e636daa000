#!/usr/bin/env bash
# Checks the alert rules and runs their tests with promtool.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# promtool reads what a PrometheusRule has under spec.
sed '1,/^spec:/d' "$here/../../deploy/components/alerts/alerts.yaml" >"$work/alerts.yaml"
cp "$here/alerts_test.yaml" "$work"
promtool check rules --lint-fatal "$work/alerts.yaml"
promtool test rules "$work/alerts_test.yaml"
