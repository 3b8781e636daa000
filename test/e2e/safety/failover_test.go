package safety

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sharder/test/e2e/harness"
)

// stage is one sharder behind a gateway, on which each test has a ring of its own.
type stage struct {
	*harness.ControlPlane
	interceptors sync.Map // From a *harness.Ring.
}

// intercept applies to the requests that name the ring or its namespace.
func (s *stage) intercept(ring *harness.Ring, intercept harness.Interceptor) {
	s.interceptors.Store(ring, intercept)
}

func (s *stage) route(w http.ResponseWriter, r *http.Request, server http.Handler) {
	words := strings.FieldsFunc(r.URL.Path+" "+r.URL.Query().Get("labelSelector"), func(c rune) bool {
		return strings.ContainsRune("/ ,=()", c)
	})
	for key, intercept := range s.interceptors.Range {
		for _, word := range words {
			if ring := key.(*harness.Ring); word == ring.Name || word == ring.Namespace {
				intercept.(harness.Interceptor)(w, r, server)
				return
			}
		}
	}
	server.ServeHTTP(w, r)
}

func TestFailover(t *testing.T) {
	t.Parallel()
	s := &stage{ControlPlane: harness.StartControlPlane(t, harness.Options{})}
	gateway := s.StartGateway(t)
	gateway.Intercept(s.route)
	s.StartSharder(t, "--kubeconfig="+harness.WriteKubeconfig(t, gateway.Kubeconfig("c")))

	for name, test := range map[string]func(*testing.T, *stage){
		"an old Lease of the same name":    testTwinLease,
		"objects that cannot be listed":    testOrphanThatCannotBeListed,
		"a Lease that was never seen":      testMissingLeaseTimeout,
		"a webhook that hangs":             testHangingWebhook,
		"a watch of Leases that is cut":    testCutLeaseWatch,
		"an object that is always busy":    testBusyObject,
		"a fence that cannot be written":   testFailingFence,
		"a child that is always busy":      testBusyChild,
		"a namespace that is gone":         testNamespaceThatIsGone,
		"namespaces that cannot be listed": testNamespacesThatCannotBeListed,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, s)
		})
	}
}

func staysOn(ring *harness.Ring, shard string, object client.Object) func() error {
	return func() error { return harness.Equal(ring.ShardOf(object), shard) }
}

func testTwinLease(t *testing.T, s *stage) {
	ring, b, object := ringWithObjectOnB(t, s.ControlPlane)
	old := ring.Lease("b", time.Second)
	old.Namespace, old.Spec.HolderIdentity = s.CreateNamespace(t, ring.Namespace+"-old", nil).Name, ptr.To("")
	s.Create(t, old)
	harness.Eventually(t, "the old Lease is known", func() error {
		return harness.Equal(s.Metadata(t, old).Labels[harness.StateLabel], "dead")
	})

	b.Crash()
	s.Delete(t, b.Lease())
	harness.Consistently(t, 3*time.Second, "the object waits for its Lease", staysOn(ring, "b", object))
	ring.ManualShard("b")

	harness.Eventually(t, "the old Lease is deleted", func() error {
		_, err := currentLease(s.ControlPlane, old)
		return harness.Equal(apierrors.IsNotFound(err), true)
	})
	harness.Must(t, staysOn(ring, "b", object)())
}

func testOrphanThatCannotBeListed(t *testing.T, s *stage) {
	ring, b, object := ringWithObjectOnB(t, s.ControlPlane)
	s.intercept(ring, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if harness.IsList(r, "configmaps") {
			harness.Reject(w, http.StatusForbidden, "not today")
			return
		}
		server.ServeHTTP(w, r)
	})
	b.Release()
	harness.Eventually(t, "b is orphaned", func() error {
		lease, err := currentLease(s.ControlPlane, b.Lease())
		if apierrors.IsNotFound(err) {
			t.Fatal("the Lease was deleted with an object on it")
		}
		return harness.Equal(lease.Labels[harness.StateLabel], "orphaned")
	})
	harness.Consistently(t, 5*time.Second, "the Lease stays", holds(s.ControlPlane, "", b.Lease()))

	s.interceptors.Delete(ring)
	ring.WaitUntilOn("a", object)
}

func testMissingLeaseTimeout(t *testing.T, s *stage) {
	ring := s.NewRing(t, "missingLeaseTimeout: 30s")
	ring.ManualShard("a")
	object := ring.ConfigMap("cart")
	object.Labels = map[string]string{ring.ShardLabel(): "b"}
	created := time.Now()
	s.Create(t, object)
	harness.Eventually(t, "the object leaves", staysOn(ring, "a", object))
	if waited := time.Since(created); waited < 30*time.Second {
		t.Errorf("the object left after %v", waited)
	}
}

func testHangingWebhook(t *testing.T, s *stage) {
	ring, b, object := ringWithObjectOnB(t, s.ControlPlane)
	admitWith(t, s.ControlPlane, ring, 30, func(request context.Context) { <-request.Done() })
	b.Release()
	ring.WaitForShards(1)
	fresh := ring.CreateObjects("new", 1)[0]
	harness.Eventually(t, "the object fails over", staysOn(ring, "a", object))
	harness.Eventually(t, "the new object is assigned", staysOn(ring, "a", fresh))
}

func testCutLeaseWatch(t *testing.T, s *stage) {
	ring := s.PrepareRing(t, "cut-leases")
	var cuts atomic.Int32
	s.intercept(ring, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if !harness.IsWatch(r, "leases") {
			server.ServeHTTP(w, r)
			return
		}
		cuts.Add(1)
		short, cancel := context.WithTimeout(r.Context(), 3*time.Second)
		defer cancel()
		server.ServeHTTP(w, r.WithContext(short))
		panic(http.ErrAbortHandler)
	})
	ring.Create("")
	b := ring.ManualShard("b")
	object := ring.CreateObjects("app", 1)[0]
	ring.WaitUntilOn("b", object)
	ring.ManualShard("a")
	harness.Eventually(t, "any backoff has grown", func() error { return harness.Equal(cuts.Load() > 5, true) })

	b.Crash()
	harness.Eventually(t, "the object fails over", staysOn(ring, "a", object))
}

func testBusyObject(t *testing.T, s *stage) {
	ring, b, object := ringWithObjectOnB(t, s.ControlPlane)
	var writes atomic.Int32
	s.intercept(ring, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method == http.MethodPatch && strings.Contains(r.URL.Path, "/configmaps/") {
			patch := fmt.Appendf(nil, `{"data": {"count": "%d"}}`, writes.Add(1))
			if err := s.Client.Patch(ctx, object.DeepCopy(), client.RawPatch(types.MergePatchType, patch)); err != nil {
				t.Error(err)
			}
		}
		server.ServeHTTP(w, r)
	})
	b.Release()
	ring.WaitUntilOn("a", object)
	harness.Must(t, harness.Equal(s.Metadata(t, object).Labels[ring.DrainLabel()], ""))
}

func testBusyChild(t *testing.T, s *stage) {
	ring, b, owner := ringWithObjectOnB(t, s.ControlPlane)
	child := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: ring.Namespace, Name: "child",
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(owner, corev1.SchemeGroupVersion.WithKind("ConfigMap"))}}}
	s.Create(t, child)
	ring.WaitUntilOn("b", child)
	// The child changes during each read of its owner, and ahead of each write to itself.
	var writes atomic.Int32
	s.intercept(ring, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if strings.Contains(r.URL.Path, "/secrets/") || r.Method == http.MethodGet && strings.Contains(r.URL.Path, "/configmaps/") {
			patch := fmt.Appendf(nil, `{"stringData": {"count": "%d"}}`, writes.Add(1))
			if err := s.Client.Patch(ctx, child.DeepCopy(), client.RawPatch(types.MergePatchType, patch)); err != nil {
				t.Error(err)
			}
			time.Sleep(150 * time.Millisecond)
		}
		server.ServeHTTP(w, r)
	})
	b.Release()
	ring.WaitUntilOn("a", owner, child)
}

// A namespace whose finalizer was removed by force leaves objects that can be read and not written.
func testNamespaceThatIsGone(t *testing.T, s *stage) {
	ring := s.PrepareRing(t, "")
	gone := s.CreateNamespace(t, ring.Namespace+"-gone", nil)
	object := s.CreateConfigMaps(t, gone.Name, "left", 1)[0]
	s.Delete(t, gone)
	harness.Must(t, s.Client.Get(ctx, client.ObjectKeyFromObject(gone), gone))
	gone.Spec.Finalizers = nil
	harness.Must(t, s.Client.SubResource("finalize").Update(ctx, gone))
	harness.Eventually(t, "admission has noticed", func() error {
		return harness.Equal(apierrors.IsNotFound(s.Client.Update(ctx, object.DeepCopy(), client.DryRunAll)), true)
	})

	ring.ManualShard("a")
	ring.Create(fmt.Sprintf("namespaceSelector: {matchLabels: {%s: %s}}", corev1.LabelMetadataName, gone.Name))
	ring.WaitForEvent("PatchRejected", object.Name, fmt.Sprintf("namespaces %q not found", gone.Name))
}

func testNamespacesThatCannotBeListed(t *testing.T, s *stage) {
	ring := s.PrepareRing(t, "")
	s.intercept(ring, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if harness.IsList(r, "namespaces") {
			harness.Reject(w, http.StatusServiceUnavailable, "not today")
			return
		}
		server.ServeHTTP(w, r)
	})
	ring.ManualShard("a")
	object := ring.CreateObjects("app", 1)[0]
	ring.Create("namespaceSelector: {matchExpressions: [{key: frozen, operator: DoesNotExist}]}")
	ring.WaitForCondition("Ready", metav1.ConditionFalse, "spec.namespaceSelector", "not today")

	s.interceptors.Delete(ring)
	ring.WaitUntilOn("a", object)
}

func testFailingFence(t *testing.T, s *stage) {
	ring, b, object := ringWithObjectOnB(t, s.ControlPlane)
	s.intercept(ring, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method == http.MethodPatch && strings.HasSuffix(r.URL.Path, "/leases/b") {
			harness.Reject(w, http.StatusInternalServerError, "the disk is full")
			return
		}
		server.ServeHTTP(w, r)
	})
	b.Release()
	ring.WaitForEvent("CannotFence", "the disk is full")

	s.interceptors.Delete(ring)
	ring.WaitUntilOn("a", object)
}
