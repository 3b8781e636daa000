package run

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"syscall"
	"testing"

	"sharder/test/e2e/harness"
)

// A subject is a controller that knows nothing of sharding, and the objects that it works on.
type subject interface {
	// start runs it as a shard that finds the API server at address.
	start(name, address string, flags ...string) *harness.Wrapped
	// addWork creates some objects, which have that prefix.
	addWork(prefix string)
	// settled is a check that each object is on its owner among the shards, and has been dealt with there.
	settled(shards map[string]*harness.Wrapped) error
	// verify says what must hold in the end.
	verify()
}

// These tests restart the sharder, so they share a control plane of their own.
func TestControllersThatKnowNothingOfUs(t *testing.T) {
	t.Parallel()
	cp := harness.StartControlPlane(t, harness.Options{})
	sharder := cp.StartSharder(t)
	var restarting sync.Mutex
	for name, prepare := range map[string]func(*testing.T, *harness.ControlPlane) (*harness.Ring, subject){
		"ControllerManager": prepareControllerManager,
		"Kopf":              prepareKopf,
		"Operator":          prepareOperator,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ring, s := prepare(t, cp)
			undergo(t, cp, ring, s, func() {
				restarting.Lock()
				defer restarting.Unlock()
				sharder.Restart()
			})
		})
	}
}

func undergo(t *testing.T, cp *harness.ControlPlane, ring *harness.Ring, s subject, restartSharder func()) {
	shards := map[string]*harness.Wrapped{}
	steps := 0
	// Work arrives while each change takes effect.
	step := func(what string, change func()) {
		t.Helper()
		t.Log(what)
		change()
		steps++
		s.addWork(fmt.Sprintf("step%d", steps))
		harness.Eventually(t, fmt.Sprintf("all is on %v after %s", slices.Sorted(maps.Keys(shards)), what), func() error { return s.settled(shards) })
	}
	join := func(name, address string, flags ...string) {
		shards[name] = s.start(name, address, flags...)
		shards[name].WaitUntilReady()
	}
	leave := func(name string) *harness.Wrapped {
		defer delete(shards, name)
		return shards[name]
	}
	proxy := harness.StartProxy(t, cp.Address)

	step("the first shards start", func() {
		join("a", cp.Address)
		join("b", cp.Address)
		ring.WaitForShards(2)
		s.addWork("first")
		s.addWork("second")
	})
	step("a join", func() { join("c", cp.Address) })
	step("a clean stop", func() { leave("b").Stop() })
	step("kill -9 of a controller", func() {
		crashed := leave("c")
		harness.Must(t, syscall.Kill(crashed.ControllerPid(), syscall.SIGKILL))
		check(t, "exit code", crashed.Wait(), 137)
	})
	step("two joins, and a restart of the sharder", func() {
		join("d", cp.Address, "--lease-duration=9s")
		join("e", proxy.Address, "--lease-duration=9s")
		restartSharder()
	})
	var cutOff *harness.Wrapped
	step("kill -9 of a wrapper, and a lost Lease", func() {
		cutOff = leave("e")
		controllers := []int{shards["d"].ControllerPid(), cutOff.ControllerPid()}
		leave("d").Kill()
		proxy.Refuse()
		ring.WaitForShards(1)
		for _, pid := range controllers {
			harness.Must(t, isGone(pid))
		}
	})
	step("the Lease is won back", func() {
		proxy.Restore()
		cutOff.WaitUntilReady()
		shards["e"] = cutOff
	})
	if restarts(cutOff, "lease_lost") == 0 {
		t.Error("the lost Lease was not counted")
	}
	s.verify()
}

// placement maps the names of the ring's objects of one kind to their shards.
func placement(ring *harness.Ring, group, kind string, shards map[string]*harness.Wrapped) func(name string) string {
	tokens := harness.NewTokenRing(slices.Collect(maps.Keys(shards))...)
	return func(name string) string { return tokens.Owner(harness.Key(group, kind, ring.Namespace, name)) }
}

// reconciledByOwners is a check that the running controller of each object's owner has worked on it.
func reconciledByOwners(ring *harness.Ring, names []string, owner func(string) string, shards map[string]*harness.Wrapped) error {
	worked := map[string]bool{}
	for name, shard := range shards {
		controller := shard.ControllerPid()
		for _, one := range shard.Reconciliations() {
			worked[name+" "+one.Object] = worked[name+" "+one.Object] || one.Process == controller
		}
	}
	for _, name := range names {
		if !worked[owner(name)+" "+ring.Namespace+"/"+name] {
			return fmt.Errorf("%s has not reconciled %s", owner(name), name)
		}
	}
	return nil
}

func kubeconfigFlag(t *testing.T, cp *harness.ControlPlane, address string) string {
	return "--kubeconfig=" + harness.WriteKubeconfig(t, cp.KubeconfigVia("cluster", address))
}
