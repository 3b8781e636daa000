package library

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sharder/test/e2e/harness"
)

// holderIs is a check of shard a's Lease.
func (s *stage) holderIs(want string) func() error {
	return func() error {
		lease := &coordinationv1.Lease{}
		if err := s.Client.Get(context.Background(), client.ObjectKey{Namespace: s.ring.Namespace, Name: "a"}, lease); err != nil {
			return err
		}
		return harness.Equal(ptr.Deref(lease.Spec.HolderIdentity, ""), want)
	}
}

func TestTheShardLabelNarrowsTheSelectorsOfTheRingsResourcesOnly(t *testing.T) {
	t.Parallel()
	web := labels.Set{"team": "web"}.AsSelector()
	for name, selectTeam := range map[string]func(o *cache.Options, namespace string){
		"by default": func(o *cache.Options, _ string) { o.DefaultNamespaces, o.DefaultLabelSelector = nil, web },
		"by namespace": func(o *cache.Options, namespace string) {
			o.DefaultNamespaces[namespace] = cache.Config{LabelSelector: web}
		},
		"by object": func(o *cache.Options, _ string) {
			o.ByObject = map[client.Object]cache.ByObject{&corev1.ConfigMap{}: {Label: web}, &corev1.Secret{}: {Label: web}, &corev1.ServiceAccount{}: {Label: web}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			for _, shard := range []string{"a", "b"} {
				for _, team := range []string{"web", "ops"} {
					meta := metav1.ObjectMeta{Namespace: s.ring.Namespace, Name: shard + "-" + team, Labels: labels.Merge(s.shard(shard).Labels(), labels.Set{"team": team})}
					s.Create(t, &corev1.ConfigMap{ObjectMeta: meta})
					s.Create(t, &corev1.Secret{ObjectMeta: meta})
					s.Create(t, &corev1.ServiceAccount{ObjectMeta: meta})
				}
			}
			options := s.options()
			selectTeam(&options.Cache, s.ring.Namespace)
			mgr, worker := s.newManager(s.Config, s.shard("a"), options), s.quick("a")
			s.addController(mgr, worker)
			s.start(mgr)
			worker.waitFor(1, "a-web")

			for kind, want := range map[string]int{"ConfigMap": 1, "Secret": 1, "ServiceAccount": 2} {
				list := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: kind + "List"}}
				harness.Must(t, mgr.GetCache().List(t.Context(), list, client.InNamespace(s.ring.Namespace)))
				if len(list.Items) != want {
					t.Errorf("the cache has %d %ss, want %d", len(list.Items), kind, want)
				}
			}
		})
	}
}

func TestAFieldIndexListsNothingBeforeTheLeaseIsHeld(t *testing.T) {
	s := newStage(t)
	fence := s.ring.Lease("a", time.Hour)
	fence.Spec.HolderIdentity = ptr.To("shardlease-controller")
	s.Create(t, fence)
	s.createOn("a", "stays")
	leaves := s.createOn("a", "leaves")

	var candidacies, lists atomic.Int32
	gateway, config := s.gateway()
	gateway.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/leases/a") {
			candidacies.Add(1)
		}
		if harness.IsList(r, "configmaps") && lists.Add(1) == 1 && r.URL.Query().Get("resourceVersion") != "" {
			t.Errorf("the first list may be answered from a stale cache: %v", r.URL)
		}
		server.ServeHTTP(w, r)
	})
	shard := s.shard("a")
	shard.LeaseDuration = 15 * time.Second
	mgr, worker := s.newManager(config, shard, s.options()), s.quick("a")
	harness.Must(t, mgr.GetFieldIndexer().IndexField(t.Context(), &corev1.ConfigMap{}, "all", func(client.Object) []string { return []string{"all"} }))
	s.addController(mgr, worker)
	s.start(mgr)
	harness.Eventually(t, "the shard asks for its Lease", func() error { return harness.Equal(candidacies.Load() > 0, true) })
	harness.Must(t, harness.Equal(lists.Load(), 0))

	s.Patch(t, leaves, fmt.Sprintf("metadata: {labels: {%q: b}}", s.ring.ShardLabel()))
	s.Patch(t, fence, `spec: {holderIdentity: ""}`)
	worker.waitFor(1, "stays")
	var indexed corev1.ConfigMapList
	harness.Must(t, mgr.GetClient().List(t.Context(), &indexed, client.MatchingFields{"all": "all"}))
	harness.Must(t, harness.Equal([]int{len(indexed.Items), worker.callsFor("leaves")}, []int{1, 0}))
}

func TestTheLeaseIsReleasedOnlyAfterTheLastReconciler(t *testing.T) {
	s := newStage(t)
	mgr, worker := s.newManager(s.Config, s.shard("a"), s.options()), s.stuck("a")
	s.addController(mgr, worker)
	a := s.start(mgr)
	s.createOn("a", "app")
	worker.waitFor(1, "app")

	a.cancel()
	harness.Consistently(t, aWhile, "the shard keeps its Lease", s.holderIs("a"))
	worker.finish()
	harness.Must(t, a.wait())
	harness.Must(t, s.holderIs("")())
}

func TestAShutdownThatTimesOutKeepsTheLease(t *testing.T) {
	t.Parallel()
	for timeout, complaint := range map[time.Duration]string{0: "raise GracefulShutdownTimeout", time.Millisecond: "grace period"} {
		t.Run(timeout.String(), func(t *testing.T) {
			s := newStage(t)
			options := s.options()
			options.GracefulShutdownTimeout = &timeout
			mgr, worker := s.newManager(s.Config, s.shard("a"), options), s.stuck("a")
			s.addController(mgr, worker)
			a := s.start(mgr)
			s.createOn("a", "app")
			worker.waitFor(1, "app")

			a.cancel()
			harness.Must(t, harness.Contains(fmt.Sprint(a.wait()), complaint))
			harness.Must(t, s.holderIs("a")())
		})
	}
}

// controller-runtime alone would wait for its reconcilers with no Lease.
func TestALeaseThatIsLostDuringTheShutdownEndsIt(t *testing.T) {
	s := newStage(t)
	gateway, config := s.gateway()
	shard, options := s.shard("a"), s.options()
	shard.LeaseDuration, options.GracefulShutdownTimeout = harness.LeaseDuration, ptr.To(time.Hour)
	mgr, worker := s.newManager(config, shard, options), s.stuck("a")
	s.addController(mgr, worker)
	s.createOn("a", "app")
	a := s.start(mgr)
	worker.waitFor(1, "app")

	a.cancel()
	gateway.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		harness.Reject(w, http.StatusServiceUnavailable, "the API server is down")
	})
	harness.Must(t, harness.Contains(fmt.Sprint(a.wait()), "lost the Lease", "not renewed"))
}
