// sharderctl finds the sharder by itself, or finds that there is none.

package ctl

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sharder/test/e2e/harness"
)

// Each of these installs a sharder in its own way, so they take turns on one control plane.
func TestFromAKubeconfigAlone(t *testing.T) {
	t.Parallel()
	cp := harness.StartControlPlane(t, harness.Options{})
	for _, story := range []struct {
		name string
		tell func(*testing.T, *harness.ControlPlane)
	}{
		{"default address", theDefaultAddressComesFirst},
		{"flux", aFluxRingIsReadToo},
		{"settings", settingsComeFromTheDeployment},
		{"no leader", thereAreAnswersWhileTheSharderIsDown},
	} {
		t.Run(story.name, func(t *testing.T) { story.tell(t, cp) })
	}
}

func theDefaultAddressComesFirst(t *testing.T, cp *harness.ControlPlane) {
	const address = "127.0.0.1:8082"
	harness.Eventually(t, "nothing else listens on "+address, func() error {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return err
		}
		return listener.Close()
	})
	run := func(code int, environment string, args ...string) string {
		t.Helper()
		command := exec.Command(harness.Binary(t, "sharderctl"), args...)
		command.Env = append(strings.Fields(environment), "HOME="+t.TempDir(), "LD_LIBRARY_PATH="+os.Getenv("LD_LIBRARY_PATH"))
		result := harness.RunCommand(t, command)
		t.Logf("$ %s sharderctl %v\n%s%s", environment, args, result.Stderr, result.Stdout)
		expect(t, result.Code, code)
		return result.Stdout + result.Stderr
	}
	kubeconfig := "KUBECONFIG=" + cp.Kubeconfig
	noServer := "KUBECONFIG=" + harness.WriteKubeconfig(t, cp.KubeconfigVia("nobody", harness.FreeAddress(t)))

	harness.Must(t, harness.Contains(run(exitOK, kubeconfig, "status"), "no rings", "no sharder leads"))
	harness.Must(t, harness.Contains(run(exitUnreachable, "", "status"), address, "connection refused", "no such kubeconfig"))
	run(exitUnreachable, noServer, "status")
	run(exitUnreachable, kubeconfig, "status", "--address", address)
	run(exitUnreachable, kubeconfig+" SHARDERCTL_ADDRESS="+address, "status")
	run(exitUsage, kubeconfig, "status", "--context=other")

	cp.StartSharder(t, "--admin-bind-address="+address)
	for _, environment := range []string{"", kubeconfig, noServer} {
		expect(t, run(exitOK, environment, "status"), "There are no rings.\n")
	}
	harness.Must(t, harness.Contains(run(exitOK, kubeconfig, "status", fromKubeconfig), "Read from the cluster"))
}

// install applies the chart's Deployment and ConfigMap, from which no Pod comes.
func install(t *testing.T, cp *harness.ControlPlane, namespace string, values ...string) {
	t.Helper()
	cp.CreateNamespace(t, namespace, nil)
	helm := append(words("template", harness.RepoPath("deploy", "chart"), "--namespace", namespace, "--set=crd.install=false"), values...)
	cp.Apply(t, harness.Output(t, exec.Command(harness.Tool(t, "helm-3"), helm...)))
	t.Cleanup(func() { cp.Kubectl(t, "delete", "deployment", "sharder", "-n", namespace) })
}

func settingsComeFromTheDeployment(t *testing.T, cp *harness.ControlPlane) {
	sharderctl := ctl{t, cp.StartSharder(t)}
	ring := cp.NewRing(t, "namespaceSelector: null")
	join(t, cp, ring, "a")
	ring.CreateObjects("site", 1)
	sharderctl.settle(ring)
	explain := words("explain", "cm/site-0", "-n", ring.Namespace, fromKubeconfig)
	sharderctl.says(exitOK, explain, "Should be on: a")

	sharderctl.says(exitOK, words("explain", "cm", "site-0", "-n", ring.Namespace, fromKubeconfig), "Should be on: a")
	cp.Kubectl(t, "create", "configmap", "system", "-n", "kube-system")
	sharderctl.says(exitOK, words("explain", "cm/system", "-n", "kube-system", fromKubeconfig), "That is the default", "set spec.namespaceSelector")

	config := "{kind: SharderConfig, webhook: {config: {namespaceSelector: {matchLabels: {sharded: by-file}}}}}"
	sharderctl.says(exitOK, append(explain, "--sharder-config", harness.WriteFile(t, "config.yaml", []byte(config))), "NotSelected", "by-file")

	install(t, cp, "platform", "--set=config.webhook.config.namespaceSelector.matchLabels.sharded=by-chart", "--set=config.leaderElection.resourceName=chief",
		"--set=serviceAccount.name=robot")
	result := sharderctl.run(exitOK, explain...)
	harness.Must(t, harness.Contains(result.Stdout, "NotSelected", "by-chart"))
	harness.Must(t, harness.Contains(result.Stderr, "no sharder leads, as there is no Lease platform/chief"))
	expect(t, strings.Contains(result.Stderr, "Assuming"), false)
	sharderctl.fails(exitUsage, words("rbac", ring.Name, fromKubeconfig), "if it is yours, add --sharder-namespace=platform")
	sharderctl.says(exitOK, words("rbac", ring.Name, fromKubeconfig, "--sharder-namespace=platform"), `name: "robot"`, `namespace: "platform"`, `["namespaces"]`)

	install(t, cp, "second", "--set=extraArgs={--leader-elect=false}")
	sharderctl.fails(exitUsage, explain, "pick one with --sharder-namespace: platform, second")
	sharderctl.says(exitOK, append(explain, "--sharder-namespace=second"), "Should be on: a")

	// Without an election, whichever Pod is ready leads.
	status := words("status", fromKubeconfig, "--sharder-namespace=second")
	harness.Must(t, harness.Contains(sharderctl.run(exitOK, status...).Stderr, "none of its Pods is ready"))
	cp.Kubectl(t, "run", "only", "-n=second", "--image=sharder",
		"--labels=app.kubernetes.io/name=controller-sharding,app.kubernetes.io/component=sharder", "--", "--leader-elect=false")
	cp.Kubectl(t, "patch", "pod", "only", "-n=second", "--subresource=status", "-p", `{"status": {"conditions": [{"type": "Ready", "status": "True"}]}}`)
	expect(t, decode[struct{ Leader string }](sharderctl, exitOK, status...).Leader, "only")

	cp.Kubectl(t, "delete", "configmap", "sharder-config", "-n", "platform")
	harness.Must(t, harness.Contains(sharderctl.run(exitOK, append(explain, "--sharder-namespace=platform")...).Stderr,
		"Assuming a sharder in platform with the default config", "ConfigMap platform/sharder-config"))
}

func thereAreAnswersWhileTheSharderIsDown(t *testing.T, cp *harness.ControlPlane) {
	sharderctl := ctl{t, cp.StartSharder(t, "--leader-elect=true")}
	gateway := cp.StartGateway(t)
	gateway.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method != http.MethodGet || r.URL.Query().Has("watch") {
			t.Errorf("sharderctl sent %s %s", r.Method, r.URL)
		}
		server.ServeHTTP(w, r)
	})
	kubeconfig := "--kubeconfig=" + harness.WriteKubeconfig(t, gateway.Kubeconfig("reader"))
	alone := func(args ...string) []string { return append(args, fromKubeconfig, kubeconfig) }

	ring := cp.NewRing(t, "")
	// The leader's word counts before the clock of a shard that is far behind.
	cp.Patch(t, join(t, cp, ring, "a").Lease(), `spec: {renewTime: "2020-01-01T00:00:00.000000Z"}`)
	ring.CreateObjects("site", 10)
	sharderctl.says(exitOK, alone("wait", ring.Name), "10 objects on 1 shard")
	leader := decode[struct{ Leader string }](sharderctl, exitOK, "status").Leader
	expect(t, decode[struct{ Leader string }](sharderctl, exitOK, alone("status")...).Leader, leader)
	sharderctl.says(exitOK, alone("problems"), "No problems.")
	sharderctl.fails(exitUnreachable, words("clusters", fromKubeconfig), "cannot reach the leader", "give --address")

	sharderctl.Stop()
	sharderctl.says(exitOK, alone("status"), "a has stopped renewing its Lease")
	cp.Patch(t, ring.Lease("a", 0), fmt.Sprintf("spec: {renewTime: %q}", time.Now().UTC().Format(metav1.RFC3339Micro)))
	harness.Must(t, harness.Contains(sharderctl.run(exitOK, alone("wait", ring.Name)...).Stderr, "no sharder leads", "has been released"))

	ring.CreateObjects("new", 1)
	sharderctl.says(exitOK, alone("status"), "not settled", "1 unassigned")
	expect(t, decode[struct{ Leader string }](sharderctl, exitOK, alone("status")...).Leader, "")
	sharderctl.says(exitOK, alone("explain", "cm/new-0", "-n", ring.Namespace), "Is on: no shard", "assign it to a")
	sharderctl.says(exitNo, alone("problems", ring.Name), "NoLeader", "Unassigned", "new-0")
	sharderctl.says(exitOK, alone("plan", ring.Name, "--add=b"), "of 11 objects would move")
	sharderctl.says(exitOK, alone("rbac", ring.Name), "configmaps")
	sharderctl.run(exitNo, alone("wait", ring.Name, "--timeout=1s")...)
	sharderctl.fails(exitUnreachable, alone("events"), "needs the leader", "no sharder leads")

	// A leader that crashes leaves its name on the Lease.
	election := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: harness.SharderNamespace, Name: "sharder"}}
	cp.Patch(t, election, `spec: {holderIdentity: gone_1, renewTime: "2020-01-01T00:00:00.000000Z"}`)
	ring.Edit("resources: [{group: example.com, resource: websites}]")
	sharderctl.says(exitNo, alone("problems"), "gone_1 last renewed", "ResourceNotServed", "no sharder has reported on the ring since it was last changed")
}
