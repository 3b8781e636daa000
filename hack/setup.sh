#!/usr/bin/env bash
# Installs what is missing on a Debian 12 machine, and does nothing otherwise.
#
# usage: hack/setup.sh [build|demo|test|all]
#
#   build   compiler and libraries
#   demo    those, Go, etcd, kube-apiserver and kubectl
#   test    those, and the tools that the tests run
#   all     those, and the linters (the default)
#
# Libraries and compilers come from apt, through sudo if need be. Everything else
# is unpacked into $SHARDER_TOOLS (~/.cache/sharder); no service is installed.
#
#   KUBEBUILDER_ASSETS   a folder with a control plane to use, before the PATH
#   KUBERNETES_VERSION   use this release, such as 1.29, whatever else is there
#   KUBERNETES_MIRROR, GO_MIRROR, HELM_MIRROR   where releases are downloaded from
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
# shellcheck source=hack/env.sh
source hack/env.sh

build_packages=(
  g++ cmake ninja-build pkg-config catch2
  libabsl-dev libc-ares-dev libcli11-dev libcpprest-dev libssl-dev libxxhash-dev libyaml-dev
  rapidjson-dev libprotozero-dev prometheus-cpp-dev libcurl4-openssl-dev zlib1g-dev
  libgrpc++-dev libprotobuf-dev protobuf-compiler protobuf-compiler-grpc
)
demo_packages=(ca-certificates curl)
lint_packages=(git clang clang-format clang-tidy libclang-rt-14-dev lld shellcheck)

go_needed=$(sed -n 's/^go //p' go.mod)
go_release=1.25.5
helm_release=3.19.0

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
    [[ $tool == etcd || -z ${KUBERNETES_VERSION:-} ]] && have "$tool" && continue
    return 1
  done
}

install_go() {
  local found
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

# unpack PACKAGE PROGRAM takes one program from a Debian package. Installing the
# package would start its server, now and at every boot.
unpack() {
  have apt-get || die "there is no apt here; put $2 on the PATH"
  say "unpacking $2 from Debian's $1 into $SHARDER_TOOLS/bin"
  (cd "$scratch" && { apt-get download -q "$1" || { apt_update && apt-get download -q "$1"; }; })
  dpkg-deb -x "$scratch/$1"_*.deb "$scratch/$1"
  mv "$scratch/$1/usr/bin/$2" "$SHARDER_TOOLS/bin/"
}

install_kubernetes() {
  have_control_plane kube-apiserver kubectl && return
  [[ $SHARDER_KUBERNETES =~ ^1\.[0-9]+(\.[0-9]+)?$ ]] || die "KUBERNETES_VERSION is \"$SHARDER_KUBERNETES\"; write it like 1.29 or 1.29.4"
  local folder=$SHARDER_TOOLS/kubernetes-$SHARDER_KUBERNETES
  conda_install "$folder" kubernetes-{server,client}="$SHARDER_KUBERNETES" && return

  local mirror=${KUBERNETES_MIRROR:-https://dl.k8s.io/release} release=v$SHARDER_KUBERNETES tool
  if [[ $release != *.*.* ]]; then
    release=$(curl -fsSL --retry 3 "$mirror/stable-$SHARDER_KUBERNETES.txt") ||
      die "cannot find Kubernetes $SHARDER_KUBERNETES at $mirror; name a folder with kube-apiserver and kubectl in KUBEBUILDER_ASSETS"
  fi
  for tool in kubectl kube-apiserver; do
    download "$mirror/$release/bin/linux/$(architecture)/$tool" .sha256
    chmod +x "$scratch/$tool"
  done
  mkdir -p "$folder/bin"
  mv "$scratch/kubectl" "$scratch/kube-apiserver" "$folder/bin/"
}

install_helm() {
  have helm && return
  if conda_install "$SHARDER_TOOLS/helm" "kubernetes-helm=3"; then
    ln -sf ../helm/bin/helm "$SHARDER_TOOLS/bin/helm"
    return
  fi
  local platform
  platform=linux-$(architecture)
  download "${HELM_MIRROR:-https://get.helm.sh}/helm-v$helm_release-$platform.tar.gz" .sha256sum
  tar -xzf "$scratch/helm-v$helm_release-$platform.tar.gz" -C "$scratch"
  mv "$scratch/$platform/helm" "$SHARDER_TOOLS/bin/"
}

goal=${1:-all}
case $goal in
  build) apt_install "${build_packages[@]}"; exit ;;
  demo | test) apt_install "${build_packages[@]}" "${demo_packages[@]}" ;;
  all) apt_install "${build_packages[@]}" "${demo_packages[@]}" "${lint_packages[@]}" ;;
  -h | --help) sed -n '2,/^set /s/^# \?//p' hack/setup.sh; exit ;;
  *) die "unknown argument \"$goal\"; give build, demo, test or all" ;;
esac

mkdir -p "$SHARDER_TOOLS/bin"
exec {lock}>"$SHARDER_TOOLS/lock"
flock "$lock"
scratch=$(mktemp -d "$SHARDER_TOOLS/download.XXXXXX")
trap 'rm -rf "$scratch"' EXIT

install_go
have_control_plane etcd || unpack etcd-server etcd
install_kubernetes
[[ $goal != demo ]] || exit 0
have promtool || unpack prometheus promtool
install_helm
