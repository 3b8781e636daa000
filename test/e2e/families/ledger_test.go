package families

// This file records what happens to a ring's objects, and plays its shards.

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sharder/test/e2e/harness"
)

// version is an object as one write left it.
type version struct {
	kind           kind
	object         *metav1.PartialObjectMetadata
	owner          types.UID
	shard, next    string
	draining, gone bool
	// revision orders all writes to a cluster. See harness.Write.
	revision int64
	// seen is no earlier than the write.
	seen time.Time
}

func (v version) String() string {
	return fmt.Sprintf("%s %s (revision %d, shard %q, draining %t, next %q)",
		v.kind.Kind, v.object.Name, v.revision, v.shard, v.draining, v.next)
}

// tick says that every write after revision came later than a time.
type tick struct {
	revision int64
	time     time.Time
}

type ledger struct {
	tb   *testing.T
	cp   *harness.ControlPlane
	ring *harness.Ring

	mu           sync.Mutex
	history      map[types.UID][]version
	acknowledged map[int64]bool // By the revision of that write.
	held         map[types.UID]bool
	ticks        []tick
	broken       error
}

func revisionOf(object metav1.Object) int64 {
	parsed, _ := strconv.ParseInt(object.GetResourceVersion(), 10, 64) // See version.revision.
	return parsed
}

// startLedger comes before the first object of the ring.
func startLedger(t *testing.T, cp *harness.ControlPlane, ring *harness.Ring, kinds []kind) *ledger {
	t.Helper()
	l := &ledger{tb: t, cp: cp, ring: ring,
		history: map[types.UID][]version{}, acknowledged: map[int64]bool{}, held: map[types.UID]bool{}}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	t.Cleanup(func() {
		cancel()
		running.Wait()
		if t.Failed() {
			for _, v := range l.since(0) {
				t.Logf("%s %v", v.seen.Format("05.000"), v)
			}
		}
	})
	for _, k := range kinds {
		list := &metav1.PartialObjectMetadataList{}
		list.SetGroupVersionKind(k.GroupVersion().WithKind(k.Kind + "List"))
		harness.Must(t, cp.Client.List(ctx, list, client.InNamespace(ring.Namespace)))
		running.Go(func() { l.follow(ctx, k, list) })
	}
	clock := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: ring.Namespace, Name: "clock"}}
	cp.Create(t, clock)
	running.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			l.acknowledgeDrains(ctx)
		}
	})
	running.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(leadTime / 10) {
			l.tick(ctx, clock)
		}
	})
	return l
}

func (l *ledger) follow(ctx context.Context, k kind, list *metav1.PartialObjectMetadataList) {
	err := l.cp.FollowMetadata(ctx, l.ring.Namespace, list, func(object *metav1.PartialObjectMetadata, event watch.EventType) {
		l.record(k, object, event == watch.Deleted)
	})
	l.mu.Lock()
	defer l.mu.Unlock()
	l.broken = fmt.Errorf("a watch of the test has ended: %w", err)
}

func (l *ledger) record(k kind, object *metav1.PartialObjectMetadata, gone bool) {
	object.SetGroupVersionKind(k.GroupVersionKind)
	v := version{kind: k, object: object, gone: gone, revision: revisionOf(object), seen: time.Now(),
		shard: object.Labels[l.ring.ShardLabel()], next: object.Labels["next.alpha.sharding.timebertt.dev/"+l.ring.Name]}
	_, v.draining = object.Labels[l.ring.DrainLabel()]
	if controller := metav1.GetControllerOf(object); controller != nil {
		v.owner = controller.UID
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.history[object.UID] = append(l.history[object.UID], v)
}

// tick ties a revision to a time. A watch can be late, so it cannot say how early a write was.
func (l *ledger) tick(ctx context.Context, clock *corev1.ServiceAccount) {
	now := time.Now()
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {"time": "%d"}}}`, now.UnixNano())
	if l.cp.Client.Patch(ctx, clock, client.RawPatch(types.MergePatchType, patch)) == nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.ticks = append(l.ticks, tick{revisionOf(clock), now})
	}
}

// earliest is no later than the write of that revision.
func (l *ledger) earliest(revision int64) (at time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, tick := range l.ticks {
		if tick.revision < revision {
			at = tick.time
		}
	}
	return at
}

// acknowledgeDrains does what shards do. One that fails has a newer version to come, or is tried again.
func (l *ledger) acknowledgeDrains(ctx context.Context) {
	for uid, v := range l.latest() {
		l.mu.Lock()
		held := l.held[uid]
		l.mu.Unlock()
		if !v.draining || !v.kind.main || held {
			continue
		}
		object := v.object.DeepCopy()
		patch := fmt.Appendf(nil, `{"metadata": {"resourceVersion": %q, "labels": {%q: null, %q: null}}}`,
			object.ResourceVersion, l.ring.ShardLabel(), l.ring.DrainLabel())
		if l.cp.Client.Patch(ctx, object, client.RawPatch(types.MergePatchType, patch)) == nil {
			l.mu.Lock()
			l.acknowledged[revisionOf(object)] = true
			l.mu.Unlock()
		}
	}
}

// hold keeps the shards from acknowledging the drains of objects, until release is called.
func (l *ledger) hold(objects ...*anyObject) (release func()) {
	set := func(held bool) {
		l.mu.Lock()
		defer l.mu.Unlock()
		for _, object := range objects {
			l.held[object.GetUID()] = held
		}
	}
	set(true)
	return func() { set(false) }
}

// latest has the objects that exist.
func (l *ledger) latest() map[types.UID]version {
	l.mu.Lock()
	defer l.mu.Unlock()
	latest := map[types.UID]version{}
	for uid, versions := range l.history {
		if v := versions[len(versions)-1]; !v.gone {
			latest[uid] = v
		}
	}
	return latest
}

// change is a write to the ring's labels on an object.
type change struct {
	version
	before version
}

func (c change) arrives() bool { return c.shard != "" && c.shard != c.before.shard }

// since returns the changes after a revision, oldest first.
func (l *ledger) since(revision int64) (changes []change) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, versions := range l.history {
		for i, v := range versions[1:] {
			before := versions[i]
			if v.revision > revision && (v.shard != before.shard || v.draining != before.draining || v.next != before.next) {
				changes = append(changes, change{v, before})
			}
		}
	}
	slices.SortFunc(changes, func(a, b change) int { return int(a.revision - b.revision) })
	return changes
}

func (l *ledger) arrivalsOn(shard string, mark int64) []change {
	return slices.DeleteFunc(l.since(mark), func(c change) bool { return !c.arrives() || c.shard != shard })
}

// mark is the cluster's revision now.
func (l *ledger) mark() int64 {
	l.tb.Helper()
	mark := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: l.ring.Namespace, GenerateName: "mark-"}}
	l.cp.Create(l.tb, mark)
	return revisionOf(mark)
}

// await is harness.Eventually, and looks often enough for a test to act in mid-move.
func (l *ledger) await(what string, check func() error) {
	l.tb.Helper()
	for deadline := time.Now().Add(harness.Timeout); ; time.Sleep(10 * time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		l.mu.Lock()
		broken := l.broken
		l.mu.Unlock()
		harness.Must(l.tb, broken)
		if time.Now().After(deadline) {
			l.tb.Fatalf("waited %v until %s: %v", harness.Timeout, what, err)
		}
	}
}

// each is a check that all objects of the families pass test.
func (l *ledger) each(test func(version) bool, families ...family) func() error {
	return func() error {
		latest := l.latest()
		for _, object := range slices.Concat(families...) {
			v, found := latest[object.GetUID()]
			if !found {
				return fmt.Errorf("%s has not been seen", object.GetName())
			}
			if !test(v) {
				return fmt.Errorf("not so for %v", v)
			}
		}
		return nil
	}
}

func restsOn(shard string) func(version) bool {
	return func(v version) bool { return v.shard == shard && !v.draining && v.next == "" }
}

func isDraining(v version) bool { return v.draining }

// awaitOn waits until the families are on shard, with no trace of a drain.
func (l *ledger) awaitOn(shard string, families ...family) {
	l.tb.Helper()
	l.await("the families are on "+shard, l.each(restsOn(shard), families...))
}

// awaitArrival returns as soon as an object of a kind has come to a shard since mark.
func (l *ledger) awaitArrival(mark int64, k kind) {
	l.tb.Helper()
	l.await("a "+k.Kind+" arrives", func() error {
		return harness.Equal(slices.ContainsFunc(l.since(mark), func(c change) bool { return c.kind == k && c.arrives() }), true)
	})
}
