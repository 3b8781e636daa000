package core

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"sharder/test/e2e/harness"
)

const shardObjects = "shard_objects"

// waitForCounts waits until the metric says what a list of the ring's objects says.
func waitForCounts(t *testing.T, cp *harness.ControlPlane, sharder *harness.Sharder, ring *harness.Ring, shards ...string) {
	t.Helper()
	harness.EventuallyWithin(t, 30*time.Second, "the objects are counted", func() error {
		metrics := sharder.Metrics(t)
		got, want := map[string]float64{}, map[string]float64{}
		for kind, resource := range map[string]string{"ConfigMap": "configmaps", "Secret": "secrets"} {
			for _, shard := range shards {
				got[resource+" on "+shard] = metrics.Sum(shardObjects,
					"controllerring="+ring.Name, "shard="+shard, "group=", "resource="+resource)
				want[resource+" on "+shard] = 0
			}
			for _, object := range cp.ListMetadata(t, "v1", kind, ring.Namespace) {
				want[resource+" on "+object.Labels[ring.ShardLabel()]]++
			}
		}
		if series := metrics.Series(shardObjects, "controllerring="+ring.Name); len(series) != 2*len(shards) {
			return fmt.Errorf("there are %d series", len(series))
		}
		return harness.Equal(got, want)
	})
}

func TestEachShardsObjectsAreCounted(t *testing.T) {
	cp, ring := sharedRing(t, "")
	_, sharder := harness.Shared(t)
	shards := manualShards(ring, abc...)
	waitForCounts(t, cp, sharder, ring, abc...)

	createFamilies(t, cp, ring, 20)
	waitForCounts(t, cp, sharder, ring, abc...)

	shards["c"].Release()
	waitForCounts(t, cp, sharder, ring, "a", "b")

	cp.Kubectl(t, "delete", "configmaps", "--all", "--wait=false", "-n", ring.Namespace)
	waitForCounts(t, cp, sharder, ring, "a", "b")
}

func testCountsCostNoListAtRest(t *testing.T, cp *harness.ControlPlane) {
	gateway := cp.StartGateway(t)
	var tally harness.Tally
	var countingWatches atomic.Int32
	gateway.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if selector := r.URL.Query().Get("labelSelector"); harness.IsWatch(r, "configmaps") &&
			strings.HasPrefix(selector, "shard.") && !strings.Contains(selector, " notin ") {
			countingWatches.Add(1)
		}
		tally.Intercept(w, r, server)
	})
	kubeconfig := "--kubeconfig=" + harness.WriteKubeconfig(t, gateway.Kubeconfig("c"))
	ring := cp.NewRing(t, "")
	ring.ManualShard("a")
	objects := ring.CreateObjects("app", 5)

	sharder := cp.StartSharder(t, kubeconfig)
	harness.Eventually(t, "the sweeps after the start are over", func() error {
		return harness.Equal(tally.Traffic().Sweeps >= 2 && tally.SinceLastList() > aWhile, true)
	})
	tally.Reset()
	cp.Delete(t, objects[0])
	labelled := ring.ConfigMap("labelled")
	labelled.Labels = map[string]string{ring.ShardLabel(): "a"}
	cp.Create(t, labelled)
	cp.Delete(t, objects[1])
	waitForCounts(t, cp, sharder, ring, "a")
	harness.Must(t, harness.Equal(tally.Traffic().Lists, 0))
	harness.Must(t, harness.Equal(countingWatches.Load() > 0, true))
	sharder.Stop()

	tally.Reset()
	countingWatches.Store(0)
	sharder = cp.StartSharder(t, kubeconfig, "--metrics-count-objects=false")
	harness.Eventually(t, "it has swept", func() error { return harness.Equal(tally.Traffic().Sweeps > 0, true) })
	harness.Consistently(t, aWhile, "nothing is counted", func() error {
		return harness.Equal(len(sharder.Metrics(t).Series(shardObjects))+int(countingWatches.Load()), 0)
	})
}
