// The administrator's list of plugins, and what a Secret may add to one.

package fleet

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"sharder/test/e2e/harness"
)

func TestTheProviderFileIsFollowed(t *testing.T) {
	ring := ringOfOne(t, "")
	cloud := startCloud(t, eu)
	secret := execSecret(t, secretsNamespace(t, ring), "eu", eu, "cloud")
	file := newSecretVolume(t, harness.ProviderFile(cloud.Provider("cloud").WithPolicies("Prepend", "")))
	flags := []string{"--workload-secrets=" + secret.Namespace, "--clusterprofile-provider-file=" + file.path(), allowLoopback}

	t.Log("A mistake in the file is fatal at start-up.")
	failed := control.LaunchSharder(t, flags...)
	harness.Must(t, harness.Equal(failed.Wait() > 0, true))
	harness.Must(t, harness.Contains(failed.Log(), file.path(), "profileSourcedCLIArgsPolicy"))

	t.Log("A Secret waits for its provider.")
	file.update(harness.ProviderFile(cloud.Provider("another")))
	sharder := startDiscreetSharder(t, flags...)
	control.WaitForEvent(t, "Secret", secret.Name, "InvalidClusterSecret", `"cloud"`, "--clusterprofile-provider-file")
	harness.Must(t, harness.Equal(len(cloud.Runs()), 0))
	for _, arg := range []string{"added", "changed"} {
		expectRun(t, runFor(t, ring, cloud, func() { file.update(harness.ProviderFile(cloud.Provider("cloud", arg))) }), nil, arg)
	}

	t.Log("A broken file removes no provider.")
	file.update([]byte("providers: [{"))
	waitForOutput(t, sharder, "problems", file.path()+":")
	expectService(t, ring, eu)

	t.Log("A provider that is removed takes its clusters with it, even one that lives on a Secret's last valid content.")
	control.Patch(t, secret, "stringData: {config: '{'}")
	waitForOutput(t, sharder, "problems", secret.Name, "data.config")
	file.update([]byte("providers: []"))
	waitForClusters(ring, 0, 0)
}

func TestPoliciesSayWhatASecretAddsToAPlugin(t *testing.T) {
	ring := ringOfOne(t, "")
	namespace := secretsNamespace(t, ring)
	cloud := startCloud(t, eu)

	// A shell would change each of these, and leave the mark.
	mark := filepath.Join(harness.TempDir(t), "mark")
	args := []string{"$(touch " + mark + ")", "; touch " + mark, "two words", "*", "$HOME", `'"`, ""}
	value := "`touch " + mark + "`"
	env := map[string]string{"SHARED": "secret's", "EXTRA": value}
	cases := []struct {
		name, argsPolicy, envPolicy string
		args                        []string
		shared, extra               string
	}{
		{"defaults", "", "", nil, "admin's", ""},
		{"ignore", "Ignore", "Ignore", nil, "admin's", ""},
		{"append", "Append", "AppendIfNotExists", args, "admin's", value},
		{"replace", "", "Replace", nil, "secret's", value},
	}
	// Each provider is named after a program that would leave the mark too.
	programs := harness.TempDir(t)
	program := func(name string) string {
		path := filepath.Join(programs, name)
		harness.Must(t, os.WriteFile(path, []byte("#!/bin/sh\ntouch "+mark+"\n"), 0o700))
		return path
	}
	var providers []harness.Provider
	for _, c := range cases {
		providers = append(providers, cloud.Provider(program(c.name), "admin's").WithEnv("SHARED", "admin's").WithPolicies(c.argsPolicy, c.envPolicy))
	}
	t.Setenv("INHERITED", "sharder's")
	startDiscreetSharder(t, "--workload-secrets="+namespace, harness.ProviderFlag(t, providers...), allowLoopback)

	for i, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			run := runForSecret(t, ring, cloud, func() *corev1.Secret {
				return argoSecret(t, namespace, c.name, "https://"+eu.Address, argoExec(eu, providers[i].Name, env, args...))
			})
			expectRun(t, run, map[string]string{"SHARED": c.shared, "EXTRA": c.extra, "INHERITED": "sharder's"}, append([]string{"admin's"}, c.args...)...)
		})
	}

	t.Log("No policy lets a Secret choose the code that runs, or whom we act as.")
	runs, permissive := len(cloud.Runs()), providers[len(providers)-1].Name
	for name, command := range map[string]string{"unlisted": program("unlisted"), "by-path": cloud.Command} {
		secret := execSecret(t, namespace, name, eu, command)
		control.WaitForEvent(t, "Secret", secret.Name, "InvalidClusterSecret", "--clusterprofile-provider-file")
	}
	for _, variable := range []string{"LD_PRELOAD", "PATH", "BASH_ENV", "PYTHONPATH", "NODE_OPTIONS"} {
		name := strings.ToLower(strings.ReplaceAll(variable, "_", "-"))
		secret := argoSecret(t, namespace, name, "https://"+eu.Address, argoExec(eu, permissive, map[string]string{variable: programs}))
		control.WaitForEvent(t, "Secret", secret.Name, "InvalidClusterSecret", variable)
	}
	kubeconfigSecret(t, namespace, eu.KubeconfigFor("as-admin", &clientcmdapi.AuthInfo{
		Impersonate: "admin", Exec: &clientcmdapi.ExecConfig{APIVersion: harness.PluginAPIVersion, Command: permissive}}))
	control.WaitForEvent(t, "Secret", "as-admin", "InvalidClusterSecret")

	harness.Must(t, harness.Equal(len(cloud.Runs()), runs))
	if _, err := os.Stat(mark); err == nil {
		t.Error("a Secret's program or a shell was run")
	}
}
