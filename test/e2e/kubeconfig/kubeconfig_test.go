// Package kubeconfig checks that each way to write a kubeconfig gets the sharder
// into a real API server.
package kubeconfig

import (
	"crypto/x509"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"sharder/test/e2e/harness"
)

// folder is a kubeconfig and the files beside it.
type folder struct {
	*testing.T
	dir     string
	config  *api.Config
	cluster *api.Cluster
	user    *api.AuthInfo
	save    func(text []byte) []byte
	// later are the files that follow it in KUBECONFIG.
	later []*api.Config
}

// newFolder starts with an administrator's kubeconfig that has all its data inline.
func newFolder(t *testing.T, cp *harness.ControlPlane) *folder {
	config := cp.KubeconfigFor("c", cp.Admin())
	return &folder{T: t, dir: harness.TempDir(t), config: config, cluster: config.Clusters["c"], user: config.AuthInfos["c"],
		save: func(text []byte) []byte { return text }}
}

func (f *folder) write(name string, content []byte) string {
	harness.Must(f, os.WriteFile(filepath.Join(f.dir, name), content, 0o700))
	return "./" + name
}

func (f *folder) usePlugin(status map[string]string) {
	const version = "client.authentication.k8s.io/v1"
	output, err := json.Marshal(map[string]any{"apiVersion": version, "kind": "ExecCredential", "status": status})
	harness.Must(f, err)
	*f.user = api.AuthInfo{Exec: &api.ExecConfig{
		APIVersion: version, InteractiveMode: api.NeverExecInteractiveMode,
		Command: f.write("plugin", []byte(`#!/bin/sh`+"\n"+`test -n "$KUBERNETES_EXEC_INFO" && printf %s "$1$REST"`)),
		Args:    []string{string(output[:10])},
		Env:     []api.ExecEnvVar{{Name: "REST", Value: string(output[10:])}},
	}}
}

func (f *folder) launchSharder() *harness.Process {
	var paths []string
	for i, config := range append([]*api.Config{f.config}, f.later...) {
		text, err := clientcmd.Write(*config)
		harness.Must(f, err)
		paths = append(paths, filepath.Join(f.dir, f.write(fmt.Sprint("config-", i), f.save(text))))
	}
	cmd := exec.Command(harness.Binary(f, "sharder"), "--health-probe-bind-address=0", "--metrics-bind-address=0", "--admin-bind-address=0")
	cmd.Env = []string{"KUBECONFIG=" + strings.Join(paths, ":"), "LEADER_ELECT=false", "SHARDER_ASSERTIONS=1"}
	return harness.StartProcess(f, "sharder", cmd)
}

func TestEachFormOfKubeconfigGetsIn(t *testing.T) {
	cp := harness.StartControlPlane(t, harness.Options{})
	admin := cp.CA.ClientCert(t, "admin", "system:masters")
	authority := &certificate{}
	authority.Certificate, authority.key = cp.CA.Issuer()
	otherCA := harness.NewCA(t).PEM
	token := cp.Token(t, harness.SharderNamespace, "sharder")
	cp.Kubectl(t, "create", "clusterrolebinding", "sharder", "--clusterrole=cluster-admin",
		"--serviceaccount=sharding-system:sharder", "--group=operators")
	proxyURL, tunnels := harness.StartConnectProxy(t, cp.Address)
	ring := cp.NewRing(t, "")
	ring.ManualShard("a")

	for name, edit := range map[string]func(*folder){
		"relative-paths": func(f *folder) {
			f.cluster.CertificateAuthority, f.cluster.CertificateAuthorityData = f.write("ca.pem", cp.CA.PEM), nil
			*f.user = api.AuthInfo{ClientCertificate: f.write("cert.pem", admin.Cert), ClientKey: f.write("key.pem", admin.Key)}
		},
		"token-file-from-notepad": func(f *folder) {
			*f.user = api.AuthInfo{TokenFile: f.write("token", []byte("\uFEFF"+token+"\r\n"))}
		},
		"utf-16-from-powershell": func(f *folder) {
			f.save = func(text []byte) (saved []byte) {
				for _, unit := range utf16.Encode([]rune("\uFEFF" + strings.ReplaceAll(string(text), "\n", "\r\n"))) {
					saved = binary.LittleEndian.AppendUint16(saved, unit)
				}
				return saved
			}
		},
		"plugin-token": func(f *folder) { f.usePlugin(map[string]string{"token": token}) },
		"plugin-certificate": func(f *folder) {
			f.usePlugin(map[string]string{"clientCertificateData": string(admin.Cert), "clientKeyData": string(admin.Key)})
		},
		"proxy-server-name-and-trailing-slash": func(f *folder) {
			f.cluster.Server += "/"
			f.cluster.TLSServerName, f.cluster.ProxyURL = "localhost", proxyURL
		},
		"pkcs1-key-under-the-pkcs8-label": func(f *folder) {
			key := newRSAKey(2048)
			f.user.ClientCertificateData = issue(authority, "admin", asAdmin, withKey(key)).pem()
			f.user.ClientKeyData = block("PRIVATE KEY", x509.MarshalPKCS1PrivateKey(key))
		},
		"an-old-ca-of-the-same-name-first": func(f *folder) {
			f.cluster.CertificateAuthorityData = append(issue(nil, authority.Subject.CommonName, asOldCA).pem(), cp.CA.PEM...)
		},
		"unverified": func(f *folder) { f.cluster.InsecureSkipTLSVerify, f.cluster.CertificateAuthorityData = true, nil },
		"first-entry-of-several-files": func(f *folder) {
			delete(f.config.AuthInfos, "c")
			f.later = append(f.later, cp.KubeconfigFor("c", &api.AuthInfo{Token: token}))
			f.later[0].Clusters["c"].CertificateAuthorityData = otherCA
		},
		"impersonated-groups": func(f *folder) {
			f.user.Impersonate, f.user.ImpersonateGroups = "nobody", []string{"guests", "operators"}
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFolder(t, cp)
			edit(f)
			sharder := f.launchSharder()
			ring.In(t).WaitUntilOn("a", ring.In(t).CreateObjects(name, 1)[0])
			sharder.Stop()
			if f.cluster.ProxyURL != "" && tunnels.Load() == 0 {
				t.Error("the proxy was not used")
			}
			if strings.Contains(sharder.Log(), token) {
				t.Error("the token is in the log")
			}
		})
	}

	waiting := ring.CreateObjects("waiting", 1)[0]
	for name, edit := range map[string]func(*api.Cluster){
		"another CA":   func(c *api.Cluster) { c.CertificateAuthorityData = otherCA },
		"no CA":        func(c *api.Cluster) { c.CertificateAuthorityData = nil },
		"another name": func(c *api.Cluster) { c.TLSServerName = "other.example.com" },
	} {
		t.Run("but not with "+name, func(t *testing.T) {
			f := newFolder(t, cp)
			edit(f.cluster)
			f.launchSharder().WaitForLog("certificate")
			harness.Must(t, harness.Equal(ring.In(t).ShardOf(waiting), ""))
		})
	}

	t.Run("the steps of docs/fleets.md", func(t *testing.T) {
		inline := cp.Kubectl(t, "config", "view", "--raw", "--minify", "--flatten")
		cp.CreateNamespace(t, "sharding-clusters", nil)
		cp.Kubectl(t, "-n", "sharding-clusters", "create", "secret", "generic", "eu-1",
			"--from-file=kubeconfig="+harness.WriteFile(t, "inline.yaml", []byte(inline)))
		cp.Kubectl(t, "-n", "sharding-clusters", "label", "secret", "eu-1",
			"sigs.k8s.io/multicluster-runtime-kubeconfig=true", "environment=production")
		cp.StartSharder(t, "--workload-secrets=sharding-clusters")

		ring := cp.NewRing(t, "clusterSelector: {matchLabels: {environment: production}}")
		ring.ManualShard("a")
		ring.CreateObjects("object", 1)
		harness.Eventually(t, "the object is labelled", func() error { return harness.Equal(ring.Assignments()["object-0"], "a") })
	})
}

func TestABadFileEndsTheStartWithOneLine(t *testing.T) {
	file := harness.WriteFile(t, "sharder.yaml", []byte("kind: SharderConfig\n\nleaderElecton: {}\n"))
	result := harness.RunCommand(t, exec.Command(harness.Binary(t, "sharder"), "--config", file))
	harness.Must(t, harness.Equal(result.Code, 2))
	harness.Must(t, harness.Equal(result.Stderr, "sharder: "+file+`: line 3: leaderElecton: unknown field; did you mean "leaderElection"?`+"\n"))
}
