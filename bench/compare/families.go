package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"sharder/test/e2e/harness"
)

// The scenarios here are for rings that move whole families.

const byRootOwner = `
partitionBy: RootOwner
resources:
- group: ""
  resource: configmaps
  controlledResources: [{group: "", resource: configmaps}, {group: "", resource: secrets}]`

var familyScenarios = []string{"chains", "families"}

// knowsFamilies asks the sharder under test, which may be an earlier build.
func knowsFamilies(t harness.T) (knows bool) {
	code := harness.Run("probe", func(t harness.T) {
		cp := harness.StartControlPlane(t, harness.Options{})
		cp.StartSharder(t)
		cp.NewRing(t, byRootOwner).WaitForStatus("has been judged", func(s harness.RingStatus) error {
			ready := s.Condition("Ready")
			if ready == nil {
				return fmt.Errorf("its conditions are %+v", s.Conditions)
			}
			knows = !strings.Contains(ready.Message, "spec.partitionBy")
			return nil
		})
	})
	if code != 0 {
		t.Fatalf("cannot tell whether the sharder knows partitionBy: RootOwner")
	}
	return knows
}

// chains is "steady" for families of three levels.
func (t *trial) chains() {
	if t.mode != prelabelled {
		t.PrepareRing(t, ringName).Edit(byRootOwner)
	}
	t.startSteady()
	t.steadyCreates("chains", t.plan.chains, "object")
	t.endTurn()
}

// failOverChains fails over at least this many objects, in families of three levels.
func (t *trial) failOverChains(objects int) {
	roots := objectNames("family", (objects+2)/3)
	members := withSuffix(roots, memberSuffix)
	t.failOver(fmt.Sprintf("%d objects in chains", objects), roots, members, withSuffix(members, childSuffix))
}

func (t *trial) failOverOneOwner(children int) {
	t.failOver(fmt.Sprintf("one owner with %d children", children), []string{"family"}, nil, objectNames("family"+childSuffix, children))
}

// failOver starts the sharder with all objects on a shard that has released its Lease.
func (t *trial) failOver(name string, roots, members, children []string) {
	const lost = "lost"
	t.PrepareRing(t, ringName).Edit(byRootOwner + "\nchildrenLeadTime: 100ms")
	onLost := func(string) string { return lost }
	t.seed(t, slices.Concat(roots, members), onLost)
	t.seedChildren(t, children, onLost)
	t.startShards()
	ring := harness.Ring{Name: ringName, Namespace: namespace}
	t.Create(t, ring.Lease(lost, leaseDuration))
	harness.Must(t, t.patchLease(background, t.api, lost, released()))

	cost, began := t.startMeter(), time.Now()
	t.launch()
	all := slices.Concat(children, members, roots)
	last := t.shards.await(all, nil)
	t.record("families", name, cost.perObject(len(all)), values{duration: last.Sub(began).Seconds(), moveCount: float64(len(all))})
}
