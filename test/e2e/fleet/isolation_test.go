package fleet

import (
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sharder/test/e2e/harness"
)

// brokenCluster answers discovery as a real server, and all else with handle.
func brokenCluster(t *testing.T, name string, handle http.HandlerFunc) *clientcmdapi.Config {
	gateway := us.StartGateway(t)
	gateway.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.URL.Path == "/api/v1" {
			server.ServeHTTP(w, r)
			return
		}
		handle(w, r)
	})
	return gateway.Kubeconfig(name)
}

// hang returns once the client has given up.
func hang(r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body) // Until then, the server would not notice.
	<-r.Context().Done()
}

// flood makes up objects with no shard as fast as they are read, and never
// answers their patches.
func flood(namespace string, sent *atomic.Int64) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if harness.IsList(r, "configmaps") {
			_, _ = io.WriteString(w, `{"metadata": {"resourceVersion": "1"}}`)
			return
		}
		for harness.IsWatch(r, "configmaps") && sent.Load() < 200_000 {
			if _, err := fmt.Fprintf(w, `{"type":"ADDED","object":{"metadata":{"namespace":%q,"name":"o%[2]d","uid":"%[2]d","resourceVersion":"%[2]d"}}}`+"\n",
				namespace, sent.Add(1)); err != nil {
				return
			}
		}
		hang(r)
	}
}

// A cluster that hangs in DNS is left to the resolver's own test: a process
// cannot be given another name server.
func TestBrokenClustersHoldUpNothing(t *testing.T) {
	ring := ringOfOne(t, "")
	silent := harness.StartProxy(t, us.Address)
	silent.Freeze()
	var flooded, throttled, hanging atomic.Int64
	clusters := workloadKubeconfig(t,
		us.KubeconfigVia("refuses", harness.FreeAddress(t)),
		us.KubeconfigVia("hangs-in-tls", silent.Address),
		brokenCluster(t, "hangs-in-mid-reply", func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.WriteString(w, `{"metadata": {"resour`)
			_ = http.NewResponseController(w).Flush()
			hanging.Add(1)
			defer hanging.Add(-1)
			hang(r)
		}),
		brokenCluster(t, "throttles", func(w http.ResponseWriter, _ *http.Request) {
			throttled.Add(1)
			w.Header().Set("Retry-After", "120")
			harness.Reject(w, http.StatusTooManyRequests, "slow down")
		}),
		brokenCluster(t, "forbids", func(w http.ResponseWriter, _ *http.Request) { harness.Reject(w, http.StatusForbidden, "forbidden") }),
		brokenCluster(t, "floods", flood(ring.Namespace, &flooded)),
		admin("works", eu))

	sharder := control.StartSharder(t, clusters)
	expectService(t, ring, eu)
	harness.Eventually(t, "every fault is at work", func() error {
		return harness.Equal([]bool{silent.Connections() > 0, hanging.Load() > 0, throttled.Load() > 0, flooded.Load() > 20_000}, []bool{true, true, true, true})
	})
	eu.CreateConfigMaps(t, ring.Namespace, "object", 100)
	expectService(t, ring, eu)

	harness.Must(t, harness.Probe("http://"+sharder.HealthAddress+"/readyz"))
	if n := throttled.Load(); n > 10 {
		t.Errorf("%d requests ignored Retry-After", n)
	}
	sharder.Stop()
}

func TestAClusterKeepsAShardDownOnlyWhileAMoveThereIsInDoubt(t *testing.T) {
	gateway := us.StartGateway(t)
	control.StartSharder(t, workloadKubeconfig(t, admin("eu", eu), gateway.Kubeconfig("us"), us.KubeconfigVia("down", harness.FreeAddress(t))))
	direct := workloadKubeconfig(t, admin("eu", eu), admin("us", us))
	ring := newRing(t, "")
	ring.StartShard("a", direct)
	b := ring.StartShard("b", direct)
	ring.WaitForShards(2)
	eu.CreateConfigMaps(t, ring.Namespace, "object", 20)
	us.CreateConfigMaps(t, ring.Namespace, "object", 20)
	waitUntilSettled(t, ring, "us", us, "a", "b")

	// The sharder sees objects in "us" that need the fence, and cannot move them.
	var hung atomic.Int32
	repaired := make(chan struct{})
	gateway.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method != http.MethodPatch {
			server.ServeHTTP(w, r)
			return
		}
		hung.Add(1)
		select {
		case <-r.Context().Done():
		case <-repaired:
			server.ServeHTTP(w, r)
		}
	})
	b.Stop()
	waitUntilSettled(t, ring, "eu", eu, "a")
	harness.Eventually(t, "a move hangs", func() error { return harness.Equal(hung.Load() > 0, true) })

	// Whatever sits on those moves could still deliver them.
	ring.StartShard("b", direct)
	ring.WaitForEvent("MoveInDoubt", `shard "b" is kept fenced`, `cluster "us"`)
	ring.WaitForState("b", "dead")

	// The cluster that is down has had no move, and does not count.
	close(repaired)
	ring.WaitForState("b", "ready")
	waitUntilSettled(t, ring, "eu", eu, "a", "b")
	us.CreateConfigMaps(t, ring.Namespace, "later", 5)
	waitUntilSettled(t, ring, "us", us, "a", "b")
	ring.CheckNoOverlap()
}

func TestNothingIsEvictedWhileTheControlClusterIsUnreachable(t *testing.T) {
	network := harness.StartProxy(t, control.Address)
	sharder := control.StartSharder(t, workloadKubeconfig(t, admin("eu", eu)),
		"--kubeconfig="+harness.WriteKubeconfig(t, control.KubeconfigVia("control", network.Address)))
	ring := newRing(t, "")
	a := ring.ManualShard("a")
	b := ring.ManualShard("b")
	ring.WaitForShards(2)
	eu.CreateConfigMaps(t, ring.Namespace, "object", 20)
	waitUntilSettled(t, ring, "eu", eu, "a", "b")
	history := ring.HistoryIn(eu, "ConfigMap")

	// To the sharder, both shards now look as dead as one of them is.
	network.Refuse()
	b.Crash()
	harness.Consistently(t, 2*harness.LeaseDuration+3*time.Second, "no object is written", func() error {
		return harness.Equal(len(history.Writes()), 0)
	})

	network.Restore()
	waitUntilAllOn(t, ring, eu, "a")
	var lease coordinationv1.Lease
	harness.Must(t, control.Client.Get(ctx, client.ObjectKeyFromObject(a.Lease()), &lease))
	harness.Must(t, harness.Equal(ptr.Deref(lease.Spec.HolderIdentity, ""), "a"))
	sharder.Stop()
}
