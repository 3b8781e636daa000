package library

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	mcbuilder "sigs.k8s.io/multicluster-runtime/pkg/builder"
	mccontext "sigs.k8s.io/multicluster-runtime/pkg/context"
	mccontroller "sigs.k8s.io/multicluster-runtime/pkg/controller"
	mcmanager "sigs.k8s.io/multicluster-runtime/pkg/manager"
	"sigs.k8s.io/multicluster-runtime/providers/kubeconfig"

	"sharder/sharding"
	"sharder/test/e2e/harness"
)

// setup makes a shard with two controllers for ConfigMaps.
type setup func(s *stage, name string, first, second reconcile.Reconciler) manager.Runnable

func oneCluster(s *stage, name string, first, second reconcile.Reconciler) manager.Runnable {
	mgr := s.newManager(s.Config, s.shard(name), s.options())
	s.addController(mgr, first)
	s.addController(mgr, second)
	return mgr
}

func twoCaches(s *stage, name string, first, second reconcile.Reconciler) manager.Runnable {
	mgr := s.newManager(s.Config, s.shard(name), s.options())
	s.addController(mgr, first)
	metadata := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}}
	harness.Must(s.t, builder.ControllerManagedBy(mgr).For(metadata).WithEventFilter(hideUpdates).Complete(mgr.Gate(metadata, second)))
	return mgr
}

// stockProvider reaches the control plane as a workload cluster.
func stockProvider(s *stage, name string, first, second reconcile.Reconciler) manager.Runnable {
	content, err := os.ReadFile(s.Kubeconfig)
	harness.Must(s.t, err)
	harness.Must(s.t, client.IgnoreAlreadyExists(s.Client.Create(s.t.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.ring.Namespace, Name: "eu", Labels: map[string]string{kubeconfig.DefaultKubeconfigSecretLabel: "true"}},
		Data:       map[string][]byte{"kubeconfig": content},
	})))

	local, err := sharding.NewFleetManager(s.Config, s.shard(name), s.options())
	harness.Must(s.t, err)
	provider := kubeconfig.New(kubeconfig.Options{
		Namespace:      s.ring.Namespace,
		ClusterOptions: []cluster.Option{local.ConfigureCluster, func(o *cluster.Options) { o.Cache = s.options().Cache }},
	})
	mgr, err := mcmanager.WithMultiCluster(local, provider)
	harness.Must(s.t, err)
	harness.Must(s.t, provider.SetupWithManager(s.t.Context(), mgr))
	harness.Must(s.t, mgr.Add(local.Acknowledger()))
	for _, r := range []reconcile.Reconciler{first, second} {
		harness.Must(s.t, mcbuilder.ControllerManagedBy(mgr).For(&corev1.ConfigMap{}).WithEventFilter(hideUpdates).
			WithOptions(mccontroller.Options{MaxConcurrentReconciles: objects, SkipNameValidation: s.options().Controller.SkipNameValidation}).
			Complete(sharding.FleetGate(local, mgr, &corev1.ConfigMap{}, mccontext.ReconcilerWithClusterInContext(r))))
	}
	return mgr
}

// scaleOut starts shard a, whose second controller is stuck on every object,
// and then shard b. It returns the objects that belong to b.
func (s *stage) scaleOut(newShard setup) (first, second *worker, b *run, moving []string) {
	s.ring.Create("")
	first, second = s.restless("a"), s.stuck("a")
	s.start(newShard(s, "a", first, second))
	placement := harness.NewTokenRing("a", "b")
	for _, object := range s.ring.CreateObjects("app", objects) {
		second.waitFor(1, object.Name)
		if placement.Owner(s.ring.Key(object.Name)) == "b" {
			moving = append(moving, object.Name)
		}
	}
	if len(moving) == 0 {
		s.t.Fatal("no object belongs to b")
	}
	return first, second, s.start(newShard(s, "b", s.restless("b"), s.restless("b"))), moving
}

// draining is a check that the objects are on a, and are being drained.
func (s *stage) draining(names ...string) func() error {
	return func() error {
		for _, name := range names {
			if object := s.Metadata(s.t, s.ring.ConfigMap(name)); !s.shard("a").Draining(object) {
				return fmt.Errorf("%s has the labels %v, and %d objects have overlapped", name, object.Labels, s.overlapped())
			}
		}
		return nil
	}
}

func TestADrainWaitsForBothControllers(t *testing.T) {
	t.Parallel()
	for name, newShard := range map[string]setup{"one cluster": oneCluster, "two caches": twoCaches, "multicluster-runtime": stockProvider} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			first, second, b, moving := s.scaleOut(newShard)
			harness.Eventually(t, "the drains have begun", s.draining(moving...))
			harness.Consistently(t, aWhile, "the objects wait for the second controller", s.draining(moving...))

			second.finish()
			s.ring.WaitUntilSettled("a", "b")
			calls := first.callsFor(moving[0])

			b.stop()
			s.ring.WaitUntilSettled("a")
			first.waitFor(calls+1, moving[0])
			second.waitFor(2, moving...)
			harness.Must(t, harness.Equal(s.overlapped(), 0))
		})
	}
}

// This shows that the test above can fail.
func TestAControllerThatBypassesTheGateOverlaps(t *testing.T) {
	s := newStage(t)
	_, _, _, moving := s.scaleOut(func(s *stage, name string, first, second reconcile.Reconciler) manager.Runnable {
		mgr := s.newManager(s.Config, s.shard(name), s.options())
		s.addController(mgr, first)
		harness.Must(t, builder.ControllerManagedBy(mgr).For(&corev1.ConfigMap{}).Complete(second))
		return mgr
	})
	harness.Eventually(t, "both shards have worked on each moved object at once", func() error { return harness.Equal(s.overlapped(), len(moving)) })
}

func TestAWithdrawnDrainLosesNoWork(t *testing.T) {
	s := newStage(t)
	first, _, b, moving := s.scaleOut(oneCluster)
	harness.Eventually(t, "the drains have begun", s.draining(moving...))

	b.stop()
	s.ring.WaitUntilSettled("a")
	for _, name := range moving {
		first.waitFor(first.callsFor(name)+2, name)
	}
}

// silenced is a reply whose bytes are dropped while silent is true.
type silenced struct {
	http.ResponseWriter
	silent *atomic.Bool
}

func (w silenced) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w silenced) Write(data []byte) (int, error) {
	if w.silent.Load() {
		return len(data), nil
	}
	return w.ResponseWriter.Write(data)
}

func TestAnObjectLeavesAndReturnsUnseen(t *testing.T) {
	s := newStage(t)
	// The watch of ConfigMaps goes silent with the acknowledgement, whose reply
	// is lost. Once the watch is cut, it cannot be resumed.
	var silent, expired atomic.Bool
	var acknowledgements atomic.Int32
	watch, cut := context.WithCancel(t.Context())
	defer cut()
	gateway, config := s.gateway()
	gateway.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		switch {
		case r.Method == http.MethodPatch && acknowledgements.Add(1) == 1:
			silent.Store(true)
			server.ServeHTTP(httptest.NewRecorder(), r)
			harness.Reject(w, http.StatusGatewayTimeout, "the reply is lost")
		case harness.IsWatch(r, "configmaps") && watch.Err() == nil:
			server.ServeHTTP(silenced{w, &silent}, r.WithContext(watch))
		case harness.IsWatch(r, "configmaps") && !expired.Swap(true):
			harness.Reject(w, http.StatusGone, "too old resource version")
		default:
			server.ServeHTTP(w, r)
		}
	})
	mgr := s.newManager(config, s.shard("a"), s.options())
	restless, quick := s.restless("a"), s.quick("a")
	s.addController(mgr, restless)
	s.addController(mgr, quick)
	s.start(mgr)
	object := s.createOn("a", "app")
	restless.waitFor(1, "app")
	quick.waitFor(1, "app")

	// The test plays the sharder, and drains with the mark of a failover.
	label := func(key, value string) { s.Patch(t, object, fmt.Sprintf("metadata: {labels: {%q: %q}}", key, value)) }
	label(s.ring.DrainLabel(), "move-3f0c9a1d27b6e458")
	s.ring.WaitUntilOn("", object)
	calls := restless.callsFor("app")
	label(s.ring.ShardLabel(), "b")
	harness.Eventually(t, "the acknowledgement is repeated", func() error { return harness.Equal(acknowledgements.Load() > 1, true) })
	harness.Consistently(t, aWhile, "a leaves the object alone, although its cache still has it", func() error {
		harness.Must(t, mgr.GetCache().Get(t.Context(), client.ObjectKeyFromObject(object), &corev1.ConfigMap{}))
		return harness.Equal([]any{restless.callsFor("app"), s.ring.ShardOf(object)}, []any{calls, "b"})
	})

	label(s.ring.ShardLabel(), "a")
	cut()
	restless.waitFor(calls+1, "app")
	quick.waitFor(2, "app")
}
