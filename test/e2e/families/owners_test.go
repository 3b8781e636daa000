package families

import (
	"fmt"
	"testing"

	"sharder/test/e2e/harness"
)

func (s *story) adopt(object, owner *anyObject) {
	s.t.Helper()
	s.cp.Patch(s.t, object, fmt.Sprintf(`metadata: {ownerReferences: [{apiVersion: %q, kind: %q, name: %q, uid: %q, controller: true}]}`,
		owner.GetAPIVersion(), owner.GetKind(), owner.GetName(), owner.GetUID()))
}

func TestCustomResourcesFollowAClusterScopedRoot(t *testing.T) {
	t.Parallel()
	cp, sharder := harness.Shared(t)
	region, part, bolt := installKinds(t, cp, "deep.example.com")
	s := newStory(t, cp, withLeadTime("RootOwner"), region, part, bolt)
	// One family is there before the first shard, and one comes later.
	moving := s.createFamily(moves, region, part, part, bolt, part)
	s.join("a")
	s.WaitForShards(1)
	staying := s.createFamily(stays, region, part, bolt, bolt, part)
	s.awaitOn("a", moving, staying)

	mark := s.mark()
	b := s.join("b")
	s.awaitOn("b", moving)
	s.checkMove(mark, move{len(moving), true, leadTime})
	says(t, sharder, 0, s.explain(moving.leaf()), "Root: regions.deep.example.com "+moving[0].GetName()+", as it has no controller",
		"bolts.deep.example.com "+qualified(moving[3])+" b b Leave FollowsOwner")

	moving = append(moving, s.create(part, "late", stays, moving[2]))
	s.awaitOn("b", moving)
	mark = s.mark()
	b.Release()
	s.awaitOn("a", moving, staying)
	s.checkMove(mark, move{len(moving), false, leadTime})
}

func TestACycleAndAMissingOwnerFallBackToTheirOwnKeys(t *testing.T) {
	s, sharder := sharedStory(t, withLeadTime("RootOwner"))
	cycle := s.createFamily(moves, configMap, configMap)
	s.adopt(cycle[0], cycle[1])
	tail := s.create(configMap, "tail", stays, cycle[0])
	itself := s.createFamily(moves, configMap)
	s.adopt(itself[0], itself[0])
	gone := s.createFamily(stays, configMap, configMap, secret)
	s.cp.Delete(t, gone[0])
	// The owner's name is taken again, which makes no owner.
	namesake := s.ConfigMap(gone[0].GetName())
	s.cp.Create(t, namesake)

	s.join("a")
	s.awaitOn("a", cycle, family{tail}, itself, gone[1:])
	s.join("b")
	s.awaitOn("b", family{cycle[0], tail}, itself, gone[1:])
	says(t, sharder, 0, words("wait", s.Name, "--timeout=10s"), "7 objects on 2 shards")
	s.awaitOn("a", cycle[1:])
	harness.Must(t, harness.Equal(s.ShardOf(namesake), "a"))
	says(t, sharder, 0, s.explain(tail), "Root: configmaps "+qualified(cycle[0])+", as it is on a cycle", "Should be on: b")
	says(t, sharder, 0, s.explain(gone[2]), "as its controller, ConfigMap/"+namesake.Name+", is gone (MissingOwner)")
}

// No watch shows a labelled object, so it takes a sweep to see that its owner has changed.
func testChangesOfOwner(t *testing.T, cp *harness.ControlPlane) {
	region, part, bolt := installKinds(t, cp, "adoption.example.com")
	cp.StartSharder(t, "--config="+harness.WriteFile(t, "config.yaml", []byte(`
apiVersion: config.sharding.timebertt.dev/v1alpha1
kind: SharderConfig
controller: {sharder: {syncPeriod: 1s}}`)))
	s := newStory(t, cp, withLeadTime("RootOwner"), region, part, bolt)
	s.join("a")
	s.join("b")
	s.WaitForShards(2)
	onB, wanderers := s.createFamily(moves, region, part), s.createFamily(stays, part, part, bolt)
	s.awaitOn("b", onB)
	s.awaitOn("a", wanderers)

	for _, step := range []struct {
		what, to string
		change   func()
	}{
		{"adopted", "b", func() { s.adopt(wanderers[0], onB.leaf()) }},
		{"orphaned", "a", func() { cp.Patch(t, wanderers[0], "metadata: {ownerReferences: null}") }},
	} {
		t.Log("an object with descendants is", step.what)
		mark := s.mark()
		step.change()
		s.awaitOn(step.to, wanderers)
		s.checkMove(mark, move{len(wanderers), true, leadTime})
	}

	t.Log("an owner is deleted, and its child's own key falls elsewhere")
	mark := s.mark()
	cp.Delete(t, wanderers[0])
	s.awaitOn("b", wanderers[1:])
	s.checkMove(mark, move{2, true, leadTime})
}
