# shellcheck shell=bash
# Source this file to use the tools that hack/setup.sh keeps outside the checkout.

SHARDER_TOOLS=${SHARDER_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/sharder}
SHARDER_KUBERNETES=${KUBERNETES_VERSION:-1.34}
SHARDER_KUBERNETES=${SHARDER_KUBERNETES#v}
export SHARDER_OPENSSL=$SHARDER_TOOLS/openssl-3.5
export PATH=$SHARDER_TOOLS/go/bin:$PATH:$SHARDER_TOOLS/bin:$SHARDER_TOOLS/kubernetes-$SHARDER_KUBERNETES/bin
export CGO_ENABLED=0

# A version that was asked for by name wins over any other control plane.
if [[ -n ${KUBERNETES_VERSION:-} ]]; then
  PATH=$PATH${KUBEBUILDER_ASSETS:+:$KUBEBUILDER_ASSETS}
  export KUBEBUILDER_ASSETS=$SHARDER_TOOLS/kubernetes-$SHARDER_KUBERNETES/bin
fi

# Prints the mirror that apt gets Debian from, if it has one.
debian_mirror() {
  # shellcheck disable=SC2016
  apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 2>/dev/null | sed -n 1p || true
}
