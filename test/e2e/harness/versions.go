package harness

// This file says which etcd and kube-apiserver run, and what depends on their versions.

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
)

// etcdProgram finds the etcd that $SHARDER_ETCD names, or else the one in
// $KUBEBUILDER_ASSETS, or else 3.6. A plain etcd on the PATH is never taken,
// because its version would decide how lists are served. The variable is not
// called ETCD_VERSION, because etcd reads that as its flag --version.
func etcdProgram(t T) string {
	t.Helper()
	wanted := os.Getenv("SHARDER_ETCD")
	if path, found := asset("etcd"); found && wanted == "" {
		return path
	}
	return Tool(t, "etcd-"+cmp.Or(wanted, "3.6"))
}

// asset finds a program in $KUBEBUILDER_ASSETS.
func asset(name string) (path string, found bool) {
	dir := os.Getenv("KUBEBUILDER_ASSETS")
	path, err := exec.LookPath(filepath.Join(dir, name))
	return path, dir != "" && err == nil
}

// EtcdVersion is that of the etcd which StartControlPlane starts.
func EtcdVersion(t T) *version.Version {
	t.Helper()
	return versionOf(t, etcdProgram(t))
}

// KubernetesVersion is that of the API server which StartControlPlane starts.
func KubernetesVersion(t T) *version.Version {
	t.Helper()
	return versionOf(t, Tool(t, "kube-apiserver"))
}

func versionOf(t T, program string) *version.Version {
	t.Helper()
	line, _, _ := strings.Cut(Output(t, exec.Command(program, "--version")), "\n")
	parsed, err := version.ParseGeneric(line[strings.LastIndexByte(line, ' ')+1:])
	Must(t, err)
	return parsed
}

// ServesAdmissionPolicies says whether a control plane of this Kubernetes
// version has MutatingAdmissionPolicy, unless Options turn it off.
func ServesAdmissionPolicies(kubernetes *version.Version) bool {
	return kubernetes.Minor() >= 34
}

// admissionPolicyFlags turn the API on in the releases where it is beta.
func admissionPolicyFlags(kubernetes *version.Version) []string {
	if !ServesAdmissionPolicies(kubernetes) || kubernetes.Minor() >= 36 {
		return nil
	}
	return []string{"--feature-gates=MutatingAdmissionPolicy=true",
		"--runtime-config=admissionregistration.k8s.io/v1beta1=true"}
}

// ValidatingPolicyVersion is the API version of ValidatingAdmissionPolicy.
func ValidatingPolicyVersion(kubernetes *version.Version) string {
	if kubernetes.Minor() < 30 {
		return "v1beta1"
	}
	return "v1"
}
