package faults

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sharder/test/e2e/harness"
)

func TestStallsAndFights(t *testing.T) {
	t.Parallel()
	cp := harness.StartControlPlane(t, harness.Options{})
	cp.InstallRingCRD(t)
	takeTurns(t, cp,
		story{"a controller copies its label", labelIsCopied},
		story{"a fence cannot be taken", fenceCannotBeTaken},
		story{"the Leases cannot be read", leasesCannotBeRead})
}

// A restore brings back more objects than a queue holds, with the label of a
// shard whose Lease cannot be written.
func fenceCannotBeTaken(t *testing.T, cp *harness.ControlPlane) {
	gateway := cp.StartGateway(t)
	var broken atomic.Bool
	broken.Store(true)
	gateway.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if broken.Load() && r.Method != http.MethodGet && strings.HasSuffix(r.URL.Path, "/leases/old") {
			harness.Reject(w, http.StatusInternalServerError, "the Lease cannot be written")
			return
		}
		server.ServeHTTP(w, r)
	})
	sharder := startSharderWith(t, cp, gateway.Kubeconfig("control"))
	ring := ringOfOne(t, cp, "")
	ring.ManualShard("old").Release()
	leaving := ring.ManualShard("leaving")
	ring.WaitForShards(2)

	restore := func(name, shard string) *corev1.ConfigMap {
		object := ring.ConfigMap(name)
		object.Labels = map[string]string{ring.ShardLabel(): shard}
		return object
	}
	failures := make(chan error)
	const writers, each = 8, 330
	for writer := range writers {
		go func() {
			var err error
			for i := 0; i < each && err == nil; i++ {
				err = cp.Client.Create(ctx, restore(fmt.Sprintf("restored-%d-%d", writer, i), "old"))
			}
			failures <- err
		}()
	}
	for range writers {
		harness.Must(t, <-failures)
	}

	// It comes last in every list.
	last := restore("z", "leaving")
	last.Labels[ring.PinLabel()] = "leaving"
	cp.Create(t, last)
	leaving.Release()
	ring.WaitUntilOn("a", last)
	expectService(t, cp, ring)

	const cause = `shard "old" is not fenced`
	ring.WaitForCondition("ObjectsAssigned", metav1.ConditionFalse, cause)
	ring.WaitForEvent("CannotFence", cause)
	harness.Eventually(t, "a metric has the cause", counted(t, sharder, "objects_stalled", "reason=CannotFence"))
	harness.Must(t, harness.Contains(sharder.Ctl(t, "problems").Stdout, "CannotFence", cause))

	broken.Store(false)
	ring.WaitForCondition("ObjectsAssigned", metav1.ConditionTrue)
	ring.WaitUntilSettled("a")
}

func leasesCannotBeRead(t *testing.T, cp *harness.ControlPlane) {
	gateway := cp.StartGateway(t)
	address, prefix, _ := strings.Cut(strings.TrimPrefix(gateway.URL, "https://"), "/")
	proxy := harness.StartProxy(t, address)
	var broken atomic.Bool
	gateway.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if broken.Load() && (harness.IsList(r, "leases") || harness.IsWatch(r, "leases")) {
			harness.Reject(w, http.StatusInternalServerError, "the Leases cannot be read")
			return
		}
		server.ServeHTTP(w, r)
	})
	sharder := startSharderWith(t, cp, cp.KubeconfigVia("control", proxy.Address+"/"+prefix))
	ring := ringOfOne(t, cp, "")
	ring.WaitForShards(1)
	broken.Store(true)
	proxy.Cut()

	const cause = "cannot list and watch the shards' Leases, so no shard is evicted"
	ring.WaitForCondition("ObjectsAssigned", metav1.ConditionFalse, cause)
	ring.WaitForEvent("StaleWatch", "the shards' Leases")
	harness.Eventually(t, "a metric has the cause", counted(t, sharder, "problems", "reason=StaleWatch"))
	harness.Must(t, harness.Contains(sharder.Ctl(t, "problems").Stdout, "StaleWatch", cause))

	broken.Store(false)
	ring.WaitForCondition("ObjectsAssigned", metav1.ConditionTrue)
}

// The owner's shard copies its own label onto a child that is itself of a main
// resource, and belongs elsewhere.
func labelIsCopied(t *testing.T, cp *harness.ControlPlane) {
	cp.StartSharder(t, "--config="+harness.WriteFile(t, "config.yaml", []byte(`
apiVersion: config.sharding.timebertt.dev/v1alpha1
kind: SharderConfig
controller: {sharder: {syncPeriod: 1s}}`)))
	ring := cp.NewRing(t, "")
	a := ring.ManualShard("a")
	name := "child"
	for harness.NewTokenRing("a", "b").Owner(ring.Key(name)) != "b" {
		name += "x"
	}
	child := ring.ConfigMap(name)
	// The API server tracks no field managers for an object that was created empty.
	child.Data = map[string]string{"key": "value"}
	cp.Create(t, child)
	ring.WaitUntilOn("a", child)
	ring.ManualShard("b")

	copyLabel := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata": {"labels": {%q: "a"}}}`, ring.ShardLabel()))
	for range 6 {
		a.Acknowledge(child)
		ring.WaitUntilOn("b", child)
		harness.Must(t, cp.Client.Patch(ctx, child, copyLabel, client.FieldOwner("parent-controller")))
	}

	// After five repairs the next is 40 s away, and the object waits on a shard.
	harness.Consistently(t, 5*time.Second, "the sharder has backed off", func() error {
		return harness.Equal(cp.Metadata(t, child).Labels, map[string]string{ring.ShardLabel(): "a"})
	})
	ring.WaitForEvent("LabelOverwritten", name, "parent-controller")
}
