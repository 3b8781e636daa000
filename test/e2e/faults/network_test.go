package faults

import (
	"testing"
	"time"

	"sharder/test/e2e/harness"
)

func TestBrokenNetwork(t *testing.T) {
	t.Parallel()
	takeTurns(t, harness.StartControlPlane(t, harness.Options{}),
		story{"connections are cut all through a rebalance", cutConnections},
		story{"a frozen network evicts nobody", frozenNetwork},
		story{"the API server restarts in mid-rebalance", serverRestart})
}

func cutConnections(t *testing.T, cp *harness.ControlPlane) {
	network := harness.StartProxy(t, cp.Address)
	sharder := startSharderWith(t, cp, cp.KubeconfigVia("proxied", network.Address))
	ring := cp.NewRing(t, "")
	ring.CreateObjects("object", 60)
	ring.StartShard("a", patientShard)
	ring.WaitUntilSettled("a")

	// The latency keeps writes in flight, so that cuts lose requests and replies.
	network.SetLatency(100 * time.Millisecond)
	ring.StartShard("b", patientShard)
	harness.Eventually(t, "the rebalance begins", counted(t, sharder, "drains_total"))
	for range 8 {
		network.Cut()
		time.Sleep(700 * time.Millisecond)
	}

	ring.WaitUntilSettled("a", "b")
	ring.CheckNoOverlap()
	harness.Must(t, counted(t, sharder, "watch_restarts_total", "reason=disconnected")())
	expectNoEviction(t, cp, sharder, ring)
}

func frozenNetwork(t *testing.T, cp *harness.ControlPlane) {
	network := harness.StartProxy(t, cp.Address)
	sharder := startSharderWith(t, cp, cp.KubeconfigVia("proxied", network.Address))
	ring := ringOfOne(t, cp, "")
	expectService(t, cp, ring)

	// For all that the sharder can see, the shard has now stopped renewing.
	network.Freeze()
	waiting := newObject(t, cp, ring)
	harness.Consistently(t, 3*harness.LeaseDuration, "the sharder stays healthy", func() error {
		return harness.Probe("http://" + sharder.HealthAddress + "/healthz")
	})
	network.Restore()
	network.Cut()

	ring.WaitUntilOn("a", waiting)
	expectNoEviction(t, cp, sharder, ring)
}

func serverRestart(t *testing.T, cp *harness.ControlPlane) {
	sharder := cp.StartSharder(t)
	ring := cp.NewRing(t, "maxConcurrentDrains: 2")
	ring.CreateObjects("object", 60)
	ring.StartShard("a", patientShard)
	ring.WaitUntilSettled("a")

	ring.StartShard("b", patientShard)
	harness.Eventually(t, "the rebalance begins", counted(t, sharder, "drains_total"))
	cp.RestartAPIServer()
	ring.CreateObjects("later", 20)

	ring.WaitUntilSettled("a", "b")
	ring.CheckNoOverlap()
	expectNoEviction(t, cp, sharder, ring)
}

// This one waits for a watch's deadline, of up to a minute, so it takes no turns.
func TestLoadBalancerDropsConnectionsSilently(t *testing.T) {
	t.Parallel()
	cp := harness.StartControlPlane(t, harness.Options{})
	network := harness.StartProxy(t, cp.Address)
	sharder := startSharderWith(t, cp, cp.KubeconfigVia("proxied", network.Address))
	ring := ringOfOne(t, cp, "")
	expectService(t, cp, ring)

	network.Forget()

	expectService(t, cp, ring)
	harness.Eventually(t, "a silent watch is replaced", counted(t, sharder, "watch_restarts_total", "reason=silent"))
	expectNoEviction(t, cp, sharder, ring)
	harness.Must(t, harness.Equal(sharder.Metrics(t).Sum("movements_total"), 0))
}
