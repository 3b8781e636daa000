package run

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sharder/test/e2e/harness"
)

func holderOf(t *testing.T, cp *harness.ControlPlane, ring *harness.Ring, shard string) string {
	t.Helper()
	lease := ring.Lease(shard, 0)
	if err := cp.Client.Get(context.Background(), client.ObjectKeyFromObject(lease), lease); err != nil {
		harness.Must(t, client.IgnoreNotFound(err))
		return "no Lease"
	}
	return *lease.Spec.HolderIdentity
}

func TestAMistakeGetsOneLineAndLeavesNoLease(t *testing.T) {
	cp, ring := sharedRing(t, "")
	accountWith := func(name string, rules ...string) string {
		cp.Apply(t, fmt.Sprintf(`
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: mistake-%[1]s}, rules: [%[3]s]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: mistake-%[1]s}
roleRef: {kind: ClusterRole, name: mistake-%[1]s}
subjects: [{kind: ServiceAccount, namespace: %[2]s, name: %[1]s}]`[1:], name, ring.Namespace, strings.Join(rules, ", ")))
		return "--kubeconfig=" + cp.ServiceAccountKubeconfig(t, ring.Namespace, name)
	}
	const rings = `{apiGroups: [sharding.timebertt.dev], resources: [controllerrings], verbs: [list, watch]}`
	const objects = `{apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, %s]}`
	precious := harness.WriteFile(t, "config", []byte("precious"))

	for _, mistake := range []struct{ flag, program, want string }{
		{"--ring=missing", "true", `ring "missing" does not exist; create the ControllerRing`},
		{shortLease, "no-such-program", `cannot run "no-such-program": it is not in $PATH`},
		{shortLease, precious, "it is not executable"},
		{"--controller-kubeconfig=" + precious, "true", "exists and would be overwritten"},
		{accountWith("blind"), "true", "grant list and watch on controllerrings"},
		{accountWith("reader", rings, fmt.Sprintf(objects, "update")), "true", "patch on configmaps in namespace"},
		{accountWith("leaseless", rings, fmt.Sprintf(objects, "patch")), "true", "grant get, create and update on Leases"},
		{"--lease-namespace=missing", "true", "correct --lease-namespace"},
	} {
		harness.Eventually(t, "the wrapper names the mistake", func() error { // Roles take a moment.
			result := harness.RunCommand(t, ring.WrapperCommand("a", words(mistake.flag), mistake.program))
			check(t, mistake.want+": exit code", result.Code, 1)
			check(t, mistake.want+": lines of "+result.Stderr, strings.Count(result.Stderr, "\n"), 1)
			return harness.Contains(result.Stderr, mistake.want)
		})
	}
	check(t, "holder", holderOf(t, cp, ring, "a"), "no Lease")
	check(t, "the file", string(must(os.ReadFile(precious))), "precious")
}

func TestStreamsVariablesAndTheExitCodePassThrough(t *testing.T) {
	cp, ring := sharedRing(t, "")
	cmd := ring.WrapperCommand("a", nil, "sh", "-c", `cat; echo "$1 [$SSL_CERT_FILE] [$KUBERNETES_SERVICE_HOST]"; echo complaint >&2; exit 42`, "sh", "--ring")
	cmd.Stdin = strings.NewReader("\x00\xff input\n")
	cmd.Env = append(cmd.Env, "SSL_CERT_FILE=/own.pem", "KUBERNETES_SERVICE_HOST=127.0.0.1")
	result := harness.RunCommand(t, cmd)
	check(t, "exit code", result.Code, 42)
	check(t, "output", result.Stdout, "\x00\xff input\n--ring [/own.pem] []\n")
	harness.Must(t, harness.Contains(result.Stderr, "complaint\n", "No shard sees objects"))
	check(t, "holder", holderOf(t, cp, ring, "a"), "")
}

func TestSignalsAreForwardedAndTheLeaseOutlastsTheController(t *testing.T) {
	cp, ring := sharedRing(t, "")
	gate := filepath.Join(t.TempDir(), "gate")
	shard := ring.StartWrapped("a", nil, "sh", "-c",
		`trap 'echo got-hup' HUP; trap 'echo got-term' TERM; echo trapping; until [ -e "$0" ]; do sleep 0.1; done`, gate)
	shard.WaitForLog("trapping")
	shard.Signal(syscall.SIGHUP)
	shard.WaitForLog("got-hup")
	shard.Signal(syscall.SIGTERM)
	shard.WaitForLog("got-term")
	harness.Consistently(t, time.Second, "the Lease is held while the controller finishes", func() error {
		return harness.Equal(holderOf(t, cp, ring, "a"), "a")
	})
	harness.Must(t, os.WriteFile(gate, nil, 0o600))
	check(t, "exit code", shard.Wait(), 0)
	check(t, "holder", holderOf(t, cp, ring, "a"), "")
}

func TestNoProcessOutlivesItsShard(t *testing.T) {
	_, ring := sharedRing(t, "")
	for name, end := range map[string]func(*harness.Wrapped){
		"killed":  (*harness.Wrapped).Kill,
		"frozen":  (*harness.Wrapped).Freeze,
		"stopped": (*harness.Wrapped).Stop,
		"crashed": func(w *harness.Wrapped) {
			harness.Must(t, syscall.Kill(w.ControllerPid(), syscall.SIGKILL))
			check(t, "exit code", w.Wait(), 137)
		},
	} {
		// One grandchild stays in the process group, and one leaves it as under dumb-init.
		shard := ring.StartWrapped(name, words(shortLease), "sh", "-c",
			`sleep 1000 & first=$!; setsid sh -c 'echo pids $0 $1 $$ end; exec sleep 1000' $$ $first & wait`)
		shard.WaitForLog(" end")
		_, pids, _ := strings.Cut(shard.Log(), "pids ")
		end(shard)
		for _, pid := range strings.Fields(pids)[:3] {
			harness.Eventually(t, "all of the "+name+" shard is gone", func() error { return isGone(must(strconv.Atoi(pid))) })
		}
	}
}

func TestAControllerThatBypassesTheRelayIsStopped(t *testing.T) {
	cp, ring := sharedRing(t, "")
	result := harness.RunCommand(t, ring.WrapperCommand("a", words("--start-timeout=1s"), "sleep", "1000"))
	check(t, "exit code", result.Code, 1)
	harness.Must(t, harness.Contains(result.Stderr, "has not used the relay", "$KUBECONFIG", "--controller-kubeconfig"))
	check(t, "holder", holderOf(t, cp, ring, "a"), "")
}

func TestItWaitsForTheAPIServerAndTheLeaseWithItsHealthRight(t *testing.T) {
	cp, ring := sharedRing(t, "")
	var sick atomic.Bool
	controllerHealth := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if sick.Load() {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	defer controllerHealth.Close()
	probe := fmt.Sprintf(`{"httpGet": {"path": "/livez", "port": %s}}`, strings.TrimPrefix(controllerHealth.URL, "http://127.0.0.1:"))
	sick.Store(true)

	lease := ring.Lease("a", time.Hour)
	*lease.Spec.HolderIdentity = "another"
	cp.Create(t, lease)
	proxy := harness.StartProxy(t, cp.Address)
	proxy.Refuse()
	shard := startIdle(t, ring, "a", "--kubeconfig="+harness.WriteKubeconfig(t, cp.KubeconfigVia("proxy", proxy.Address)),
		"--liveness-probe="+probe, "--readiness-probe="+probe, "--start-timeout=10s")
	health := func() []int {
		return []int{statusOf(t, shard.Wrapped, "/healthz"), statusOf(t, shard.Wrapped, "/readyz")}
	}

	shard.WaitForLog("Waiting for the API server")
	check(t, "health with no API server", health(), []int{200, 503})
	proxy.Restore()
	shard.WaitForLog("Waiting for the Lease")
	check(t, "health with no Lease", health(), []int{200, 503})

	cp.Delete(t, lease)
	must(kubernetes.NewForConfigOrDie(shard.nextRun()).ServerVersion())
	harness.Eventually(t, "the controller's own probe counts", func() error { return harness.Equal(health(), []int{503, 503}) })
	sick.Store(false)
	check(t, "health of a running controller", health(), []int{200, 200})
}

func TestAChangeOfTheRingsResourcesRestartsTheController(t *testing.T) {
	cp, ring := sharedRing(t, `resources: [{group: "", resource: serviceaccounts}]`)
	cp.CreateConfigMaps(t, ring.Namespace, "web", 20)
	ring.ManualShard("b")
	shard := startIdle(t, ring, "a")
	visible := func() int {
		api := kubernetes.NewForConfigOrDie(shard.nextRun())
		return len(must(api.CoreV1().ConfigMaps(ring.Namespace).List(context.Background(), everything)).Items)
	}
	check(t, "objects outside the ring", visible(), 20)
	ring.Edit(`resources: [{group: "", resource: configmaps}]`)
	if seen := visible(); seen == 20 {
		t.Errorf("the controller still sees all %d objects", seen)
	}
	check(t, "restarts", restarts(shard.Wrapped, "ring_changed"), 1)
}
