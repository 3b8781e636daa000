// When plugins run, and what one that is broken costs.

package fleet

import (
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sharder/test/e2e/harness"
)

// A real server's tokens last ten minutes at least, so a gateway checks these.
func TestACredentialIsRenewedBeforeItExpires(t *testing.T) {
	const lifetime = 9 * time.Second
	expiryOf := func(run harness.PluginRun) time.Time { return run.At.Add(lifetime).Truncate(time.Second) }
	cloud := harness.StartPlugin(t, func(run harness.PluginRun) harness.PluginReply {
		return harness.Credential(fmt.Sprint(confidential, expiryOf(run).Unix()), expiryOf(run))
	})
	gateway := eu.StartGateway(t)
	gateway.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		expiry, err := strconv.ParseInt(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "+confidential), 10, 64)
		if err != nil || time.Now().Unix() >= expiry {
			t.Errorf("%s %s came with no valid token", r.Method, r.URL)
			harness.Reject(w, http.StatusUnauthorized, "Unauthorized")
			return
		}
		r.Header.Del("Authorization")
		server.ServeHTTP(w, r)
	})
	ring := ringOfOne(t, "")
	secret := argoSecret(t, secretsNamespace(t, ring), "eu", gateway.URL, argoExec(eu, "cloud", nil))
	sharder := startDiscreetSharder(t, "--workload-secrets="+secret.Namespace, harness.ProviderFlag(t, cloud.Provider("cloud")), allowLoopback)
	expectService(t, ring, eu)

	// No new object asks for it.
	first := expiryOf(cloud.Runs()[0])
	harness.Eventually(t, "the first token has expired", func() error { return harness.Equal(time.Now().After(first), true) })
	runs := cloud.Runs()
	if len(runs) < 2 || runs[1].At.After(first) {
		t.Fatal("the token was not renewed by then")
	}
	if runs[1].At.Sub(runs[0].At) < lifetime/4 {
		t.Error("the token was renewed while it was new")
	}

	expectService(t, ring, eu)
	shown, err := time.Parse(time.RFC3339, clustersOf(t, sharder)["eu"].CredentialExpireTime)
	if harness.Must(t, err); !shown.After(first) {
		t.Errorf("sharderctl shows the expiry %v", shown)
	}
	sharder.Stop()
}

// gone is a check that no process of those runs is left. A zombie counts unless
// it is an orphan, which is for init to collect.
func gone(sharder *harness.Sharder, runs []harness.PluginRun) error {
	for _, run := range runs {
		content, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", run.Pid))
		status := string(content)
		orphanedZombie := strings.Contains(status, "State:\tZ") && !strings.Contains(status, fmt.Sprintf("PPid:\t%d\n", sharder.Pid()))
		if err == nil && strings.HasPrefix(status, "Name:\tplugin\n") && !orphanedZombie {
			return fmt.Errorf("process %d with the arguments %q is left", run.Pid, run.Args)
		}
	}
	return nil
}

func TestBrokenPluginsAffectTheirOwnClustersOnly(t *testing.T) {
	const places, hanging = 12, 20
	// Each starts an agent, as plugins that wrap a cloud's command line do.
	agent := []string{"agent"}
	faults := map[string]struct {
		reply harness.PluginReply
		cause string
	}{
		"fails":    {harness.PluginReply{Stderr: "no such role " + confidential, Code: 3, Child: agent}, "no such role"},
		"babbles":  {harness.PluginReply{Stdout: "your token is " + confidential, Child: agent}, "not an ExecCredential"},
		"floods":   {harness.PluginReply{Stdout: strings.Repeat(confidential, 100_000), Hang: true}, "printed more than"},
		"no-token": {harness.Credential("", time.Now().Add(time.Hour)), "must have a token"},
	}
	broken := harness.StartPlugin(t, func(run harness.PluginRun) harness.PluginReply {
		if run.Args[0] == "agent" {
			return harness.PluginReply{Hang: true}
		}
		return faults[run.Args[0]].reply
	})
	stuck := harness.StartPlugin(t, func(harness.PluginRun) harness.PluginReply { return harness.PluginReply{Hang: true} })
	missing := broken.Provider("missing")
	missing.Exec.Command += "-missing"
	ring := ringOfOne(t, "")
	namespace := secretsNamespace(t, ring)
	sharder := startDiscreetSharder(t, "--workload-secrets="+namespace, allowLoopback, harness.ProviderFlag(t,
		broken.Provider("broken").WithPolicies("Append", ""), stuck.Provider("stuck").WithPolicies("Append", ""), missing, startCloud(t, eu).Provider("cloud")))
	waitForCause := func(cluster, cause string) {
		harness.Eventually(t, "the cause shows for "+cluster, func() error { return harness.Contains(clustersOf(t, sharder)[cluster].Error, cause) })
	}

	execSecret(t, namespace, "missing", us, "missing")
	for name := range faults {
		execSecret(t, namespace, name, us, "broken", name)
	}
	waitForCause("missing", missing.Exec.Command)
	for name, fault := range faults {
		waitForCause(name, fault.cause)
	}
	if cause := clustersOf(t, sharder)["babbles"].Error; strings.Contains(cause, confidential) {
		t.Errorf("a plugin's output is shown: %s", cause)
	}
	ended := broken.Runs()
	harness.Eventually(t, "these runs have left nothing", func() error { return gone(sharder, ended) })

	t.Log("Plugins that hang take every place, and make way for one that works.")
	for i := range hanging {
		execSecret(t, namespace, fmt.Sprint("hangs-", i), us, "stuck", fmt.Sprint("hangs-", i))
	}
	harness.Eventually(t, "all places are taken", func() error { return harness.Equal(len(stuck.Runs()) >= places, true) })
	execSecret(t, namespace, "works", eu, "cloud")
	expectService(t, ring, eu)
	waitForOutput(t, sharder, "clusters", "was killed, as others had to wait")
	harness.Must(t, harness.Probe("http://"+sharder.HealthAddress+"/readyz"))
	if most := stuck.MostAtOnce(); most >= hanging {
		t.Errorf("all %d plugins ran at once", most)
	}

	t.Log("A plugin ends with its cluster, and with the sharder.")
	harness.Must(t, control.Client.DeleteAllOf(ctx, &corev1.Secret{}, client.InNamespace(namespace)))
	waitForClusters(ring, 0, 0)
	harness.Eventually(t, "no process is left", func() error { return gone(sharder, append(stuck.Runs(), broken.Runs()...)) })
	execSecret(t, namespace, "last", us, "stuck", "last")
	harness.Eventually(t, "a plugin hangs", func() error { return harness.Equal(gone(sharder, stuck.Runs()) != nil, true) })
	sharder.Stop()
	harness.Eventually(t, "no process is left", func() error { return gone(sharder, stuck.Runs()) })
}
