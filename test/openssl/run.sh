#!/usr/bin/env bash
# Runs a command with the OpenSSL 3.5 of hack/setup.sh in place of the system's.
#
# usage: test/openssl/run.sh PROGRAM COMMAND...
#
# It fails unless PROGRAM, which the command is or starts, loads that OpenSSL. If there is none,
# ctest reports the test as skipped, or as failed where REQUIRE_OPENSSL is set.
set -euo pipefail
# shellcheck source=hack/env.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../hack/env.sh"
program=${1:?usage: test/openssl/run.sh PROGRAM COMMAND...}
shift

die() { echo "openssl: $*" >&2; exit 1; }

if [[ ! -d $SHARDER_OPENSSL && -z ${REQUIRE_OPENSSL:-} ]]; then
  echo "openssl: skipped, as there is no $SHARDER_OPENSSL; install micromamba and run hack/setup.sh test"
  exit 1
fi
release=$(grep -aoP -m1 'OpenSSL 3\.5\.\d+' "$SHARDER_OPENSSL/libcrypto.so.3" | sed -n 1p) ||
  die "there is no OpenSSL 3.5 in $SHARDER_OPENSSL; run hack/setup.sh test"
export LD_LIBRARY_PATH=$SHARDER_OPENSSL
libraries=$(ldd "$program")
for library in libssl.so.3 libcrypto.so.3; do
  [[ $libraries == *"=> $SHARDER_OPENSSL/$library "* ]] || die "$program does not load $SHARDER_OPENSSL/$library"
done
echo "openssl: $program loads $release"

# The harness looks for this file in each running daemon.
E2E_LIBSSL=$(realpath "$SHARDER_OPENSSL/libssl.so.3") exec "$@"
