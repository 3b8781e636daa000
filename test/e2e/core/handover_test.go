package core

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"

	"sharder/test/e2e/harness"
)

// Real shards reconcile all the time, and their records must show that no two
// ever worked on one object.
func TestAThousandObjectsThroughEveryChangeOfShards(t *testing.T) {
	t.Parallel()
	const objects = 1000
	cp := harness.StartControlPlane(t, harness.Options{})
	sharder := cp.StartSharder(t)
	ring := cp.NewRing(t, "")
	shards := ring.StartShards("a", "c")
	// The test will wait for this Lease to run out.
	shards["b"] = ring.StartShard("b", "--lease-duration=15s")
	ring.WaitForShards(3)
	// In batches, so that a busy machine has no backlog in the way of Lease renewals.
	for created := 0; created < objects; created += 200 {
		ring.CreateObjects(fmt.Sprint("app-", created), 200)
		waitForChildren(t, cp, ring, created+200)
	}
	ring.WaitUntilSettled("a", "b", "c")

	// step runs a change, and checks that only what had to move was written.
	step := func(what string, change func()) (owners, children []harness.Write) {
		t.Helper()
		t.Log(what)
		before, ownerHistory, childHistory := ring.Assignments(), ring.History("ConfigMap"), ring.History("Secret")
		change()
		ring.WaitUntilSettled(slices.Collect(maps.Keys(shards))...)
		after := ring.Assignments()
		owners, children = ownerHistory.Writes(), childHistory.Writes()
		for _, write := range slices.Concat(owners, children) {
			if before[write.Name] == after[write.Name] {
				t.Fatalf("%s was written although it stays on %s: %+v", write.Name, after[write.Name], write)
			}
		}
		return owners, children
	}

	owners, children := step("d joins", func() { shards["d"] = ring.StartShard("d", harness.PatientLease) })
	checkDrainedBeforeMoved(t, owners, children)

	step("a stops cleanly", func() {
		shards["a"].Stop()
		delete(shards, "a")
	})

	step("b is killed", func() {
		shards["b"].Kill()
		delete(shards, "b")
	})

	step("c is killed and restarts at once", func() {
		shards["c"].Kill()
		shards["c"] = ring.StartShard("c", harness.PatientLease)
		waitUntilWorking(t, shards["c"])
	})

	t.Log("d stops and restarts while its objects are being moved away")
	shards["d"].Stop()
	shards["d"] = ring.StartShard("d", harness.PatientLease)
	waitUntilWorking(t, shards["d"])
	ring.WaitUntilSettled("c", "d")

	// The budget stretches the rebalance, so that the kill lands inside it.
	ring.Edit("maxConcurrentDrains: 12")
	owners, children = step("e joins, and the sharder is killed in mid-rebalance", func() {
		history := ring.History("ConfigMap")
		shards["e"] = ring.StartShard("e", harness.PatientLease)
		history.WaitForWrites(30)
		sharder.Kill()
		placement := harness.NewTokenRing("c", "d", "e")
		if ring.Settled(cp, func(name string) string { return placement.Owner(ring.Key(name)) }) == nil {
			t.Fatal("the rebalance was over before the sharder was killed")
		}
		sharder.Restart()
	})
	checkDrainedBeforeMoved(t, owners, children)

	for _, shard := range shards {
		waitUntilWorking(t, shard)
		shard.Stop()
	}
	t.Logf("%d reconciliations, and none overlapped", ring.CheckNoOverlap())
}

func waitUntilWorking(t *testing.T, shard *harness.Shard) {
	t.Helper()
	harness.Eventually(t, shard.Name+" reconciles", func() error {
		if len(shard.Reconciliations()) == 0 {
			return errors.New("it has recorded nothing")
		}
		return nil
	})
}

// checkDrainedBeforeMoved checks a rebalance among live shards: an object leaves
// only by an acknowledgement, and its child, which has its name, only after that.
func checkDrainedBeforeMoved(t *testing.T, owners, children []harness.Write) {
	t.Helper()
	acknowledged := map[string]int64{}
	for _, write := range owners {
		if write.Before.Shard == "" || write.Before.Shard == write.After.Shard {
			continue
		}
		if !write.Before.Draining || write.After != (harness.Labels{}) {
			t.Fatalf("an object was taken from a live shard: %+v", write)
		}
		acknowledged[write.Name] = write.Revision
	}
	if len(acknowledged) == 0 || len(children) != len(acknowledged) {
		t.Fatalf("%d objects moved, and there were %d writes to children", len(acknowledged), len(children))
	}
	for _, write := range children {
		if write.Revision < acknowledged[write.Name] {
			t.Fatalf("a child moved before its owner was acknowledged: %+v", write)
		}
	}
}
