// Where a plugin's credential may be sent.

package fleet

import (
	"net"
	"strings"
	"testing"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"sharder/test/e2e/harness"
)

const allowedServersFlag = "--workload-allowed-servers"

// startStranger listens at an address, and fails the test if anyone connects.
func startStranger(t *testing.T) string {
	listener, err := net.Listen("tcp", harness.FreeAddress(t))
	harness.Must(t, err)
	done := make(chan struct{})
	go func() {
		defer close(done)
		if connection, err := listener.Accept(); err == nil {
			t.Error("the sharder connected to a server that is not allowed")
			_ = connection.Close()
		}
	}()
	t.Cleanup(func() { _ = listener.Close(); <-done })
	return listener.Addr().String()
}

func TestWithNoAllowedServersNoPluginRuns(t *testing.T) {
	ring := ringOfOne(t, "")
	namespace := secretsNamespace(t, ring)
	cloud := startCloud(t, eu)
	serveProfiles(t, "v1alpha1")
	secret := execSecret(t, namespace, "secret", eu, "cloud")
	createProfile(t, "v1alpha1", namespace, "profile", accessTo(eu, "cloud"))
	kubeconfigSecret(t, namespace, admin("inline", us))
	sharder := startDiscreetSharder(t, "--workload-secrets="+namespace, "--workload-cluster-profiles="+namespace, harness.ProviderFlag(t, cloud.Provider("cloud")))

	control.WaitForEvent(t, "Secret", secret.Name, "InvalidClusterSecret", allowedServersFlag)
	control.WaitForEvent(t, "ClusterProfile", "profile", "InvalidClusterProfile", allowedServersFlag)
	waitForOutput(t, sharder, "problems", secret.Name, allowedServersFlag)
	sharder.WaitForLog(allowedServersFlag)
	expectNoService(t, ring, eu, us)
	harness.Must(t, harness.Equal(len(cloud.Runs()), 0))
}

func TestAPluginServesAllowedServersOnly(t *testing.T) {
	ring := ringOfOne(t, "")
	namespace := secretsNamespace(t, ring)
	cloud := startCloud(t, eu)
	stranger := startStranger(t)
	_, port, _ := strings.Cut(eu.Address, ":")
	serveProfiles(t, "v1alpha1")
	startDiscreetSharder(t, "--workload-secrets="+namespace, "--workload-cluster-profiles="+namespace, harness.ProviderFlag(t, cloud.Provider("cloud")),
		allowedServersFlag+"=*.cloud.test:*,127.*:"+port)

	for name, server := range map[string]string{
		"another-port":     stranger,
		"another-host":     "localhost:" + port,
		"allowed-as-user":  eu.Address + "@" + stranger,
		"allowed-as-path":  stranger + "/eu.cloud.test:443",
		"allowed-as-query": stranger + "?.cloud.test:443",
	} {
		secret := argoSecret(t, namespace, name, "https://"+server, argoExec(eu, "cloud", nil))
		control.WaitForEvent(t, "Secret", secret.Name, "InvalidClusterSecret")
	}
	control.WaitForEvent(t, "Secret", "argo-another-port", "InvalidClusterSecret", stranger, allowedServersFlag)

	t.Log("The same goes for a name in the certificate, a proxy and a profile.")
	named := eu.KubeconfigFor("allowed-as-name", &clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{APIVersion: harness.PluginAPIVersion, Command: "cloud"}})
	named.Clusters["allowed-as-name"].Server, named.Clusters["allowed-as-name"].TLSServerName = "https://"+stranger, "eu.cloud.test"
	control.WaitForEvent(t, "Secret", kubeconfigSecret(t, namespace, named).Name, "InvalidClusterSecret", allowedServersFlag)
	for name, config := range map[string]map[string]any{"plugin-by-proxy": argoExec(eu, "cloud", nil), "inline-by-proxy": argoAdmin(eu)} {
		config["proxyUrl"] = "http://" + stranger
		secret := argoSecret(t, namespace, name, "https://"+eu.Address, config)
		control.WaitForEvent(t, "Secret", secret.Name, "InvalidClusterSecret", allowedServersFlag)
	}
	for field, url := range map[string]string{"server": "https://" + stranger, "proxy-url": "http://" + stranger} {
		access := accessTo(eu, "cloud")
		access.Cluster[field] = url
		createProfile(t, "v1alpha1", namespace, "strange-"+field, access)
		control.WaitForEvent(t, "ClusterProfile", "strange-"+field, "InvalidClusterProfile", allowedServersFlag)
	}
	harness.Must(t, harness.Equal(len(cloud.Runs()), 0))

	t.Log("A token that was made for an allowed server does not follow its Secret to another.")
	secret := execSecret(t, namespace, "turncoat", eu, "cloud")
	expectService(t, ring, eu)
	control.Patch(t, secret, "stringData: {server: 'https://"+stranger+"'}")
	control.WaitForEvent(t, "Secret", secret.Name, "InvalidClusterSecret", allowedServersFlag)
	expectService(t, ring, eu)
}
