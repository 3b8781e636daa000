#!/usr/bin/env bash
# Installs what is missing on a Debian 12 or 13 machine, and does nothing otherwise.
#
# usage: hack/setup.sh [GOAL]
#
#   build         the compiler and the libraries of the programs
#   build-tests   those, and Catch2
#   demo          build, Go, etcd, kube-apiserver and kubectl
#   test          build-tests, demo, and the tools that the tests run
#   lint          build-tests, Go, the linters, and clang with its sanitizers
#   all           test and lint (the default)
#
# Libraries and compilers come from apt, through sudo if need be. Everything else
# is unpacked into $SHARDER_TOOLS (~/.cache/sharder); no service is installed.
#
#   KUBEBUILDER_ASSETS   a folder with a control plane to use, before any other
#   KUBERNETES_VERSION   use this release, such as 1.29, whatever else is there
#   SHARDER_ETCD         use 3.6 or 3.4, whatever else is there
#   KUBERNETES_MIRROR, GO_MIRROR, HELM_MIRROR, DEBIAN_MIRROR   where releases are downloaded from
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
# shellcheck source=hack/env.sh
source hack/env.sh

build_packages=(
  g++ cmake ninja-build pkg-config
  libabsl-dev libc-ares-dev libcli11-dev libcpprest-dev libssl-dev libxxhash-dev libyaml-dev
  rapidjson-dev libprotozero-dev prometheus-cpp-dev libcurl4-openssl-dev zlib1g-dev
  libgrpc++-dev libprotobuf-dev protobuf-compiler protobuf-compiler-grpc
)
catch_packages=(catch2)
download_packages=(ca-certificates curl)
# The test of installing makes a clone and a package, spin checks the model of the safety rules,
# and one of the controllers that sharder-run is tested with is in Python.
test_packages=("${catch_packages[@]}" git dpkg-dev file spin python3-venv)
lint_packages=("${catch_packages[@]}" git clang clang-format clang-tidy libclang-rt-dev lld shellcheck python3-venv)

go_release=1.26.8
helm_releases=(3.19.0 4.2.0)
kopf_release=1.45.2
ruff_release=0.17.8

say() { echo "setup: $*" >&2; }
die() { say "$*"; exit 1; }
have() { command -v "$1" >/dev/null; }

as_root() {
  if ((EUID == 0)); then
    "$@"
  elif have sudo; then
    sudo "$@"
  else
    die "this needs root, and there is no sudo; run as root: $*"
  fi
}

apt_install() {
  if ! have apt-get; then
    say "there is no apt here; install the equivalents of: $*"
    return
  fi
  local package missing=()
  for package; do
    dpkg-query -W -f='${Status}\n' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  say "installing with apt: ${missing[*]}"
  apt_update
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -q --no-install-recommends "${missing[@]}"
}

apt_update() {
  [[ -z ${apt_updated:-} ]] || return 0
  apt_updated=yes
  as_root apt-get update -q || say "apt-get update failed; going on with the lists at hand"
}

architecture() {
  case $(uname -m) in
    x86_64) echo amd64 ;;
    aarch64) echo arm64 ;;
    *) uname -m ;;
  esac
}

# conda_install FOLDER PACKAGE... fails if there is no conda client or no such package.
conda_install() {
  local client
  for client in micromamba mamba conda; do
    have "$client" || continue
    say "installing ${*:2} from conda-forge into $1"
    rm -rf "$1"
    "$client" create -y -p "$1" --override-channels -c conda-forge "${@:2}" && return
    rm -rf "$1"
    say "$client could not install ${*:2}"
    break
  done
  return 1
}

# download URL CHECKSUM_SUFFIX leaves the verified file in $scratch.
download() {
  local file=$scratch/${1##*/} checksum
  say "downloading $1"
  curl -fL --retry 3 --progress-bar -o "$file" "$1" || die "cannot download $1"
  checksum=$(curl -fsSL --retry 3 "$1$2") || die "cannot download $1$2"
  sha256sum --check --status <<<"${checksum%% *}  $file" || die "$1 does not match its checksum; nothing was installed from it"
}

have_control_plane() {
  local tool
  for tool; do
    [[ -n ${KUBEBUILDER_ASSETS:-} && -x $KUBEBUILDER_ASSETS/$tool ]] && continue
    [[ -z ${KUBERNETES_VERSION:-} ]] && have "$tool" && continue
    return 1
  done
}

install_go() {
  local found go_needed
  go_needed=$(sed -n 's/^go //p' go.mod hack/etcd/go.mod | sort -V | tail -n 1)
  found=$(GOTOOLCHAIN=local go env GOVERSION 2>/dev/null) || found=go0
  printf '%s\n' "$go_needed" "${found#go}" | sort -C -V && return
  say "Go $go_needed or later is needed"
  conda_install "$SHARDER_TOOLS/go" "go-nocgo>=$go_needed" && return
  local archive
  archive=go$go_release.linux-$(architecture).tar.gz
  download "${GO_MIRROR:-https://dl.google.com/go}/$archive" .sha256
  tar -xzf "$scratch/$archive" -C "$scratch"
  rm -rf "$SHARDER_TOOLS/go"
  mv "$scratch/go" "$SHARDER_TOOLS/go"
}

# download_from_bookworm PACKAGE leaves Debian 12's package in $scratch, on any release. It checks
# signatures as ever, and leaves this machine's sources and lists alone.
download_from_bookworm() {
  have apt-get || return
  local state=$scratch/apt mirror=${DEBIAN_MIRROR:-$(debian_mirror)}
  [[ -n $mirror ]] || { apt_update && mirror=$(debian_mirror); }
  [[ -n $mirror ]] || { say "apt knows no mirror of Debian; name one in DEBIAN_MIRROR"; return 1; }
  mkdir -p "$state/lists/partial" "$state/parts"
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror bookworm main" >"$state/sources.list"
  local apt=(apt-get -q -o "Dir::Etc::SourceList=$state/sources.list" -o "Dir::Etc::SourceParts=$state/parts"
    -o "Dir::State::Lists=$state/lists" -o "Dir::Cache=$state" -o Acquire::Languages=none
    -o "APT::Sandbox::User=$(id -un)")
  (cd "$scratch" && "${apt[@]}" update && "${apt[@]}" download "$1")
}

# unpack PACKAGE PROGRAM NAME takes one program from a package in $scratch. Installing the package
# would start its server, now and at every boot.
unpack() {
  dpkg-deb -x "$scratch/$1"_*.deb "$scratch/$1"
  mv "$scratch/$1/usr/bin/$2" "$SHARDER_TOOLS/bin/$3"
}

# The harness looks for an etcd by a name with its version, so no other on the PATH is taken for it.
install_etcd() {
  case ${SHARDER_ETCD:-} in
    '') [[ -z ${KUBEBUILDER_ASSETS:-} || ! -x $KUBEBUILDER_ASSETS/etcd ]] || return 0 ;;
    3.6) ;;
    3.4) unpack_old_etcd; return ;;
    *) die "SHARDER_ETCD is \"$SHARDER_ETCD\"; give 3.6 or 3.4, or put another etcd in KUBEBUILDER_ASSETS" ;;
  esac
  local module=go.etcd.io/etcd/server/v3 release
  release=$(awk -v module=$module '$1 == module { print substr($2, 2) }' hack/etcd/go.mod)
  [[ $(etcd-3.6 --version 2>/dev/null) != "etcd Version: $release"$'\n'* ]] || return 0
  say "building etcd $release into $SHARDER_TOOLS/bin, which takes a minute or two"
  go build -C hack/etcd -ldflags='-s -w' -o "$scratch/etcd" $module
  mv "$scratch/etcd" "$SHARDER_TOOLS/bin/etcd-3.6"
}

# On this etcd the API server cannot serve consistent lists from its cache. On Debian 13's it can.
unpack_old_etcd() {
  have etcd-3.4 && return
  say "unpacking Debian 12's etcd into $SHARDER_TOOLS/bin"
  download_from_bookworm etcd-server ||
    die "cannot get Debian 12's etcd; put an etcd from 3.4.0 to 3.4.30 on the PATH as etcd-3.4"
  unpack etcd-server etcd etcd-3.4
}

install_promtool() {
  have promtool && return
  have apt-get || die "there is no apt here; put promtool on the PATH"
  say "unpacking promtool into $SHARDER_TOOLS/bin"
  apt_update
  # From Debian 13 on it has a package of its own.
  local package=promtool
  apt-cache show promtool 2>/dev/null | grep '^Package:' >/dev/null || package=prometheus
  (cd "$scratch" && apt-get download -q $package)
  unpack $package promtool promtool
}

# install_kubernetes PROGRAM...
install_kubernetes() {
  have_control_plane "$@" && return
  [[ $SHARDER_KUBERNETES =~ ^1\.[0-9]+(\.[0-9]+)?$ ]] || die "KUBERNETES_VERSION is \"$SHARDER_KUBERNETES\"; write it like 1.29 or 1.29.4"
  local folder=$SHARDER_TOOLS/kubernetes-$SHARDER_KUBERNETES
  conda_install "$folder" kubernetes-{server,client}="$SHARDER_KUBERNETES" && return

  local mirror=${KUBERNETES_MIRROR:-https://dl.k8s.io/release} release=v$SHARDER_KUBERNETES tool
  if [[ $release != *.*.* ]]; then
    release=$(curl -fsSL --retry 3 "$mirror/stable-$SHARDER_KUBERNETES.txt") ||
      die "cannot find Kubernetes $SHARDER_KUBERNETES at $mirror; name a folder with $* in KUBEBUILDER_ASSETS"
  fi
  for tool; do
    download "$mirror/$release/bin/linux/$(architecture)/$tool" .sha256
    chmod +x "$scratch/$tool"
  done
  mkdir -p "$folder/bin"
  (cd "$scratch" && mv "$@" "$folder/bin/")
}

# install_helm RELEASE names the program helm-3 or helm-4, because the chart is tested with both.
install_helm() {
  local name=helm-${1%%.*} platform
  have "$name" && return
  if conda_install "$SHARDER_TOOLS/$name" "kubernetes-helm=${1%.*}"; then
    ln -sf "../$name/bin/helm" "$SHARDER_TOOLS/bin/$name"
    return
  fi
  platform=linux-$(architecture)
  download "${HELM_MIRROR:-https://get.helm.sh}/helm-v$1-$platform.tar.gz" .sha256sum
  tar -xzf "$scratch/helm-v$1-$platform.tar.gz" -C "$scratch"
  mv "$scratch/$platform/helm" "$SHARDER_TOOLS/bin/$name"
}

# install_python_tool PROGRAM RELEASE takes the makers' own package, as Debian has none.
install_python_tool() {
  local folder=$SHARDER_TOOLS/$1-$2
  if [[ ! -x $folder/bin/$1 ]]; then
    say "installing $1 $2 with pip into $folder"
    python3 -m venv --clear "$folder"
    "$folder/bin/pip" install --quiet --disable-pip-version-check "$1==$2"
  fi
  ln -sf "$folder/bin/$1" "$SHARDER_TOOLS/bin/"
}

# Debian 13's build needs a newer glibc than Debian 12 has, so this one comes from conda-forge.
# Only the two libraries are kept, so that nothing else on LD_LIBRARY_PATH hides the system's.
install_openssl() {
  [[ ! -f $SHARDER_OPENSSL/libssl.so.3 ]] || return 0
  ! pkg-config --atleast-version=3.5 openssl || return 0
  conda_install "$scratch/openssl" openssl=3.5 || return
  install -D -t "$SHARDER_OPENSSL" "$scratch"/openssl/lib/lib{crypto,ssl}.so.3
}

goal=${1:-all}
case $goal in
  build) apt_install "${build_packages[@]}"; exit ;;
  build-tests) apt_install "${build_packages[@]}" "${catch_packages[@]}"; exit ;;
  demo) apt_install "${build_packages[@]}" "${download_packages[@]}" ;;
  test) apt_install "${build_packages[@]}" "${download_packages[@]}" "${test_packages[@]}" ;;
  lint) apt_install "${build_packages[@]}" "${download_packages[@]}" "${lint_packages[@]}" ;;
  all) apt_install "${build_packages[@]}" "${download_packages[@]}" "${test_packages[@]}" "${lint_packages[@]}" ;;
  -h | --help) sed -n '2,/^set /s/^# \?//p' hack/setup.sh; exit ;;
  *) die "unknown argument \"$goal\"; give build, build-tests, demo, test, lint or all" ;;
esac

mkdir -p "$SHARDER_TOOLS/bin"
exec {lock}>"$SHARDER_TOOLS/lock"
flock "$lock"
scratch=$(mktemp -d "$SHARDER_TOOLS/download.XXXXXX")
trap 'rm -rf "$scratch"' EXIT

install_go
[[ $goal != lint && $goal != all ]] || install_python_tool ruff $ruff_release
[[ $goal != lint ]] || exit 0
install_etcd
if [[ $goal == demo ]]; then
  install_kubernetes kubectl kube-apiserver
  exit
fi
install_kubernetes kubectl kube-apiserver kube-controller-manager
unpack_old_etcd
install_promtool
for release in "${helm_releases[@]}"; do
  install_helm "$release"
done
install_python_tool kopf $kopf_release
install_openssl || say "cannot get OpenSSL 3.5, so ctest will skip the tests on it; install micromamba, or use Debian 13"
