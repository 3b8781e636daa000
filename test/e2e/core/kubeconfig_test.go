package core

import (
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"sharder/test/e2e/harness"
)

// testKubeconfigs has the daemon reach a real API server in each way that
// kubectl can.
func testKubeconfigs(t *testing.T, cp *harness.ControlPlane) {
	ring := cp.NewRing(t, "")
	ring.ManualShard("a")
	cp.Kubectl(t, "create", "clusterrolebinding", "robot", "--clusterrole=cluster-admin", "--serviceaccount=default:robot")
	token := cp.Token(t, "default", "robot")
	proxyURL, tunnels := harness.StartConnectProxy(t, cp.Address)

	dir := t.TempDir()
	write := func(name, content string) string {
		path := filepath.Join(dir, name)
		harness.Must(t, os.WriteFile(path, []byte(content), 0o700))
		return path
	}
	write("ca.crt", string(cp.CA.PEM))
	write("other-ca.crt", string(harness.NewCA(t).PEM))
	write("admin.crt", string(cp.Config.CertData))
	write("admin.key", string(cp.Config.KeyData))
	write("token", token+"\n")
	write("plugin", `#!/bin/sh
echo '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "'$1$SUFFIX'"}}'`)

	const context = "current-context: c\ncontexts: [{name: c, context: {cluster: c, user: u}}]\n"
	cluster := func(fields string) string {
		return fmt.Sprintf("clusters: [{name: c, cluster: {server: 'https://%s/', %s}}]\n", cp.Address, fields)
	}
	user := func(fields string) string { return "users: [{name: u, user: {" + fields + "}}]\n" }
	trusted, withToken := cluster("certificate-authority: ca.crt"), user("token: "+token)

	// launch starts a sharder with the files as its KUBECONFIG list.
	launch := func(t *testing.T, files ...string) *harness.Process {
		var paths []string
		for i, content := range files {
			paths = append(paths, write(fmt.Sprint("kubeconfig-", i), content))
		}
		cmd := exec.Command(harness.Binary(t, "sharder"), "--health-probe-bind-address=0", "--metrics-bind-address=0", "--admin-bind-address=0")
		cmd.Env = []string{"KUBECONFIG=" + strings.Join(paths, ":"), "LEADER_ELECT=false"}
		return harness.StartProcess(t, "sharder", cmd)
	}

	for name, files := range map[string][]string{
		"relative-paths": {context + trusted + user("client-certificate: admin.crt, client-key: ./admin.key")},
		"inline-ca":      {context + cluster("certificate-authority-data: "+base64.StdEncoding.EncodeToString(cp.CA.PEM)) + withToken},
		"token-file":     {context + trusted + user("tokenFile: token")},
		"exec-plugin": {context + trusted + user(fmt.Sprintf("exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, "+
			"command: ./plugin, args: [%q], env: [{name: SUFFIX, value: %q}]}", token[:10], token[10:]))},
		"list-of-files": {context, trusted, withToken + cluster("certificate-authority: other-ca.crt")},
		"server-name":   {context + cluster("certificate-authority: ca.crt, tls-server-name: localhost") + withToken},
		"unverified":    {context + cluster("insecure-skip-tls-verify: true") + withToken},
		"proxy":         {context + cluster("certificate-authority: ca.crt, proxy-url: '"+proxyURL+"'") + withToken},
	} {
		t.Run(name, func(t *testing.T) {
			sharder := launch(t, files...)
			ring.In(t).WaitUntilOn("a", ring.In(t).CreateObjects(name, 1)[0])
			sharder.Stop()
			if name == "proxy" && tunnels.Load() == 0 {
				t.Error("the proxy was not used")
			}
			if strings.Contains(sharder.Log(), token) {
				t.Error("the token is in the log")
			}
		})
	}

	waiting := ring.CreateObjects("waiting", 1)[0]
	for name, fields := range map[string]string{
		"another CA":   "certificate-authority: other-ca.crt",
		"no CA":        "",
		"another name": "certificate-authority: ca.crt, tls-server-name: other.example.com",
	} {
		t.Run("refuses "+name, func(t *testing.T) {
			launch(t, context+cluster(fields)+withToken).WaitForLog("certificate")
			harness.Must(t, harness.Equal(ring.In(t).ShardOf(waiting), ""))
		})
	}
}
