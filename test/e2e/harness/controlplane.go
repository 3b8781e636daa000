package harness

import (
	"context"
	"net"
	"os/exec"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

func init() { log.SetLogger(logr.Discard()) }

// SharderNamespace is where the sharder keeps its election Lease.
const SharderNamespace = "sharding-system"

// Options vary a control plane. The zero value is a control cluster.
type Options struct {
	// Bare leaves out the ring CRD and the sharder's namespace, as in a
	// workload cluster or before the manifests are applied.
	Bare bool
	// NoAdmissionPolicies leaves the gates for MutatingAdmissionPolicy shut.
	NoAdmissionPolicies bool
	// Fsync makes etcd durable, as it is in production.
	Fsync bool
	// APIServerFlags come last, so they override the harness's own.
	APIServerFlags []string
}

// ControlPlane is an etcd and a kube-apiserver with RBAC. It has no
// controller manager: nothing collects garbage or finishes deleting a namespace.
type ControlPlane struct {
	// Address is the API server's host:port, and EtcdURL is plain HTTP.
	Address, EtcdURL string
	// CA signs the serving certificate and is trusted for clients.
	CA *CA
	// Version is the API server's.
	Version *version.Version

	// Kubeconfig is the path of an administrator's kubeconfig. Config, Client
	// and Clientset act as that user, with no rate limit.
	Kubeconfig string
	Config     *rest.Config
	Client     client.WithWatch
	Clientset  *kubernetes.Clientset

	Etcd, APIServer *Process

	t        T
	etcdData string
	flags    []string
}

// StartControlPlane starts a control plane and waits until it is ready.
func StartControlPlane(t T, options Options) *ControlPlane {
	t.Helper()
	return startControlPlane(t, options, TempDir(t)+"/etcd")
}

func startControlPlane(t T, options Options, etcdData string) *ControlPlane {
	t.Helper()
	cp := &ControlPlane{t: t, etcdData: etcdData, Address: FreeAddress(t), EtcdURL: "http://" + FreeAddress(t), CA: NewCA(t)}
	cp.Version = KubernetesVersion(t)
	cp.startEtcd(options)
	cp.flags = cp.apiServerFlags(options)

	admin := cp.CA.ClientCert(t, "admin", "system:masters")
	cp.Kubeconfig = WriteKubeconfig(t, cp.KubeconfigFor("admin",
		&clientcmdapi.AuthInfo{ClientCertificateData: admin.Cert, ClientKeyData: admin.Key}))
	var err error
	cp.Config, err = clientcmd.BuildConfigFromFlags("", cp.Kubeconfig)
	Must(t, err)
	cp.Config.QPS = -1
	cp.Clientset, err = kubernetes.NewForConfig(cp.Config)
	Must(t, err)
	cp.Client, err = client.NewWithWatch(cp.Config, client.Options{})
	Must(t, err)

	cp.StartAPIServer()
	if !options.Bare {
		cp.InstallRingCRD(t)
		cp.CreateNamespace(t, SharderNamespace, nil)
	}
	return cp
}

func (cp *ControlPlane) startEtcd(options Options) {
	peerURL := "http://" + FreeAddress(cp.t)
	flags := []string{
		"--data-dir=" + cp.etcdData,
		"--listen-client-urls=" + cp.EtcdURL,
		"--advertise-client-urls=" + cp.EtcdURL,
		"--listen-peer-urls=" + peerURL,
		"--initial-advertise-peer-urls=" + peerURL,
		"--initial-cluster=default=" + peerURL,
	}
	if !options.Fsync {
		flags = append(flags, "--unsafe-no-fsync")
	}
	cp.Etcd = startProcess(cp.t, "etcd", exec.Command(etcdProgram(cp.t), flags...), 2)
	cp.Etcd.waitUntil("is healthy", func() error { return Probe(cp.EtcdURL + "/health") })
}

func (cp *ControlPlane) apiServerFlags(options Options) []string {
	t := cp.t
	host, port, err := net.SplitHostPort(cp.Address)
	Must(t, err)
	certFile, keyFile := cp.CA.ServerCert(t).Files(t)
	_, signingKeyFile := cp.CA.ClientCert(t, "service-accounts").Files(t)
	flags := []string{
		"--etcd-servers=" + cp.EtcdURL,
		"--bind-address=" + host,
		"--advertise-address=" + host,
		"--secure-port=" + port,
		"--endpoint-reconciler-type=none",
		"--cert-dir=" + TempDir(t),
		"--tls-cert-file=" + certFile,
		"--tls-private-key-file=" + keyFile,
		"--client-ca-file=" + WriteFile(t, "ca.crt", cp.CA.PEM),
		"--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + signingKeyFile,
		"--service-account-signing-key-file=" + signingKeyFile,
		"--service-cluster-ip-range=10.0.0.0/24",
		// No controller creates the default service account that Pods would need.
		"--disable-admission-plugins=ServiceAccount",
	}
	if !options.NoAdmissionPolicies {
		flags = append(flags, admissionPolicyFlags(cp.Version)...)
	}
	if ValidatingPolicyVersion(cp.Version) != "v1" {
		flags = append(flags, "--feature-gates=ValidatingAdmissionPolicy=true",
			"--runtime-config=admissionregistration.k8s.io/v1beta1=true")
	}
	return append(flags, options.APIServerFlags...)
}

// StopAPIServer kills the API server. Its data stays in etcd.
func (cp *ControlPlane) StopAPIServer() { cp.APIServer.Kill() }

// StartAPIServer starts a stopped API server on its old address, with any
// further flags, and waits until it is ready.
func (cp *ControlPlane) StartAPIServer(flags ...string) {
	cp.t.Helper()
	cp.flags = append(cp.flags, flags...)
	cp.APIServer = startProcess(cp.t, "kube-apiserver", exec.Command(Tool(cp.t, "kube-apiserver"), cp.flags...), 2)
	cp.APIServer.waitUntil("is ready", func() error {
		for _, path := range []string{"/readyz", "/api/v1/namespaces/default"} {
			request := cp.Clientset.RESTClient().Get().AbsPath(path).MaxRetries(0).Timeout(probeTimeout)
			if err := request.Do(context.Background()).Error(); err != nil {
				return err
			}
		}
		return nil
	})
}

// RestartAPIServer kills the API server and starts it again.
func (cp *ControlPlane) RestartAPIServer() {
	cp.t.Helper()
	cp.StopAPIServer()
	cp.StartAPIServer()
}

// KubeconfigFor describes this cluster and user in one context. All three are
// called name.
func (cp *ControlPlane) KubeconfigFor(name string, user *clientcmdapi.AuthInfo) *clientcmdapi.Config {
	config := clientcmdapi.NewConfig()
	config.Clusters[name] = &clientcmdapi.Cluster{Server: "https://" + cp.Address, CertificateAuthorityData: cp.CA.PEM}
	config.AuthInfos[name] = user
	config.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name}
	config.CurrentContext = name
	return config
}

// FleetKubeconfig has an administrator's context for each cluster, by name.
func FleetKubeconfig(clusters map[string]*ControlPlane) *clientcmdapi.Config {
	fleet := clientcmdapi.NewConfig()
	for name, cp := range clusters {
		one := cp.KubeconfigFor(name,
			&clientcmdapi.AuthInfo{ClientCertificateData: cp.Config.CertData, ClientKeyData: cp.Config.KeyData})
		fleet.Clusters[name], fleet.AuthInfos[name], fleet.Contexts[name] = one.Clusters[name], one.AuthInfos[name], one.Contexts[name]
		fleet.CurrentContext = max(fleet.CurrentContext, name)
	}
	return fleet
}

// WriteKubeconfig writes config to a file that is removed when t ends.
func WriteKubeconfig(t T, config *clientcmdapi.Config) string {
	t.Helper()
	content, err := clientcmd.Write(*config)
	Must(t, err)
	return WriteFile(t, "kubeconfig", content)
}
