package harness

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Labels are a ring's labels on an object.
type Labels struct {
	Shard    string
	Draining bool
}

// Write is one change to an object, as a watch showed it.
type Write struct {
	Name          string
	Before, After Labels
	// Revision orders all writes to one cluster. Clients may not assume that of
	// a resourceVersion, but it is true of the single etcd that runs here.
	Revision int64
	At       time.Time
}

// Move is an object's arrival on a shard, from the last one that it was on.
type Move struct {
	Name, From, To string
	At             time.Time
}

// History records every write to the objects of one kind in a ring's namespace.
// It does not outlast a restart of the API server.
type History struct {
	ring    *Ring
	cluster *ControlPlane
	kind    string

	mu       sync.Mutex
	writes   []Write
	labels   map[string]Labels
	versions map[string]int64
	ended    error // Why it no longer records.
}

// History starts to record the writes to "ConfigMap" or "Secret".
func (r *Ring) History(kind string) *History {
	r.t.Helper()
	return r.HistoryIn(r.cp, kind)
}

// HistoryIn is History for a workload cluster.
func (r *Ring) HistoryIn(cluster *ControlPlane, kind string) *History {
	r.t.Helper()
	h := &History{ring: r, cluster: cluster, kind: kind, labels: map[string]Labels{}, versions: map[string]int64{}}
	ctx, cancel := context.WithCancel(context.Background())
	r.t.Cleanup(cancel)

	list := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: kind + "List"}}
	Must(r.t, cluster.Client.List(ctx, list, client.InNamespace(r.Namespace)))
	for i := range list.Items {
		h.observe(&list.Items[i], watch.Added)
	}
	go func() {
		err := cluster.FollowMetadata(ctx, r.Namespace, list, h.observe)
		h.mu.Lock()
		defer h.mu.Unlock()
		h.ended = err
	}()
	return h
}

func revision(object *metav1.PartialObjectMetadata) int64 {
	parsed, _ := strconv.ParseInt(object.ResourceVersion, 10, 64) // See Write.Revision.
	return parsed
}

func (h *History) observe(object *metav1.PartialObjectMetadata, event watch.EventType) {
	_, draining := object.Labels[h.ring.DrainLabel()]
	labels := Labels{Shard: object.Labels[h.ring.ShardLabel()], Draining: draining}
	h.mu.Lock()
	defer h.mu.Unlock()
	if event == watch.Modified {
		h.writes = append(h.writes, Write{object.Name, h.labels[object.Name], labels, revision(object), time.Now()})
	}
	h.labels[object.Name], h.versions[object.Name] = labels, revision(object)
}

// Writes returns all updates up to now, oldest first. Creates are not among them.
func (h *History) Writes() []Write {
	t := h.ring.t
	t.Helper()
	current := h.cluster.ListMetadata(t, "v1", h.kind, h.ring.Namespace)
	Eventually(t, "the history has caught up", func() error {
		h.mu.Lock()
		defer h.mu.Unlock()
		for i := range current {
			if h.versions[current[i].Name] < revision(&current[i]) {
				return fmt.Errorf("it lacks version %s of %s (its watch's error: %v)", current[i].ResourceVersion, current[i].Name, h.ended)
			}
		}
		return nil
	})
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.writes)
}

// Moves returns the changes from one shard to another up to now.
func (h *History) Moves() (moves []Move) {
	h.ring.t.Helper()
	last := map[string]string{}
	for _, write := range h.Writes() {
		if write.Before.Shard != "" {
			last[write.Name] = write.Before.Shard
		}
		if from, to := last[write.Name], write.After.Shard; from != "" && to != "" && from != to {
			moves = append(moves, Move{write.Name, from, to, write.At})
		}
	}
	return moves
}

// WaitForWrites returns as soon as there have been n updates.
func (h *History) WaitForWrites(n int) {
	h.ring.t.Helper()
	// This looks far more often than Eventually, as callers want to act in mid-move.
	for deadline := time.Now().Add(Timeout); ; time.Sleep(10 * time.Millisecond) {
		h.mu.Lock()
		seen, ended := len(h.writes), h.ended
		h.mu.Unlock()
		if seen >= n {
			return
		}
		if ended != nil {
			h.ring.t.Fatalf("the history ended after %d of %d writes: %v", seen, n, ended)
		}
		if time.Now().After(deadline) {
			h.ring.t.Fatalf("waited %v for %d writes, and saw %d", Timeout, n, seen)
		}
	}
}
