package main

import (
	"fmt"
	"net/url"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sharder/test/e2e/harness"
)

// The scenarios here show whether the cost of a change follows the change, or
// the size of the ring.

// The cases of the scenario "change".
const (
	pinnedCreates  = "pinned creates"
	pacedRebalance = "paced rebalance"
	cutConnections = "cut connections"
)

const (
	pinLabel    = "pin.alpha.sharding.timebertt.dev/" + ringName
	pinnedCount = 15
	drainBudget = 12
	renewalRate = 100
)

func besideOwners(name string, owners int) string { return fmt.Sprintf("%s, %d owners", name, owners) }
func renewalsCase(shards, owners int) string {
	return besideOwners(fmt.Sprintf("%d shards", shards), owners)
}

// countedSharder is one whose requests pass a gateway that counts them.
type countedSharder struct {
	*trial
	tally *harness.Tally
	proxy *harness.Proxy
}

// launchCounted returns when the sharder's start is over. Its periodic lists
// are out of reach, so that all which is counted is the cost of a change.
func (t *trial) launchCounted(shards int) countedSharder {
	gateway := t.StartGateway(t)
	address, err := url.Parse(gateway.URL)
	harness.Must(t, err)
	s := countedSharder{t, &harness.Tally{}, harness.StartProxy(t, address.Host)}
	gateway.Intercept(s.tally.Intercept)
	kubeconfig := harness.WriteKubeconfig(t, t.KubeconfigVia(sharderAccount, s.proxy.Address+address.Path))
	config := harness.WriteFile(t, "config.json", marshal(t, map[string]any{
		"apiVersion": "config.sharding.timebertt.dev/v1alpha1",
		"kind":       "SharderConfig",
		"controller": map[string]any{"sharder": map[string]any{"syncPeriod": "24h"}},
	}))
	t.sharder = t.launchSharder("--kubeconfig="+kubeconfig, "--config="+config)
	t.PrepareRing(t, ringName).WaitForShards(shards)
	s.waitForRest()
	return s
}

// waitForRest waits until the sharder has asked for nothing for as long as it
// might put off a sweep.
func (s countedSharder) waitForRest() {
	requests := func() int {
		traffic := s.tally.Traffic()
		return traffic.Lists + traffic.Gets + traffic.Patches + traffic.LeaseWrites
	}
	for before, deadline := -1, time.Now().Add(patience); before != requests(); {
		if s.checkRunning(); time.Now().After(deadline) {
			s.Fatalf("the sharder does not come to rest: %+v", s.tally.Traffic())
		}
		before = requests()
		time.Sleep(s.plan.startUp)
		// One page of a large ring can take longer than that.
		if s.plan.startUp > 0 {
			s.waitUntilQuiet()
		}
	}
}

// measure gives the costs of a change, and of all that follows from it.
func (s countedSharder) measure(change func()) values {
	s.tally.Reset()
	sharder, controlPlane := cpuTime(s, s.sharder), cpuTime(s, s.APIServer, s.Etcd)
	change()
	s.waitForRest()
	traffic := s.tally.Traffic()
	return values{
		listCount:            float64(traffic.Lists + traffic.LeaseLists),
		sweepCount:           float64(traffic.Sweeps),
		watchCount:           float64(traffic.Watches),
		getCount:             float64(traffic.Gets),
		patchCount:           float64(traffic.Patches),
		totalKiB:             float64(traffic.Bytes) / 1024,
		totalSharderCPU:      milliseconds(cpuTime(s, s.sharder) - sharder),
		totalControlPlaneCPU: milliseconds(cpuTime(s, s.APIServer, s.Etcd) - controlPlane),
		peakMemory:           peakMemoryMiB(s, s.sharder.Pid()),
	}
}

// change makes small and slow changes beside settled owners with a child each.
func (t *trial) change(owners int) {
	names := objectNames("owner", owners)
	t.seedChildren(t, withSuffix(names, childSuffix), t.placement(objectNames("shard", shardCount)))
	t.startShards(names...)
	t.PrepareRing(t, ringName).Edit(fmt.Sprint("maxConcurrentDrains: ", drainBudget))
	sharder := t.launchCounted(shardCount)

	pinned := objectNames("pinned", pinnedCount)
	t.record("change", besideOwners(pinnedCreates, owners), values{changeCount: pinnedCount}, sharder.measure(func() {
		for _, name := range pinned {
			t.createPinned(name, "shard-0")
		}
	}))
	for _, name := range pinned {
		t.Delete(t, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}})
	}
	sharder.waitForRest()

	t.record("change", besideOwners(cutConnections, owners), values{changeCount: float64(t.plan.cuts)}, sharder.measure(func() {
		for range t.plan.cuts {
			sharder.proxy.Cut()
			time.Sleep(t.plan.cutPeriod)
		}
	}))

	var moved []string
	t.addPods(t, "joined")
	t.shards.acknowledgeAfter.Store(int64(t.plan.acknowledgeAfter))
	cost := sharder.measure(func() {
		t.shards.start("joined")
		for _, name := range names {
			if t.shards.owner(name) == "joined" {
				moved = append(moved, name)
				t.shards.await([]string{name, name + childSuffix}, nil)
			}
		}
	})
	t.record("change", besideOwners(pacedRebalance, owners), values{changeCount: float64(len(moved))}, cost)
}

// createPinned returns when the shard has seen the object.
func (t *trial) createPinned(name, shard string) {
	object := newConfigMap(name)
	object.Namespace, object.Labels[pinLabel] = namespace, shard
	t.Create(t, object)
	harness.Eventually(t, name+" is on its pin", func() error { return harness.Equal(t.shards.sighting(name).holder, shard) })
}

// leases starts a sharder on new Leases, each of which it has to label, and then
// renews them in turn. Nothing plays these shards, so their Leases last long.
func (t *trial) leases(shards, owners int) {
	names, ring := objectNames("shard", shards), t.PrepareRing(t, ringName)
	t.shards.ownerOf = t.placement(names)
	objects := objectNames("owner", owners)
	t.seedChildren(t, withSuffix(objects, childSuffix), t.shards.ownerOf)
	t.seed(t, objects, t.shards.ownerOf)
	var creators sync.WaitGroup
	for some := range slices.Chunk(names, max(1, shards/8)) {
		creators.Go(func() {
			for _, name := range some {
				if err := t.Client.Create(background, ring.Lease(name, time.Hour)); err != nil {
					t.Errorf("cannot create the Lease %s: %v", name, err)
				}
			}
		})
	}
	creators.Wait()

	sharder := t.launchCounted(shards)
	ring.WaitForState(names[shards-1], "ready")
	start := sharder.tally.Traffic()

	sharder.tally.Reset()
	before := cpuTime(t, t.sharder)
	due := time.Now()
	for i := range t.plan.renewals {
		harness.Must(t, t.patchLease(background, t.api, names[i%shards], map[string]any{"renewTime": metav1.NowMicro()}))
		due = due.Add(time.Second / renewalRate)
		sleepUntil(due)
	}
	// A sharder that has fallen behind still has some to work off.
	if t.plan.startUp > 0 {
		t.waitUntilQuiet()
	}
	traffic, renewals := sharder.tally.Traffic(), float64(t.plan.renewals)
	t.record("leases", renewalsCase(shards, owners), values{
		renewalCPU:       milliseconds(cpuTime(t, t.sharder)-before) / renewals,
		renewalRequests:  float64(traffic.Lists+traffic.Gets+traffic.Patches+traffic.LeaseLists+traffic.LeaseWrites) / renewals,
		renewalKiB:       float64(traffic.Bytes+traffic.LeaseBytes) / 1024 / renewals,
		leaseWrites:      float64(start.LeaseWrites),
		leaseConnections: float64(start.LeaseConnections),
		peakMemory:       peakMemoryMiB(t, t.sharder.Pid()),
	})
}
