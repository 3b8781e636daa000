package families

// This file judges a move by the revisions of its writes.

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sharder/test/e2e/harness"
)

// move is what a test expects of the writes since a mark.
type move struct {
	// objects is how many arrive. Each does so once, and no other is written to.
	objects int
	// drain says that they left a live shard.
	drain bool
	lead  time.Duration
}

// checkMove is for when the move is over.
func (l *ledger) checkMove(mark int64, want move) {
	l.tb.Helper()
	// An acknowledgement's reply can come after the events that follow from it.
	harness.EventuallyWithin(l.tb, 5*time.Second, "the move proves right", func() error {
		l.mu.Lock()
		acknowledged := maps.Clone(l.acknowledged)
		l.mu.Unlock()
		return judge(l.since(mark), acknowledged, l.earliest, want)
	})
}

func judge(changes []change, acknowledged map[int64]bool, earliest func(int64) time.Time, want move) error {
	arrivals, releases := map[types.UID]change{}, map[types.UID]change{}
	for _, c := range changes {
		switch {
		case c.draining && !(want.drain && c.kind.main):
			return fmt.Errorf("%v is drained", c)
		case acknowledged[c.revision]:
			releases[c.object.UID] = c
		case c.arrives():
			if first, found := arrivals[c.object.UID]; found {
				return fmt.Errorf("%v has arrived before, as %v", c, first)
			}
			arrivals[c.object.UID] = c
		}
	}
	for _, c := range changes {
		if _, found := arrivals[c.object.UID]; !found {
			return fmt.Errorf("%v was written to, and did not move", c)
		}
	}
	if len(arrivals) != want.objects {
		return fmt.Errorf("%d objects moved, want %d", len(arrivals), want.objects)
	}

	top := func(c change) types.UID {
		for range arrivals { // This bounds a cycle.
			if owner, found := arrivals[c.owner]; found {
				c = owner
			}
		}
		return c.object.UID
	}
	for uid, c := range arrivals {
		if owner, found := arrivals[c.owner]; found {
			if owner.revision < c.revision {
				return fmt.Errorf("%v arrived before its child %v", owner, c)
			}
			if lead := owner.seen.Sub(earliest(c.revision)); lead < want.lead {
				return fmt.Errorf("%v arrived at most %v after its child %v", owner, lead, c)
			}
		}
		if !want.drain || !c.kind.main {
			continue
		}
		release, found := releases[uid]
		if !found {
			return fmt.Errorf("%v was taken from its shard with no acknowledgement", c)
		}
		for _, relative := range arrivals {
			if relative.revision < release.revision && top(relative) == top(c) {
				return fmt.Errorf("%v arrived before the acknowledgement of %v", relative, release)
			}
		}
	}
	return nil
}

func TestTheJudgeObjectsToEachFault(t *testing.T) {
	// Each step takes a second. It names an object, and what happens to it.
	type step struct{ name, event string }
	drains := []step{{"owner", "drain"}, {"child", "drain"}, {"owner", "acknowledge"}}
	good := []step{{"child", "acknowledge"}, {"child", "arrive"}, {"owner", "arrive"}}
	for _, c := range []struct {
		steps   []step
		lead    time.Duration
		verdict string
	}{
		{good, time.Second, "<nil>"},
		{good, 2 * time.Second, "arrived at most 1s after"},
		{[]step{good[0], good[2], good[1]}, 0, "before its child"},
		{[]step{good[1], good[2]}, 0, "with no acknowledgement"},
		{[]step{good[1], good[0], good[2]}, 0, "before the acknowledgement"},
		{[]step{good[0], good[1], good[1], good[2]}, 0, "has arrived before"},
		{good[:2], 0, "did not move"},
	} {
		var changes []change
		acknowledged := map[int64]bool{}
		at := func(revision int64) time.Time { return time.Unix(revision, 0) }
		for i, step := range slices.Concat(drains, c.steps) {
			v := version{kind: configMap, revision: int64(i), seen: at(int64(i)), draining: step.event == "drain",
				object: &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: step.name, UID: types.UID(step.name)}},
				owner:  map[string]types.UID{"child": "owner"}[step.name],
				shard:  map[string]string{"drain": "a", "arrive": "b"}[step.event]}
			acknowledged[v.revision] = step.event == "acknowledge"
			changes = append(changes, change{v, version{shard: "a"}})
		}
		err := judge(changes, acknowledged, at, move{objects: 2, drain: true, lead: c.lead})
		if err := harness.Contains(fmt.Sprint(err), c.verdict); err != nil {
			t.Errorf("%v: %v", c.steps, err)
		}
	}
}
