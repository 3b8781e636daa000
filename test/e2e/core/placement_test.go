package core

import (
	"fmt"
	"slices"
	"testing"

	"sharder/test/e2e/harness"
)

func TestARollingUpdateWithinTheGracePeriodWritesNothing(t *testing.T) {
	cp, ring := sharedRing(t, "failoverGracePeriod: 10m")
	names := []string{"web-0", "web-1"}
	shards := ring.StartShards(names...)
	ring.WaitForShards(2)
	ring.CreateObjects("app", 30)
	waitForChildren(t, cp, ring, 30)
	ring.WaitUntilSettled(names...)
	owners, children := ring.History("ConfigMap"), ring.History("Secret")

	for _, name := range slices.Backward(names) {
		shards[name].Stop()
		ring.WaitForState(name, "expired")
		noWrites(t, owners)
		shards[name] = ring.StartShard(name, harness.PatientLease)
		ring.WaitForState(name, "ready")
		waitUntilWorking(t, shards[name])
	}
	noWrites(t, owners)
	harness.Must(t, harness.Equal(children.Writes(), "[]"))
	ring.CheckNoOverlap()
}

func TestAShardThatStaysAwayLosesItsObjectsAfterTheGracePeriod(t *testing.T) {
	cp, ring := sharedRing(t, "failoverGracePeriod: 5s")
	shards := manualShards(ring, "a", "b")
	ring.WaitUntilOn("a", objectFor(t, cp, ring, "app", "a", "a", "b"))
	history := ring.History("ConfigMap")

	shards["a"].Release()
	ring.WaitUntilSettled("b")
	if waited := history.Writes()[0].At.Sub(shards["a"].ReleasedAt); waited.Seconds() < 5 {
		t.Errorf("the object moved after only %v", waited)
	}
}

func TestJoinsThatComeCloseTogetherAreRebalancedOnce(t *testing.T) {
	_, ring := sharedRing(t, "failoverGracePeriod: 10s")
	ring.StartShard("a", harness.PatientLease, "--label-children")
	ring.CreateObjects("app", 40)
	ring.WaitUntilSettled("a")
	history := ring.History("ConfigMap")

	ring.ManualShard("b")
	ring.WaitForShards(2)
	noWrites(t, history)
	ring.ManualShard("c")

	// As b never acknowledges, this ends only if nothing of c's went to b first.
	ring.WaitUntilSettled(abc...)
}

func TestTheMoveBudgetHoldsBackOnlyRebalancing(t *testing.T) {
	cp, ring := sharedRing(t, "maxConcurrentDrains: 6")
	stuck := ring.ManualShard("stuck")
	ring.StartShard("busy", harness.PatientLease)
	ring.WaitForShards(2)
	ring.CreateObjects("app", 90)
	ring.WaitUntilSettled("stuck", "busy")
	before, history := ring.Assignments(), ring.History("ConfigMap")

	// The shard that never acknowledges cannot use up the other's budget.
	ring.ManualShard("new")
	placement := harness.NewTokenRing("stuck", "busy", "new")
	for name, shard := range before {
		if shard == "busy" {
			ring.WaitUntilOn(placement.Owner(ring.Key(name)), ring.ConfigMap(name))
		}
	}
	waitForDrains(t, stuck, 1)
	if most := mostDrainsAtOnce(history.Writes()); most > 6 {
		t.Errorf("%d objects were being drained at once", most)
	}

	// With the whole budget in use, new objects and failover go on.
	ring.Edit("maxConcurrentDrains: 1")
	ring.WaitForShards(3)
	ring.WaitUntilOn("new", objectFor(t, cp, ring, "late", "new", "stuck", "busy", "new"))
	stuck.Release()
	ring.WaitUntilSettled("busy", "new")
	ring.CheckNoOverlap()
}

func mostDrainsAtOnce(writes []harness.Write) (most int) {
	draining := map[string]bool{}
	for _, write := range writes {
		if draining[write.Name] = true; !write.After.Draining {
			delete(draining, write.Name)
		}
		most = max(most, len(draining))
	}
	return most
}

func TestAStuckDrainIsReportedNeverForcedAndWithdrawn(t *testing.T) {
	cp, ring := sharedRing(t, "")
	_, sharder := harness.Shared(t)
	manualShards(ring, "stuck")
	object := objectFor(t, cp, ring, "app", "b", "stuck", "b")
	ring.WaitUntilOn("stuck", object)
	history := ring.History("ConfigMap")

	b := ring.ManualShard("b")
	ring.WaitForEvent("DrainStuck", "stuck")
	waitForMetric(t, sharder, 1, "drains_stuck", "controllerring="+ring.Name)
	harness.Eventually(t, "sharderctl problems lists the drain", func() error {
		return harness.Contains(sharder.Ctl(t, "problems", ring.Name).Stdout, "DrainStuck")
	})

	b.Release()
	ring.WaitUntilSettled("stuck")
	waitForMetric(t, sharder, 0, "drains_stuck", "controllerring="+ring.Name)
	var states []harness.Labels
	for _, write := range history.Writes() {
		states = append(states, write.After)
	}
	harness.Must(t, harness.Equal(states, []harness.Labels{{Shard: "stuck", Draining: true}, {Shard: "stuck"}}))
}

func TestAPausedRingAssignsAndFailsOverButDoesNotRebalance(t *testing.T) {
	cp, ring := sharedRing(t, "paused: true")
	a := manualShards(ring, "a")["a"]
	early := objectFor(t, cp, ring, "early", "b", abc...)
	ring.WaitUntilOn("a", early)
	history := ring.History("ConfigMap")

	ring.ManualShard("b")
	c := ring.ManualShard("c")
	ring.WaitForShards(3)
	noWrites(t, history)

	late := objectFor(t, cp, ring, "late", "c", abc...)
	ring.WaitUntilOn("c", late)
	c.Release()
	ring.WaitUntilOn(harness.NewTokenRing("a", "b").Owner(ring.Key(late.Name)), late)
	harness.Must(t, harness.Equal(a.Draining(), "[]"))

	ring.Edit("paused: false")
	a.Acknowledge(early)
	ring.WaitUntilSettled("a", "b")
}

func cordon(t *testing.T, cp *harness.ControlPlane, ring *harness.Ring, shard, value string) {
	t.Helper()
	cp.Patch(t, ring.Lease(shard, 0), fmt.Sprintf("metadata: {annotations: {%s: %q}}", harness.CordonedAnnotation, value))
}

func TestACordonedShardIsEmptiedByDrainsUnlessItIsTheLast(t *testing.T) {
	cp, ring := sharedRing(t, "")
	ring.StartShards("a", "b")
	ring.WaitForShards(2)
	ring.CreateObjects("app", 30)
	waitForChildren(t, cp, ring, 30)
	ring.WaitUntilSettled("a", "b")
	owners, children := ring.History("ConfigMap"), ring.History("Secret")

	cordon(t, cp, ring, "a", "true")
	ring.WaitUntilSettled("b")
	checkDrainedBeforeMoved(t, owners.Writes(), children.Writes())
	ring.WaitForState("a", "ready")

	owners = ring.History("ConfigMap")
	cordon(t, cp, ring, "b", "true")
	noWrites(t, owners)
	late := ring.CreateObjects("late", 1)[0]
	harness.Eventually(t, "a new object still gets a shard", func() error { return harness.Equal(ring.ShardOf(late) != "", true) })

	cordon(t, cp, ring, "a", "false")
	ring.WaitUntilSettled("a")
	cordon(t, cp, ring, "b", "false")
	ring.WaitUntilSettled("a", "b")
	ring.CheckNoOverlap()
}

func TestAPinHoldsAnObjectAndItsChildrenWhileItsShardIsAvailable(t *testing.T) {
	cp, ring := sharedRing(t, "")
	shards := manualShards(ring, "a", "b")
	object := objectFor(t, cp, ring, "app", "a", "a", "b")
	child := createChild(t, cp, object, ring.Namespace, "child")
	ring.WaitUntilOn("a", object, child)

	setLabel(t, cp, object, ring.PinLabel(), "b")
	shards["a"].Acknowledge(object)
	ring.WaitUntilOn("b", object, child)

	setLabel(t, cp, object, ring.PinLabel(), nil)
	shards["b"].Acknowledge(object)
	ring.WaitUntilOn("a", object, child)

	// A pin to a shard that does not exist has no effect until that appears.
	history := ring.History("Secret")
	setLabel(t, cp, object, ring.PinLabel(), "c")
	noWrites(t, history)
	harness.Must(t, harness.Equal(shards["a"].Draining(), "[]"))
	c := ring.ManualShard("c")
	shards["a"].Acknowledge(object)
	ring.WaitUntilOn("c", object, child)

	c.Release()
	ring.WaitUntilOn("a", object, child)
}

func TestObjectsThatAreCreatedWithOnePinShareAShard(t *testing.T) {
	cp, ring := sharedRing(t, "")
	manualShards(ring, abc...)
	history := ring.History("ConfigMap")
	for i := range 10 {
		object := ring.ConfigMap(fmt.Sprint("app-", i))
		object.Labels = map[string]string{ring.PinLabel(): "c"}
		cp.Create(t, object)
		ring.WaitUntilOn("c", object)
	}
	harness.Must(t, harness.Equal(len(history.Writes()), 10))
}
