package sharding

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

const (
	// admissionRetry keeps a request alive during a drain, which may be withdrawn.
	admissionRetry = time.Second
	// acknowledgementRetry is how often a drain looks whether work has ended.
	acknowledgementRetry = 50 * time.Millisecond
)

// Gate returns a reconciler that calls r only for objects that are the shard's
// and are not being drained. The manager acknowledges a drain once no gated
// reconciler is at work on the object, whatever predicates their controllers
// have. So every reconciler of a main resource must be gated, and must have
// finished with the object when it returns.
//
// r is not called for an object that is gone, because that cannot be told from
// one that has moved to another shard. Clean up with a finalizer.
//
// kind is what the controller watches: a typed object, an Unstructured, or a
// PartialObjectMetadata if it uses builder.OnlyMetadata. [Manager.Start] fails
// unless that is of the shard's Resources.
func (m *Manager) Gate(kind client.Object, r reconcile.Reconciler) reconcile.Reconciler {
	g, err := m.gateFor(kind)
	return reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		if err != nil {
			return reconcile.Result{}, err
		}
		defer g.enter("", request)()
		return admit(ctx, g, m.GetCache(), kind, request.NamespacedName, r, request)
	})
}

func (m *Manager) gateFor(kind client.Object) (*gate, error) {
	gvk, _ := apiutil.GVKForObject(kind, m.GetScheme()) // A type that is unknown has no gate.
	if g := m.gates[gvk]; g != nil {
		g.addView(kind)
		return g, nil
	}
	err := fmt.Errorf("cannot gate %T, which is not of a main resource; add it to the shard's Resources", kind)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.mistakes = append(m.mistakes, err)
	return nil, err
}

// gate keeps the reconcilers of one kind and the acknowledgement apart.
//
// A reconciler first enters and then reads the cache. The acknowledger first
// reads the cache and then looks who has entered. So a reconciler that it does
// not see reads the draining version or a later one, as a cache never goes
// back. The acknowledgement is conditional on that version: if a later one is
// the shard's and is not draining, then the acknowledgement cannot commit any
// more, or the object has come back since.
//
// Nothing is remembered of an acknowledgement, so it does not matter how far
// the cache lags, or whether the reply arrives.
type gate struct {
	shard Shard
	lease *lease
	gvk   schema.GroupVersionKind
	// kind is the form in which the acknowledger watches the objects.
	kind client.Object

	mu sync.Mutex
	// views are the forms in which reconcilers do. Each has a cache of its own.
	views []client.Object
	// inside counts the calls of Reconcile that are under way.
	inside map[visit]int
}

type visit struct {
	cluster string
	reconcile.Request
}

func newGate(shard Shard, l *lease, gvk schema.GroupVersionKind, kind client.Object) *gate {
	return &gate{shard: shard, lease: l, gvk: gvk, kind: kind, inside: map[visit]int{}}
}

func (g *gate) enter(clusterName string, request reconcile.Request) (leave func()) {
	v := visit{clusterName, request}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.inside[v]++
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.inside[v]--; g.inside[v] == 0 {
			delete(g.inside, v)
		}
	}
}

// admit passes request on to r if the shard may work on the object. The caller
// has entered g.
func admit[R comparable](ctx context.Context, g *gate, cached client.Reader, kind client.Object, key client.ObjectKey,
	r reconcile.TypedReconciler[R], request R) (reconcile.Result, error) {
	object, err := peek(ctx, cached, kind, key)
	if err != nil || !g.shard.owns(object) {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if g.shard.Draining(object) || !g.lease.held() {
		return reconcile.Result{RequeueAfter: admissionRetry}, nil
	}
	return r.Reconcile(withOwner(ctx, object), request)
}

// acknowledge lets go of the object if it is being drained and nobody is at
// work on it.
func (g *gate) acknowledge(ctx context.Context, clusterName string, cached client.Reader, api client.Writer, key client.ObjectKey) (reconcile.Result, error) {
	object, err := peek(ctx, cached, g.kind, key)
	if err != nil || !g.shard.Draining(object) {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	later := reconcile.Result{RequeueAfter: acknowledgementRetry}
	for _, view := range g.currentViews() {
		seen, err := peek(ctx, cached, view, key)
		if client.IgnoreNotFound(err) != nil {
			return reconcile.Result{}, err
		}
		if err != nil || seen.GetResourceVersion() != object.GetResourceVersion() {
			return later, nil
		}
	}
	if g.busy(clusterName, key) || !g.lease.held() {
		return later, nil
	}
	return reconcile.Result{}, g.shard.Acknowledge(ctx, api, object)
}

// newAcknowledger returns the controller that calls acknowledge in one cluster.
func (g *gate) newAcknowledger(clusterName string, cl cluster.Cluster, logger logr.Logger) (controller.Controller, error) {
	c, err := controller.NewUnmanaged("drain-"+strings.ToLower(g.gvk.GroupKind().String()), controller.Options{
		Reconciler: reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
			return g.acknowledge(ctx, clusterName, cl.GetCache(), cl.GetClient(), request.NamespacedName)
		}),
		MaxConcurrentReconciles: 8,
		ReconciliationTimeout:   30 * time.Second,
		// No shard works on a draining object, so the backoff must stay short.
		RateLimiter:        workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](50*time.Millisecond, 10*time.Second),
		SkipNameValidation: ptr.To(true), // Each cluster has one.
		Logger:             logger,
	})
	if err != nil {
		return nil, err
	}
	drains := source.Kind(cl.GetCache(), g.kind, &handler.EnqueueRequestForObject{}, predicate.NewPredicateFuncs(g.shard.Draining))
	// As a Func it is not waited for, so the controller outlasts a cluster that is down.
	return c, c.Watch(source.Func(drains.Start))
}

func (g *gate) busy(clusterName string, key client.ObjectKey) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	for v := range g.inside {
		// A cache finds a cluster-scoped object whatever namespace a request names.
		if v.cluster == clusterName && v.Name == key.Name && (key.Namespace == "" || v.Namespace == key.Namespace) {
			return true
		}
	}
	return false
}

func (g *gate) empty() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return len(g.inside) == 0
}

func (g *gate) addView(kind client.Object) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !slices.ContainsFunc(g.views, func(view client.Object) bool { return reflect.TypeOf(view) == reflect.TypeOf(kind) }) {
		g.views = append(g.views, kind)
	}
}

func (g *gate) currentViews() []client.Object {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.views // It is only appended to.
}

// peek returns an object that shares memory with the cache, and must not be changed.
func peek(ctx context.Context, cached client.Reader, kind client.Object, key client.ObjectKey) (client.Object, error) {
	object := deepCopy(kind)
	return object, cached.Get(ctx, key, object, client.UnsafeDisableDeepCopy)
}
