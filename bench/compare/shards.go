package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"sharder/test/e2e/harness"
)

const (
	shardCount = 5
	// As in controller-runtime.
	leaseDuration, renewPeriod = 15 * time.Second, 2 * time.Second
	// workersPerShard bounds a shard's acknowledgements and creates of children.
	workersPerShard = 50
)

// shardSet plays the shards. Each holds a Lease, watches its own objects and
// acknowledges drains, as a controller does, but reconciles in no time.
type shardSet struct {
	trial *trial
	// acknowledgeAfter is the time.Duration that a shard takes to let go of an object.
	acknowledgeAfter atomic.Int64

	mu      sync.Mutex
	running map[string]*shard
	ownerOf func(name string) string
	seen    map[string]*sighting
}

// A sighting is what the shards know of one object.
type sighting struct {
	first, latest time.Time
	// holder is the shard that works on it now, or "" during a handover.
	holder  string
	updated bool
}

type shard struct {
	name    string
	api     *kubernetes.Clientset
	stop    func()
	workers chan struct{}
}

func newShardSet(t *trial) *shardSet {
	s := &shardSet{trial: t, running: map[string]*shard{}, seen: map[string]*sighting{}}
	t.Cleanup(func() {
		for _, shard := range s.running {
			shard.stop()
		}
	})
	return s
}

func (s *shardSet) names() []string { return slices.Sorted(maps.Keys(s.running)) }

// owner is the shard that an object belongs on.
func (s *shardSet) owner(name string) string {
	s.mu.Lock()
	ownerOf := s.ownerOf
	s.mu.Unlock()
	return ownerOf(name)
}

func (s *shardSet) updatePlacement() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ownerOf = s.trial.placement(s.names())
}

// start returns when the shard watches its objects and has its Lease. It needs its Pod.
func (s *shardSet) start(name string) {
	t := s.trial
	ctx, cancel := context.WithCancel(background)
	var routines sync.WaitGroup
	shard := &shard{name, t.pods[name], func() { cancel(); routines.Wait() }, make(chan struct{}, workersPerShard)}
	s.running[name] = shard
	s.updatePlacement()
	for _, resource := range []string{"configmaps", "secrets"} {
		routines.Go(func() { s.follow(ctx, shard, resource) })
	}

	leases := shard.api.CoordinationV1().Leases(namespace)
	ring := harness.Ring{Name: ringName, Namespace: namespace}
	_, err := leases.Create(ctx, ring.Lease(name, leaseDuration), metav1.CreateOptions{})
	harness.Must(t, err)
	routines.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(renewPeriod):
				// As for any shard, a renewal that fails is tried again.
				_ = t.patchLease(ctx, shard.api, name, map[string]any{"renewTime": metav1.NowMicro()})
			}
		}
	})
}

// release stops a shard cleanly.
func (s *shardSet) release(name string) {
	s.running[name].stop()
	delete(s.running, name)
	s.updatePlacement()
	harness.Must(s.trial, s.trial.patchLease(background, s.trial.pods[name], name, released()))
}

func released() map[string]any {
	return map[string]any{"holderIdentity": "", "leaseDurationSeconds": 1, "renewTime": metav1.NowMicro()}
}

func (t *trial) patchLease(ctx context.Context, api *kubernetes.Clientset, name string, spec map[string]any) error {
	patch := marshal(t, map[string]any{"spec": spec})
	_, err := api.CoordinationV1().Leases(namespace).Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

// follow watches a shard's objects. It starts anew, with all that there are,
// when the API server drops it for being slow.
func (s *shardSet) follow(ctx context.Context, shard *shard, resource string) {
	source := cache.NewFilteredListWatchFromClient(shard.api.CoreV1().RESTClient(), resource, namespace,
		func(options *metav1.ListOptions) { options.LabelSelector = shardLabel + "=" + shard.name })
	for ctx.Err() == nil {
		events, err := source.WatchWithContext(ctx, metav1.ListOptions{ResourceVersion: "0"})
		if err != nil {
			time.Sleep(100 * time.Millisecond)
			continue
		}
		for event := range events.ResultChan() {
			if object, ok := event.Object.(metav1.Object); ok && event.Type != apiwatch.Deleted {
				s.observe(ctx, shard, object)
			}
		}
	}
}

func (s *shardSet) observe(ctx context.Context, shard *shard, object metav1.Object) {
	now := time.Now()
	_, draining := object.GetLabels()[drainLabel]
	configMap, _ := object.(*corev1.ConfigMap)

	s.mu.Lock()
	seen, known := s.seen[object.GetName()]
	if !known {
		seen = &sighting{first: now}
		s.seen[object.GetName()] = seen
	}
	switch {
	case !draining:
		seen.holder, seen.latest = shard.name, now
		seen.updated = configMap != nil && configMap.Data[updateKey] != ""
	case seen.holder == shard.name:
		seen.holder = ""
	}
	s.mu.Unlock()

	work := func(what string, do func() error) {
		shard.workers <- struct{}{}
		defer func() { <-shard.workers }()
		// After a conflict, the watch brings the newer version.
		if err := do(); err != nil && !apierrors.IsConflict(err) && ctx.Err() == nil {
			s.trial.Errorf("%s cannot %s %s: %v", shard.name, what, object.GetName(), err)
		}
	}
	if configMap != nil && draining {
		go work("let go of", func() error { return s.acknowledge(ctx, shard, configMap) })
	} else if configMap != nil && !known && (withChild.has(configMap.Name) || withLabelledChild.has(configMap.Name) || withChain.has(configMap.Name)) {
		go work("create the child of", func() error { return s.createChild(ctx, shard, configMap) })
	}
}

func (s *shardSet) acknowledge(ctx context.Context, shard *shard, object *corev1.ConfigMap) error {
	time.Sleep(time.Duration(s.acknowledgeAfter.Load()))
	patch := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q,"labels":{%q:null,%q:null}}}`, object.ResourceVersion, shardLabel, drainLabel)
	_, err := shard.api.CoreV1().ConfigMaps(namespace).Patch(ctx, object.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

func (s *shardSet) createChild(ctx context.Context, shard *shard, owner *corev1.ConfigMap) error {
	child := newChild(owner)
	if s.trial.mode == prelabelled || withLabelledChild.has(owner.Name) {
		child.Labels[shardLabel] = shard.name
	}
	if withChain.has(owner.Name) && controllerOf(owner.Name) == "" {
		member := newConfigMap(owner.Name + memberSuffix)
		member.Labels, member.OwnerReferences = child.Labels, child.OwnerReferences
		_, err := shard.api.CoreV1().ConfigMaps(namespace).Create(ctx, member, metav1.CreateOptions{})
		return err
	}
	_, err := shard.api.CoreV1().Secrets(namespace).Create(ctx, child, metav1.CreateOptions{})
	return err
}

// known names the objects that any shard has seen.
func (s *shardSet) known() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.seen))
}

func (s *shardSet) sighting(name string) sighting {
	s.mu.Lock()
	defer s.mu.Unlock()
	return ptr.Deref(s.seen[name], sighting{})
}

// await waits until each object's owner has seen it in a state that passes the
// optional check, and returns when the last one did.
func (s *shardSet) await(names []string, check func(sighting) bool) (last time.Time) {
	for _, name := range names {
		owner := s.owner(name)
		for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
			seen := s.sighting(name)
			if seen.holder == owner && (check == nil || check(seen)) {
				if seen.latest.After(last) {
					last = seen.latest
				}
				break
			}
			if s.trial.checkRunning(); s.trial.Failed() || time.Now().After(deadline) {
				s.trial.Fatalf("%s belongs on %s, and was last seen by %q", name, owner, seen.holder)
			}
		}
	}
	return last
}

// patience bounds the wait for one object, which may be the last of 100,000.
const patience = 6 * time.Minute
