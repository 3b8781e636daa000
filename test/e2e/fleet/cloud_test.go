// What the tests of credential plugins have in common.

package fleet

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"sharder/test/e2e/harness"
)

const (
	allowLoopback = "--workload-allowed-servers=127.0.0.1:*"
	// No log may have this text, so made-up credentials contain it.
	confidential = "do-not-log-me"
)

// startCloud installs a plugin that prints a real token for the cluster.
func startCloud(t *testing.T, cluster *harness.ControlPlane) *harness.Plugin {
	t.Helper()
	token := workloadAccount(t, "cloud", cluster, allVerbs).AuthInfos["cloud"].Token
	return harness.StartPlugin(t, func(harness.PluginRun) harness.PluginReply {
		return harness.Credential(token, time.Now().Add(time.Hour))
	})
}

// startDiscreetSharder starts a sharder that logs all it can, and fails the
// test if a credential is among that.
func startDiscreetSharder(t *testing.T, flags ...string) *harness.Sharder {
	t.Helper()
	sharder := control.StartSharder(t, append(flags, "--zap-log-level=debug")...)
	t.Cleanup(func() {
		const startOfJWT = "eyJhbGci"
		for line := range strings.Lines(sharder.Log()) {
			if strings.Contains(line, confidential) || strings.Contains(line, startOfJWT) {
				t.Errorf("a credential is in the log: %s", line)
				return
			}
		}
	})
	return sharder
}

// argoExec is the config of an Argo CD Secret whose only credential is a plugin.
func argoExec(cluster *harness.ControlPlane, command string, env map[string]string, args ...string) map[string]any {
	return map[string]any{
		"execProviderConfig": map[string]any{"apiVersion": harness.PluginAPIVersion, "command": command, "args": args, "env": env},
		"tlsClientConfig":    map[string]any{"caData": cluster.CA.PEM},
	}
}

// execSecret creates such a Secret for the cluster's own address.
func execSecret(t *testing.T, namespace, name string, cluster *harness.ControlPlane, command string, args ...string) *corev1.Secret {
	t.Helper()
	return argoSecret(t, namespace, name, "https://"+cluster.Address, argoExec(cluster, command, nil, args...))
}

// runFor calls add, which gives a ringOfOne its only cluster, "eu" under any
// name. It returns the plugin's run once that cluster is served.
func runFor(t *testing.T, ring *harness.Ring, plugin *harness.Plugin, add func()) harness.PluginRun {
	t.Helper()
	before := len(plugin.Runs())
	add()
	harness.Eventually(t, "the plugin has run", func() error { return harness.Equal(len(plugin.Runs()) > before, true) })
	expectService(t, ring.In(t), eu)
	return plugin.Runs()[before]
}

// runForSecret is runFor with a Secret, which is deleted again.
func runForSecret(t *testing.T, ring *harness.Ring, plugin *harness.Plugin, create func() *corev1.Secret) harness.PluginRun {
	t.Helper()
	var secret *corev1.Secret
	run := runFor(t, ring, plugin, func() { secret = create() })
	control.Delete(t, secret)
	return run
}

// expectRun checks all of a run's arguments, and the given variables. One that
// is wanted as "" must be missing or empty.
func expectRun(t *testing.T, run harness.PluginRun, env map[string]string, args ...string) {
	t.Helper()
	if !slices.Equal(run.Args, args) {
		t.Errorf("the plugin got the arguments %q, want %q", run.Args, args)
	}
	for name, want := range env {
		if got := run.Getenv(name); got != want {
			t.Errorf("the plugin got %s=%q, want %q", name, got, want)
		}
	}
}

type clusterRow struct{ Name, State, Error, CredentialExpireTime string }

// clustersOf is what `sharderctl clusters` shows, by name.
func clustersOf(t *testing.T, sharder *harness.Sharder) map[string]clusterRow {
	t.Helper()
	var fleet struct{ Clusters []clusterRow }
	harness.Must(t, json.Unmarshal([]byte(sharder.Ctl(t, "clusters", "-o", "json").Stdout), &fleet))
	rows := map[string]clusterRow{}
	for _, row := range fleet.Clusters {
		rows[row.Name] = row
	}
	return rows
}

// waitForOutput waits until a command of sharderctl prints all the texts.
func waitForOutput(t *testing.T, sharder *harness.Sharder, command string, texts ...string) {
	t.Helper()
	harness.Eventually(t, "sharderctl "+command+" tells", func() error { return harness.Contains(sharder.Ctl(t, command).Stdout, texts...) })
}
