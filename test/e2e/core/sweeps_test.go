package core

import (
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sharder/test/e2e/harness"
)

// One sweep follows 6 s after a change of shards, for writes that landed late.
const afterLateSweep = 8 * time.Second

// countedRing has a sharder of its own, whose requests are counted.
type countedRing struct {
	*harness.Ring
	t       *testing.T
	cp      *harness.ControlPlane
	gateway *harness.Gateway
	tally   *harness.Tally
	sharder *harness.Sharder
}

func startCountedRing(t *testing.T, cp *harness.ControlPlane, ring *harness.Ring, syncPeriod string) countedRing {
	r := countedRing{Ring: ring, t: t, cp: cp, gateway: cp.StartGateway(t), tally: &harness.Tally{}}
	r.gateway.Intercept(r.tally.Intercept)
	config := "{apiVersion: config.sharding.timebertt.dev/v1alpha1, kind: SharderConfig, controller: {sharder: {syncPeriod: " + syncPeriod + "}}}"
	r.sharder = cp.StartSharder(t, "--kubeconfig="+harness.WriteKubeconfig(t, r.gateway.Kubeconfig("gateway")),
		"--config="+harness.WriteFile(t, "config.yaml", []byte(config)))
	return r
}

func (r countedRing) createFamilies(n int) (owners []*corev1.ConfigMap, children []*corev1.Secret) {
	owners = r.CreateObjects("app", n)
	for _, owner := range owners {
		children = append(children, createChild(r.t, r.cp, owner, r.Namespace, owner.Name))
	}
	return owners, children
}

func (r countedRing) waitUntilReportedSettled() {
	r.t.Helper()
	harness.Output(r.t, r.sharder.CtlCommand(r.t, "wait", r.Name, "--timeout=2m"))
}

// rest waits for the last sweep, and counts from there.
func (r countedRing) rest() {
	r.t.Helper()
	r.waitUntilReportedSettled()
	harness.Eventually(r.t, "the sweeps have ended", func() error { return harness.Equal(r.tally.SinceLastList() > afterLateSweep, true) })
	r.tally.Reset()
}

// waitForAllDrains waits until shard a, the only one so far, is asked to let go
// of all that belongs on b.
func (r countedRing) waitForAllDrains(a *harness.ManualShard) (names []string) {
	r.t.Helper()
	placement := harness.NewTokenRing("a", "b")
	for name := range r.Assignments() {
		if placement.Owner(r.Key(name)) == "b" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	harness.Eventually(r.t, "all of b's objects are drained", func() error { return harness.Equal(a.Draining(), names) })
	return names
}

// The cases take turns, because a sharder serves every ring of its cluster.
func TestSweeps(t *testing.T) {
	t.Parallel()
	cp := harness.StartControlPlane(t, harness.Options{})
	// begin gives shard a 30 owners with a child each.
	begin := func(t *testing.T) (countedRing, *harness.ManualShard) {
		ring := startCountedRing(t, cp, cp.NewRing(t, ""), "1h")
		a := manualShards(ring.Ring, "a")["a"]
		ring.createFamilies(30)
		ring.WaitUntilSettled("a")
		ring.waitUntilReportedSettled()
		return ring, a
	}

	t.Run("pins need none", func(t *testing.T) {
		ring := startCountedRing(t, cp, cp.NewRing(t, ""), "1h")
		shards := manualShards(ring.Ring, "a", "b")
		owner := objectFor(t, cp, ring.Ring, "app", "a", "a", "b")
		child := createChild(t, cp, owner, ring.Namespace, "child")
		ring.WaitUntilOn("a", owner, child)
		ring.rest()

		for i := range 15 {
			pinned := ring.ConfigMap(fmt.Sprint("pinned-", i))
			pinned.Labels = map[string]string{ring.PinLabel(): "b"}
			cp.Create(t, pinned)
			ring.WaitUntilOn("b", pinned)
			ring.WaitUntilOn("b", createChild(t, cp, pinned, ring.Namespace, pinned.Name))
			cp.Delete(t, pinned)
		}
		harness.Consistently(t, aWhile, "each object costs one patch and no list", func() error {
			traffic := ring.tally.Traffic()
			return harness.Equal([]int{traffic.Patches, traffic.Lists}, []int{30, 0})
		})

		setLabel(t, cp, owner, ring.PinLabel(), "b")
		shards["a"].Acknowledge(owner)
		ring.WaitUntilOn("b", owner, child)
		setLabel(t, cp, owner, ring.PinLabel(), nil)
		shards["b"].Acknowledge(owner)
		ring.WaitUntilOn("a", owner, child)
		harness.Consistently(t, aWhile, "each change of a pin costs one list", func() error {
			return harness.Equal(ring.tally.Traffic().Lists, 2)
		})
	})

	t.Run("slow acknowledgements need two", func(t *testing.T) {
		ring, a := begin(t)
		ring.rest()
		ring.ManualShard("b")
		names := ring.waitForAllDrains(a)
		for _, name := range names {
			time.Sleep(max(time.Second, afterLateSweep/time.Duration(len(names))))
			a.Acknowledge(ring.ConfigMap(name))
		}
		ring.WaitUntilSettled("a", "b")
		twoSweeps := func() error { return harness.Equal(ring.tally.Traffic().Sweeps, 2) }
		harness.Eventually(t, "a second sweep confirms the first", twoSweeps)
		harness.Consistently(t, aWhile, "there is no third", twoSweeps)
		// Last, because sharderctl has the sharder count the objects.
		ring.waitUntilReportedSettled()
	})

	t.Run("one reaches its last page while a cordoned shard comes and goes", func(t *testing.T) {
		ring, a := begin(t)
		// The shard comes or goes before each page.
		lease := ring.Lease("restless", time.Hour)
		lease.Annotations = map[string]string{"alpha.sharding.timebertt.dev/cordoned": "true"}
		cp.Create(t, lease)
		var pages atomic.Int32
		ring.gateway.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if harness.IsSweep(r, "configmaps") {
				changed := lease.DeepCopy()
				*changed.Spec.HolderIdentity = []string{"restless", ""}[pages.Add(1)%2]
				changed.ResourceVersion = ""
				_ = cp.Client.Patch(r.Context(), changed, client.Merge) // The sharder may have given the page up.
				time.Sleep(300 * time.Millisecond)
				query := r.URL.Query()
				query.Set("limit", "5")
				r.URL.RawQuery = query.Encode()
			}
			server.ServeHTTP(w, r)
		})
		ring.ManualShard("b")
		ring.waitForAllDrains(a)
	})

	t.Run("a resource that cannot be listed holds up no other", func(t *testing.T) {
		ring, a := begin(t)
		ring.gateway.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if harness.IsSweep(r, "secrets") {
				harness.Reject(w, http.StatusInternalServerError, "the KMS plugin is down")
				return
			}
			server.ServeHTTP(w, r)
		})
		ring.ManualShard("b")
		for _, name := range ring.waitForAllDrains(a) {
			a.Acknowledge(ring.ConfigMap(name))
			ring.WaitUntilOn("b", ring.ConfigMap(name))
		}
		ring.WaitForCondition("Ready", metav1.ConditionFalse, "cannot list secrets", "the KMS plugin is down")

		ring.gateway.Intercept(nil)
		ring.WaitUntilSettled("a", "b")
		ring.WaitForCondition("Ready", metav1.ConditionTrue)
	})

	t.Run("children of owners that are left out cost no read", func(t *testing.T) {
		ring := startCountedRing(t, cp, cp.NewRing(t, "objectSelector: {matchLabels: {sharded: enabled}}"), "1s")
		owners, children := ring.createFamilies(10)
		manualShards(ring.Ring, "a")
		harness.Eventually(t, "each owner has been read", func() error { return harness.Equal(ring.tally.Traffic().Gets >= 10, true) })
		waitForSweeps := func(n int) {
			ring.tally.Reset()
			harness.Eventually(t, "the periodic sweep has run", func() error { return harness.Equal(ring.tally.Traffic().Sweeps >= n, true) })
		}
		waitForSweeps(2)
		waitForSweeps(4)
		harness.Must(t, harness.Equal(ring.tally.Traffic().Gets, 0))

		setLabel(t, cp, owners[0], "sharded", "enabled")
		// With a shard already, this one is on no watch.
		setLabel(t, cp, owners[1], ring.ShardLabel(), "a")
		setLabel(t, cp, owners[1], "sharded", "enabled")
		ring.WaitUntilOn("a", children[0], children[1])
		harness.Must(t, harness.Equal(ring.ShardOf(children[2]), ""))
	})
}
