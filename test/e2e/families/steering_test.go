package families

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"sharder/test/e2e/harness"
)

func TestOnlyTheRootsPinMovesAFamily(t *testing.T) {
	s, sharder := sharedStory(t, withLeadTime("RootOwner"))
	s.join("a")
	s.join("b")
	s.WaitForShards(2)
	pinned, other := s.createFamily(stays, configMap, configMap, secret), s.createFamily(stays, configMap, configMap, secret)
	s.awaitOn("a", pinned, other)

	mark := s.mark()
	s.pin(other[1], "b")
	s.pin(pinned[1], "a")
	s.pin(pinned[0], "b")
	s.awaitOn("b", pinned)
	s.checkMove(mark, move{len(pinned), true, leadTime})
	says(t, sharder, 0, s.explain(other[1]), "The pin of configmaps "+qualified(other[1])+" to b has no effect")
	says(t, sharder, 0, s.explain(pinned[2]), "Pinned to: b")

	mark = s.mark()
	s.cp.Patch(t, pinned[0], fmt.Sprintf(`{"metadata": {"labels": {%q: null}}}`, s.PinLabel()))
	s.awaitOn("a", pinned)
	s.checkMove(mark, move{len(pinned), true, leadTime})
}

// With no lead time, too, a family moves as one, deepest first.
func TestACordonDrainsFamiliesWithinTheBudget(t *testing.T) {
	// Each of the two shards has half of maxConcurrentDrains.
	const budget = 2
	s, _ := sharedStory(t, fmt.Sprintf("partitionBy: RootOwner, maxConcurrentDrains: %d", 2*budget))
	a := s.join("a")
	s.join("b")
	s.WaitForShards(2)
	var families []family
	var leaves family
	rootOf := map[types.UID]types.UID{}
	for range 5 {
		f := s.createFamily(stays, configMap, configMap, configMap)
		leaves = append(leaves, f.leaf())
		f = append(f, s.create(secret, "secret", moves, f[1]))
		families = append(families, f)
		for _, member := range f {
			rootOf[member.GetUID()] = f[0].GetUID()
		}
	}
	s.awaitOn("a", families...)

	mark, release := s.mark(), s.hold(leaves...)
	s.control.Patch(t, a.Lease(), fmt.Sprintf(`{"metadata": {"annotations": {%q: "true"}}}`, harness.CordonedAnnotation))
	// A family has more drains than the budget, so this needs them to count as one.
	budgetIsUsed := func() error {
		draining := slices.DeleteFunc(slices.Clone(leaves), func(leaf *anyObject) bool { return !s.latest()[leaf.GetUID()].draining })
		return harness.Equal(len(draining), budget)
	}
	s.await("the budget is used", budgetIsUsed)
	harness.Consistently(t, 2*time.Second, "the other families wait", budgetIsUsed)
	release()
	s.awaitOn("b", families...)
	s.checkMove(mark, move{objects: len(rootOf), drain: true})

	draining := map[types.UID]bool{}
	for _, c := range s.since(mark) {
		draining[c.object.UID] = c.draining
		roots := map[types.UID]bool{}
		for uid, is := range draining {
			if is {
				roots[rootOf[uid]] = true
			}
		}
		if len(roots) > budget {
			t.Fatalf("with %v, %d families are being drained", c, len(roots))
		}
	}
}

func TestSharderctlPlansAndDrainsFamilies(t *testing.T) {
	s, sharder := sharedStory(t, withLeadTime("RootOwner")+", maxConcurrentDrains: 5")
	s.join("a")
	// Members are listed before their roots.
	moving := []family{s.createFamily(moves, configMap, configMap, secret), s.createFamily(moves, configMap, secret, configMap)}
	staying := s.createFamily(stays, configMap, configMap, secret)
	settles := func(text string) { says(t, sharder, 0, words("wait", s.Name, "--timeout=30s"), text) }
	settles("9 objects on 1 shard")
	says(t, sharder, 0, words("plan", s.Name, "--add=b"), "6 of 9 objects would move", "a b 6 drain", "2 families would be drained")

	member := moving[0][1]
	release := s.hold(member)
	s.join("b")
	s.awaitOn("b", moving[1])
	says(t, sharder, 0, words("status", s.Name), "not settled", "Ring by RootOwner, children lead by 1s, at most 5 family drains at once",
		"9: 6 in place (66%), 1 between shards, 2 to move")
	says(t, sharder, 0, s.explain(moving[0].leaf()), "Owner: ConfigMap/"+member.GetName(),
		"Root: configmaps "+qualified(moving[0][0])+", as it has no controller (NoOwner)",
		fmt.Sprintf("Key: %q, which falls to b", s.Key(moving[0][0].GetName())),
		"configmaps "+qualified(member)+" a b Wait Draining", "once all drains in it are acknowledged")
	says(t, sharder, 0, words("problems", s.Name), "No problems.")
	release()
	settles("9 objects on 2 shards")
	for _, object := range slices.Concat(moving...) {
		harness.Must(t, harness.Equal(s.ShardOf(object), "b"))
	}
	says(t, sharder, 0, words("status", s.Name), "9, all in place", "a ready 2 1", "b ready 4 2")

	mark := s.mark()
	harness.Must(t, harness.Contains(sharder.Ctl(t, "drain", "a", "--ring", s.Name).Stdout, "safe to stop"))
	for _, object := range staying {
		if s.ShardOf(object) == "a" {
			t.Errorf("%s is still on the drained shard", object.GetName())
		}
	}
	s.awaitOn("b", staying)
	s.checkMove(mark, move{len(staying), true, leadTime})
}
