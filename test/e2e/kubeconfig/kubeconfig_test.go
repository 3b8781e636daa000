// Package kubeconfig checks that each way to write a kubeconfig gets the sharder
// into a real API server.
package kubeconfig

import (
	"encoding/binary"
	"encoding/json"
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
	cluster *api.Cluster
	user    *api.AuthInfo
	save    func(text []byte) []byte
}

func (f *folder) write(name string, content []byte) string {
	harness.Must(f, os.WriteFile(filepath.Join(f.dir, name), content, 0o600))
	return "./" + name
}

func (f *folder) usePlugin(status map[string]string) {
	const version = "client.authentication.k8s.io/v1"
	output, err := json.Marshal(map[string]any{"apiVersion": version, "kind": "ExecCredential", "status": status})
	harness.Must(f, err)
	*f.user = api.AuthInfo{Exec: &api.ExecConfig{
		APIVersion: version, InteractiveMode: api.NeverExecInteractiveMode,
		Command: "sh", Args: []string{"-c", `test -n "$KUBERNETES_EXEC_INFO" && printf %s "$OUTPUT"`},
		Env: []api.ExecEnvVar{{Name: "OUTPUT", Value: string(output)}},
	}}
}

func TestEachFormOfKubeconfigGetsIn(t *testing.T) {
	cp := harness.StartControlPlane(t, harness.Options{})
	admin := cp.CA.ClientCert(t, "admin", "system:masters")
	token := cp.Token(t, harness.SharderNamespace, "sharder")
	cp.Kubectl(t, "create", "clusterrolebinding", "sharder", "--clusterrole=cluster-admin", "--serviceaccount=sharding-system:sharder")
	proxyURL, tunnels := harness.StartConnectProxy(t, cp.Address)

	for name, edit := range map[string]func(*folder){
		"files by relative paths": func(f *folder) {
			f.cluster.CertificateAuthority, f.cluster.CertificateAuthorityData = f.write("ca.pem", cp.CA.PEM), nil
			*f.user = api.AuthInfo{ClientCertificate: f.write("cert.pem", admin.Cert), ClientKey: f.write("key.pem", admin.Key)}
		},
		"a token file from Notepad": func(f *folder) {
			*f.user = api.AuthInfo{TokenFile: f.write("token", []byte("\uFEFF"+token+"\r\n"))}
		},
		"UTF-16 from PowerShell": func(f *folder) {
			f.save = func(text []byte) (saved []byte) {
				for _, unit := range utf16.Encode([]rune("\uFEFF" + strings.ReplaceAll(string(text), "\n", "\r\n"))) {
					saved = binary.LittleEndian.AppendUint16(saved, unit)
				}
				return saved
			}
		},
		"a plugin's token": func(f *folder) { f.usePlugin(map[string]string{"token": token}) },
		"a plugin's certificate": func(f *folder) {
			f.usePlugin(map[string]string{"clientCertificateData": string(admin.Cert), "clientKeyData": string(admin.Key)})
		},
		"a proxy, a server name and a trailing slash": func(f *folder) {
			f.cluster.Server += "/"
			f.cluster.TLSServerName, f.cluster.ProxyURL = "localhost", proxyURL
		},
	} {
		t.Run(name, func(t *testing.T) {
			config := cp.KubeconfigFor("c", cp.Admin())
			f := &folder{t, harness.TempDir(t), config.Clusters["c"], config.AuthInfos["c"], func(text []byte) []byte { return text }}
			edit(f)
			text, err := clientcmd.Write(*config)
			harness.Must(t, err)
			sharder := cp.StartSharder(t, "--kubeconfig="+filepath.Join(f.dir, f.write("config", f.save(text))))

			ring := cp.NewRing(t, "")
			ring.ManualShard("a")
			ring.WaitForShards(1)
			sharder.Stop()
		})
	}
	if tunnels.Load() == 0 {
		t.Error("the proxy was not used")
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
