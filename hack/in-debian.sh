#!/usr/bin/env bash
# Runs a command on a bare Debian, in a clone of this checkout's HEAD. Needs root and debootstrap.
#
# usage: hack/in-debian.sh [--share-go] RELEASE COMMAND...
#
#   hack/in-debian.sh trixie hack/demo.sh      Debian 13
#   hack/in-debian.sh bookworm hack/test.sh    Debian 12
#
#   --share-go      use this machine's Go module and build caches, which saves minutes
#   DEBIAN_ROOTS    the folder of the roots (~/.cache/sharder/debian)
#   DEBIAN_MIRROR   the mirror of a new root (the one that apt uses here)
#   DEBIAN_CLONE    where the clone is in the root (/src)
#
# A root is kept with all that was installed and built in it; delete its folder to start bare again.
# It reaches the network as this machine does: it gets its name servers, proxies, local CAs, Go and
# conda settings, and its micromamba. It is a chroot, and no sandbox.
set -euo pipefail
self=$(realpath "${BASH_SOURCE[0]}")
cd "${self%/*}/.."
case ${1:-} in -h | --help) sed -n '2,/^set /s/^# \?//p' "$self"; exit ;; esac
# shellcheck source=hack/env.sh
source hack/env.sh

die() { echo "in-debian: $*" >&2; exit 2; }
have() { command -v "$1" >/dev/null; }

((EUID == 0)) || die "a chroot needs root; run this with sudo"
# All mounts, debootstrap's too, end with this namespace.
[[ -n ${SHARDER_UNSHARED:-} ]] || SHARDER_UNSHARED=yes exec unshare --mount "$self" "$@"

share_go=
[[ ${1:-} != --share-go ]] || { share_go=yes; shift; }
(($# >= 2)) || die "give a release and a command; see --help"
release=$1
shift
[[ $release =~ ^[a-z]+$ ]] || die "\"$release\" is not the name of a release; give bookworm or trixie"
root=$(realpath -m "${DEBIAN_ROOTS:-$SHARDER_TOOLS/debian}/$release")
clone=${DEBIAN_CLONE:-/src}
environment=(HOME=/root PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin LANG=C.UTF-8)

# apt's own proxy settings, in the form that debootstrap's downloader reads as well.
adopt_apt_proxies() {
  local http='' https=''
  ! have apt-config || eval "$(apt-config shell http Acquire::http::Proxy https Acquire::https::Proxy)"
  [[ $http != *://* ]] || apt_proxies+=("http_proxy=$http")
  [[ $https != *://* ]] || apt_proxies+=("https_proxy=$https")
}

make_root() {
  have debootstrap || die "debootstrap is missing; install it with your package manager"
  local mirror=${DEBIAN_MIRROR:-$(debian_mirror)}
  # debootstrap cannot read apt's lists of mirrors, and has a default of its own.
  [[ $mirror != mirror* ]] || mirror=
  # An interrupted run leaves no half of a root under the final name.
  rm -rf --one-file-system "$root.new"
  mkdir -p "$root.new/usr/local/share"
  # The package ca-certificates trusts these, once something installs it.
  [[ ! -d /usr/local/share/ca-certificates ]] || cp -rL /usr/local/share/ca-certificates "$root.new/usr/local/share"
  echo "in-debian: making $root" >&2
  env "${apt_proxies[@]}" debootstrap --variant=minbase "$release" "$root.new" ${mirror:+"$mirror"} >"$root.log" 2>&1 ||
    die "debootstrap failed; see $root.log"
  # No package may start a service, which would share this machine's network.
  install /dev/stdin "$root.new/usr/sbin/policy-rc.d" <<<$'#!/bin/sh\nexit 101'
  mv "$root.new" "$root"
}

# The clone stays, so that the next build is incremental. Only what is committed gets there.
update_clone() {
  [[ -d $root$clone/.git ]] || git init --quiet "$root$clone"
  git -C "$root$clone" fetch --quiet "$PWD" HEAD
  git -C "$root$clone" checkout --quiet --force --detach FETCH_HEAD
}

# lend FILE PATH shows a file of this machine, if it is there, at PATH in the root.
lend() {
  [[ -f $1 ]] || return 0
  [[ -f $root$2 ]] || install -D /dev/null "$root$2"
  mount --bind -o ro "$1" "$root$2"
}

# Settings are lent and not copied, because they can hold passwords.
lend_settings() {
  local name
  lend /etc/resolv.conf /etc/resolv.conf
  lend /etc/hosts /etc/hosts
  lend "${CONDARC:-$HOME/.condarc}" /root/.condarc
  lend "$HOME/.mambarc" /root/.mambarc
  lend "$(command -v micromamba)" /usr/local/bin/micromamba
  mount --mkdir -t tmpfs tmpfs "$root/run"
  ! have apt-config || apt-config dump Acquire::http::Proxy Acquire::https::Proxy >"$root/run/apt.conf"
  environment+=(APT_CONFIG=/run/apt.conf)

  for name in $(compgen -e); do
    case $name in
      *_proxy | *_PROXY | *_MIRROR | CONDA_CHANNEL_ALIAS | MAMBA_CHANNEL_ALIAS | GOPROXY | GOSUMDB | TERM | \
        CMAKE_BUILD_PARALLEL_LEVEL | CTEST_PARALLEL_LEVEL | KUBERNETES_VERSION)
        environment+=("$name=${!name}")
        ;;
    esac
  done
  if [[ -f ${SSL_CERT_FILE:-} ]]; then
    lend "$SSL_CERT_FILE" /run/ca.crt
    environment+=(SSL_CERT_FILE=/run/ca.crt CURL_CA_BUNDLE=/run/ca.crt)
  fi
  have go || return 0
  for name in GOPROXY GOSUMDB; do
    environment+=("$name=$(go env $name)")
  done
}

# Go's build cache serves only the toolchain that filled it, with the modules at the same path.
lend_go() {
  have go || die "--share-go needs Go on this machine"
  local name folder
  for name in GOROOT GOMODCACHE GOCACHE; do
    folder=$(go env $name)
    mkdir -p "$folder" "$root$folder"
    mount --bind "$folder" "$root$folder"
    environment+=("$name=$folder")
  done
  environment+=("PATH=$(go env GOROOT)/bin:${environment[1]#PATH=}")
}

apt_proxies=()
adopt_apt_proxies
mkdir -p "${root%/*}"
exec {lock}>"$root.lock"
flock "$lock"
[[ -d $root ]] || make_root
update_clone
mount -t proc proc "$root/proc"
mount --rbind /dev "$root/dev"
mount --rbind /sys "$root/sys"
lend_settings
[[ -z $share_go ]] || lend_go
exec {lock}>&-
exec chroot "$root" env --ignore-environment --chdir="$clone" "${environment[@]}" "$@"
