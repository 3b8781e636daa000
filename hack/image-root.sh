#!/usr/bin/env bash
# Usage: hack/image-root.sh DIR PROGRAM...
# Fills DIR with the programs and all that they need at run time. The Dockerfile calls it on Debian.
set -euo pipefail

root=${1:?usage: hack/image-root.sh DIR PROGRAM...}
shift

mkdir -p "$root"/{usr/bin,usr/lib,var/lib/dpkg/status.d}
install --strip "$@" "$root/usr/bin"
install -D --mode=644 "$(dirname "$0")/../LICENSE" "$root/usr/share/doc/sharder/copyright"
install -D --mode=644 /etc/ssl/certs/ca-certificates.crt "$root/etc/ssl/certs/ca-certificates.crt"
# Where OpenSSL looks for them.
mkdir -p "$root/usr/lib/ssl"
ln -s /etc/ssl/certs/ca-certificates.crt "$root/usr/lib/ssl/cert.pem"

# Vulnerability scanners find a package by its entry in status.d.
add_package() {
  dpkg-query --status "$1" >"$root/var/lib/dpkg/status.d/$1"
  install -D --mode=644 "/usr/share/doc/$1/copyright" "$root/usr/share/doc/$1/copyright"
}
add_package ca-certificates

# As on Debian, the libraries are under /usr, and /lib and /lib64 are links.
# ldd fails for a static program.
libraries=$({ ldd "$@" 2>/dev/null || true; } | grep -oP '/\S+(?= \(0x)' | sed 's|^/usr||' | sort -u)
for library in $libraries; do
  install -D "$library" "$root/usr$library"
  top=$(cut -d/ -f2 <<<"$library")
  ln -sfn "usr/$top" "$root/$top"
done
mapfile -t paths <<<"$libraries"
# A package has each under one of the two names. A pattern for both would take dpkg far longer.
packages=$({ dpkg-query --search "${paths[@]}" "${paths[@]/#//usr}" 2>/dev/null || true; } | grep -v "^diversion " | cut -d: -f1 | sort -u)
for package in $packages; do
  add_package "$package"
done
