package families

import (
	"testing"

	"sharder/test/e2e/harness"
)

func TestAMoveThatIsInterrupted(t *testing.T) {
	t.Parallel()
	// begin has a family on a, and the shard b not yet.
	begin := func(t *testing.T) (*story, family) {
		s, _ := sharedStory(t, withLeadTime("RootOwner"))
		s.join("a")
		f := s.createFamily(moves, configMap, configMap, configMap, secret)
		s.awaitOn("a", f)
		return s, f
	}

	t.Run("TheNewShardLeavesBeforeTheLastAcknowledgement", func(t *testing.T) {
		s, f := begin(t)
		mark := s.mark()
		s.hold(f[1])
		b := s.join("b")
		s.await("one member is being drained", s.each(isDraining, f[1:2]))
		s.await("the others are let go of", s.each(func(v version) bool { return v.shard == "" }, family{f[0], f[2]}))
		b.Release()
		s.awaitOn("a", f)
		harness.Must(t, harness.Equal(s.arrivalsOn("b", mark), []change{}))
	})

	t.Run("TheNewShardLeavesAfterTheFirstArrival", func(t *testing.T) {
		s, f := begin(t)
		mark := s.mark()
		b := s.join("b")
		s.awaitArrival(mark, secret)
		b.Release()
		s.awaitOn("a", f)
		harness.Must(t, judge(s.arrivalsOn("a", mark), nil, s.earliest, move{objects: len(f), lead: leadTime}))
	})

	t.Run("TheMemberThatHoldsItUpIsDeleted", func(t *testing.T) {
		s, f := begin(t)
		slow := s.create(configMap, "slow", stays, f[0])
		s.awaitOn("a", family{slow})
		s.hold(slow)
		s.join("b")
		s.await("it is being drained", s.each(isDraining, family{slow}))
		s.cp.Delete(t, slow)
		s.awaitOn("b", f)
	})

	t.Run("AChildIsCreatedMeanwhile", func(t *testing.T) {
		s, f := begin(t)
		release := s.hold(f[2])
		s.join("b")
		s.await("the drain has begun", s.each(isDraining, f[2:3]))
		late := s.create(secret, "late", stays, f[2])
		// Its owner is still being reconciled there.
		s.awaitOn("a", family{late})
		mark := s.mark()
		release()
		s.awaitOn("b", f, family{late})
		harness.Must(t, judge(s.arrivalsOn("b", mark), nil, s.earliest, move{objects: len(f) + 1, lead: leadTime}))
	})
}
