// Package library tests the Go library for shards against a real API server.
// Its shards run in the test's process, so that a test can hold up a reconciler.
package library

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"sharder/sharding"
	"sharder/test/e2e/harness"
)

func TestMain(m *testing.M) {
	klog.SetLogger(logr.Discard())
	harness.Main(m)
}

// aWhile is how long a test watches for something that must not happen, once
// it knows that the shard has seen the cause.
const aWhile = 2 * time.Second

// objects is the number of ConfigMaps in a test, and of each controller's workers.
const objects = 20

// stage is a ring on the shared control plane. The sharder leaves its objects
// and Leases alone until the ring is created.
type stage struct {
	*harness.ControlPlane
	t    *testing.T
	ring *harness.Ring

	mu sync.Mutex
	// working counts the reconcilers at work, by object and shard.
	working  map[string]map[string]int
	overlaps map[string]bool
}

func newStage(t *testing.T) *stage {
	t.Parallel()
	cp, _ := harness.Shared(t)
	return &stage{ControlPlane: cp, t: t, ring: cp.PrepareRing(t, ""), working: map[string]map[string]int{}, overlaps: map[string]bool{}}
}

func (s *stage) shard(name string) sharding.Shard {
	return sharding.Shard{
		Ring: s.ring.Name, Name: name, LeaseNamespace: s.ring.Namespace, LeaseDuration: 30 * time.Second,
		Resources:           []client.Object{&corev1.ConfigMap{}},
		ControlledResources: []client.Object{&corev1.Secret{}},
	}
}

func (s *stage) options() manager.Options {
	return manager.Options{
		Cache:      cache.Options{DefaultNamespaces: map[string]cache.Config{s.ring.Namespace: {}}},
		Controller: config.Controller{SkipNameValidation: ptr.To(true), MaxConcurrentReconciles: objects},
		Metrics:    metricsserver.Options{BindAddress: "0"},
	}
}

func (s *stage) newManager(config *rest.Config, shard sharding.Shard, options manager.Options) *sharding.Manager {
	s.t.Helper()
	mgr, err := sharding.NewManager(config, shard, options)
	harness.Must(s.t, err)
	return mgr
}

// gateway returns a way to the API server in which the test can step in.
func (s *stage) gateway() (*harness.Gateway, *rest.Config) {
	gateway := s.StartGateway(s.t)
	config, err := clientcmd.NewDefaultClientConfig(*gateway.Kubeconfig("gateway"), nil).ClientConfig()
	harness.Must(s.t, err)
	config.QPS = -1
	return gateway, config
}

// createOn creates a ConfigMap that has the label of that shard.
func (s *stage) createOn(shard, name string) *corev1.ConfigMap {
	object := s.ring.ConfigMap(name)
	object.Labels = s.shard(shard).Labels()
	s.Create(s.t, object)
	return object
}

// hideUpdates hides every update of a ConfigMap, which has no generation.
var hideUpdates = predicate.GenerationChangedPredicate{}

// addController adds a gated controller for ConfigMaps.
func (s *stage) addController(mgr *sharding.Manager, r reconcile.Reconciler) {
	s.t.Helper()
	harness.Must(s.t, builder.ControllerManagedBy(mgr).For(&corev1.ConfigMap{}).WithEventFilter(hideUpdates).
		Complete(mgr.Gate(&corev1.ConfigMap{}, r)))
}

// run is a manager that has been started.
type run struct {
	t      *testing.T
	cancel context.CancelFunc
	done   chan struct{}
	err    error
}

func (s *stage) start(mgr manager.Runnable) *run {
	ctx, cancel := context.WithCancel(context.Background())
	r := &run{t: s.t, cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(r.done)
		r.err = mgr.Start(ctx)
	}()
	s.t.Cleanup(func() {
		cancel()
		if err := r.wait(); s.t.Failed() {
			s.t.Logf("a manager ended with: %v", err)
		}
	})
	return r
}

func (r *run) wait() error {
	r.t.Helper()
	select {
	case <-r.done:
	case <-time.After(harness.Timeout):
		r.t.Fatalf("the manager did not return within %v", harness.Timeout)
	}
	return r.err
}

func (r *run) stop() {
	r.t.Helper()
	r.cancel()
	harness.Must(r.t, r.wait())
}

// worker is a reconciler that tells the stage when it is at work. It does not
// read its object, so only the gate keeps it off another shard's.
type worker struct {
	stage  *stage
	shard  string
	result reconcile.Result
	// finish lets each call return. It has been called, unless the worker is stuck.
	finish   func()
	finished chan struct{}
	calls    map[string]int // Guarded by stage.mu.
}

// stuck returns a worker whose calls do not return until finish.
func (s *stage) stuck(shard string) *worker {
	w := &worker{stage: s, shard: shard, finished: make(chan struct{}), calls: map[string]int{}}
	w.finish = sync.OnceFunc(func() { close(w.finished) })
	context.AfterFunc(s.t.Context(), w.finish)
	return w
}

// quick returns a worker that acts on events only.
func (s *stage) quick(shard string) *worker {
	w := s.stuck(shard)
	w.finish()
	return w
}

// restless returns a worker that always has each of its objects in its queue.
func (s *stage) restless(shard string) *worker {
	w := s.quick(shard)
	w.result.RequeueAfter = 20 * time.Millisecond
	return w
}

func (w *worker) Reconcile(_ context.Context, request reconcile.Request) (reconcile.Result, error) {
	w.count(request.Name, +1)
	defer w.count(request.Name, -1)
	<-w.finished
	return w.result, nil
}

func (w *worker) count(object string, change int) {
	s := w.stage
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.working[object] == nil {
		s.working[object] = map[string]int{}
	}
	shards := s.working[object]
	if shards[w.shard] += change; shards[w.shard] == 0 {
		delete(shards, w.shard)
	}
	if len(shards) > 1 {
		s.overlaps[object] = true
	}
	w.calls[object] += max(change, 0)
}

func (w *worker) callsFor(object string) int {
	w.stage.mu.Lock()
	defer w.stage.mu.Unlock()
	return w.calls[object]
}

// waitFor waits until the worker has been called that often for each object.
func (w *worker) waitFor(calls int, objects ...string) {
	w.stage.t.Helper()
	harness.Eventually(w.stage.t, fmt.Sprintf("a controller of %s has been called %d times", w.shard, calls), func() error {
		for _, object := range objects {
			if got := w.callsFor(object); got < calls {
				return fmt.Errorf("it has had %d calls for %s", got, object)
			}
		}
		return nil
	})
}

func (s *stage) overlapped() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.overlaps)
}
