package sharding

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const shardLabel, drainLabel = shardLabelPrefix + "web", drainLabelPrefix + "web"

var (
	ours     = labels.Set{shardLabel: "a"}
	theirs   = labels.Set{shardLabel: "b"}
	draining = labels.Set{shardLabel: "a", drainLabel: "true"}

	app      = reconcile.Request{NamespacedName: client.ObjectKey{Namespace: "default", Name: "app"}}
	typed    = &corev1.ConfigMap{}
	metadata = &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}}
)

func testShard() Shard {
	return Shard{
		Ring: "web", Name: "a", LeaseNamespace: "default", LeaseDuration: time.Hour,
		Resources: []client.Object{typed}, ControlledResources: []client.Object{&corev1.Secret{}},
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, what string, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// world is shard a with one ConfigMap, and caches that catch up only when told to.
type world struct {
	*Manager
	t      *testing.T
	gate   *gate
	api    client.WithWatch
	caches *snapshots
}

// snapshots is a cache with one state for typed objects and one for metadata.
type snapshots struct {
	cache.Cache
	typed, metadata client.Reader
}

func (s *snapshots) Get(ctx context.Context, key client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	if _, ok := object.(*metav1.PartialObjectMetadata); ok {
		return s.metadata.Get(ctx, key, object)
	}
	return s.typed.Get(ctx, key, object)
}

type stubManager struct {
	manager.Manager
	cache cache.Cache
}

func (m stubManager) GetCache() cache.Cache    { return m.cache }
func (stubManager) GetScheme() *runtime.Scheme { return scheme.Scheme }

// newAPI has few types, because a fake client takes long to index all.
func newAPI(objects ...runtime.Object) client.WithWatch {
	types := runtime.NewScheme()
	types.AddKnownTypes(corev1.SchemeGroupVersion, typed, &corev1.ConfigMapList{}, &corev1.Secret{}, &corev1.Service{})
	return fake.NewClientBuilder().WithScheme(types).WithRuntimeObjects(objects...).Build()
}

func newWorld(t *testing.T) *world {
	w := &world{t: t, api: newAPI(), caches: &snapshots{}}
	w.Manager = &Manager{Manager: stubManager{cache: w.caches}, shard: testShard(), lease: heldLease(t, &stubLock{}, time.Hour)}
	must(t, w.resolveKinds(scheme.Scheme))
	w.gate = w.gates[metadata.GroupVersionKind()]
	w.create()
	w.catchUp()
	return w
}

func (w *world) create() {
	must(w.t, w.api.Create(w.t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: app.Namespace, Name: app.Name, Labels: ours}}))
}

func (w *world) stored() *corev1.ConfigMap {
	object := &corev1.ConfigMap{}
	must(w.t, w.api.Get(w.t.Context(), app.NamespacedName, object))
	return object
}

func (w *world) label(set labels.Set) {
	object := w.stored()
	object.Labels = set
	must(w.t, w.api.Update(w.t.Context(), object))
}

func (w *world) catchUp() {
	w.caches.typed = newAPI(w.stored())
	w.caches.metadata = w.caches.typed
}

// admits says whether a reconciler is called, and when it is tried again if not.
func (w *world) admits(kind client.Object) (called bool, retry time.Duration) {
	result, err := w.Gate(kind, reconcile.Func(func(context.Context, reconcile.Request) (reconcile.Result, error) {
		called = true
		return reconcile.Result{}, nil
	})).Reconcile(w.t.Context(), app)
	must(w.t, err)
	return called, result.RequeueAfter
}

func (w *world) expectAdmission(kind client.Object, want bool) {
	w.t.Helper()
	called, _ := w.admits(kind)
	expect(w.t, "admitted", called, want)
}

// startWork returns while a reconciler is at work. It needs synctest.
func (w *world) startWork() (finish func()) {
	ctx, cancel := context.WithCancel(w.t.Context())
	r := w.Gate(typed, reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
		<-ctx.Done()
		return reconcile.Result{}, nil
	}))
	go func() { _, _ = r.Reconcile(ctx, app) }()
	synctest.Wait()
	return func() { cancel(); synctest.Wait() }
}

// acknowledge runs the acknowledger once, and expects those labels afterwards.
func (w *world) acknowledge(want labels.Set) reconcile.Result {
	w.t.Helper()
	result, err := w.gate.acknowledge(w.t.Context(), "", w.caches, w.api, app.NamespacedName)
	must(w.t, err)
	expect(w.t, "labels", labels.Set(w.stored().Labels), want)
	return result
}

func TestAdmission(t *testing.T) {
	for name, test := range map[string]struct {
		labels   labels.Set
		admitted bool
		retry    time.Duration
	}{
		"the shard's":              {labels: ours, admitted: true},
		"draining in another ring": {labels: labels.Set{shardLabel: "a", drainLabelPrefix + "db": "true"}, admitted: true},
		"another shard's":          {labels: theirs},
		"nobody's":                 {},
		"draining":                 {labels: draining, retry: admissionRetry},
		"marked":                   {labels: labels.Set{shardLabel: "a", drainLabel: "move-3f0c9a1d27b6e458"}, retry: admissionRetry},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.label(test.labels)
			w.catchUp()
			admitted, retry := w.admits(typed)
			expect(t, "admitted, and retried after", []any{admitted, retry}, []any{test.admitted, test.retry})
			expect(t, "entries left in the gate", len(w.gate.inside), 0)
		})
	}
}

func TestARequestForAnObjectThatHasLeftIsDropped(t *testing.T) {
	w := newWorld(t)
	w.caches.typed = newAPI()
	admitted, retry := w.admits(typed)
	expect(t, "admitted, and retried after", []any{admitted, retry}, "[false 0s]")
}

func TestADrainWaitsForTheLastReconciler(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		finishFirst, finishSecond := w.startWork(), w.startWork()
		w.label(labels.Merge(draining, labels.Set{"team": "web"}))
		w.catchUp()
		finishFirst()
		expect(t, "retried after", w.acknowledge(w.stored().Labels).RequeueAfter, acknowledgementRetry)
		finishSecond()
		w.acknowledge(labels.Set{"team": "web"})
	})
}

func TestADrainWaitsForWorkThatBeganOnADeletedNamesake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		finish := w.startWork()
		must(t, w.api.Delete(t.Context(), w.stored()))
		w.create()
		w.label(draining)
		w.catchUp()
		w.acknowledge(draining)
		finish()
		w.acknowledge(nil)
	})
}

func TestADrainWaitsUntilEveryCacheShowsIt(t *testing.T) {
	w := newWorld(t)
	w.label(draining)
	w.caches.typed = newAPI(w.stored())
	w.expectAdmission(metadata, true)
	expect(t, "retried after", w.acknowledge(draining).RequeueAfter, acknowledgementRetry)
	w.catchUp()
	w.acknowledge(nil)
	w.expectAdmission(metadata, false)
}

func TestAWithdrawnDrainIsNotAcknowledged(t *testing.T) {
	w := newWorld(t)
	w.label(draining)
	w.catchUp()
	w.label(ours)
	w.acknowledge(ours)
	w.catchUp()
	w.expectAdmission(typed, true)
}

func TestALostReplyAndAStaleCacheAdmitNobody(t *testing.T) {
	w := newWorld(t)
	w.label(draining)
	w.catchUp()
	lost := errors.New("the reply is lost")
	_, err := w.gate.acknowledge(t.Context(), "", w.caches, interceptor.NewClient(w.api, interceptor.Funcs{
		Patch: func(ctx context.Context, c client.WithWatch, object client.Object, patch client.Patch, _ ...client.PatchOption) error {
			return errors.Join(c.Patch(ctx, object, patch), lost)
		},
	}), app.NamespacedName)
	expect(t, "the error is returned", errors.Is(err, lost), true)

	w.label(theirs)
	w.expectAdmission(typed, false)
	w.acknowledge(theirs)

	w.label(ours)
	w.catchUp()
	w.expectAdmission(typed, true)
}

func TestNothingPassesWithoutTheLease(t *testing.T) {
	w := newWorld(t)
	w.lease.end(errors.New("lost"))
	w.expectAdmission(typed, false)
	w.label(draining)
	w.catchUp()
	w.acknowledge(draining)
}

func TestAReconcilerThatPanicsLeavesTheGate(t *testing.T) {
	w := newWorld(t)
	defer func() { expect(t, "the panic, and the entries left", []any{recover(), len(w.gate.inside)}, "[bug 0]") }()
	_, _ = w.Gate(typed, reconcile.Func(func(context.Context, reconcile.Request) (reconcile.Result, error) {
		panic("bug")
	})).Reconcile(t.Context(), app)
}

func TestWorkHoldsUpOnlyItsOwnObject(t *testing.T) {
	g := newWorld(t).gate
	defer g.enter("eu", app)()
	expect(t, "the object", g.busy("eu", app.NamespacedName), true)
	expect(t, "a cluster-scoped one of its name", g.busy("eu", client.ObjectKey{Name: "app"}), true)
	expect(t, "another cluster", g.busy("us", app.NamespacedName), false)
	expect(t, "another namespace", g.busy("eu", client.ObjectKey{Namespace: "other", Name: "app"}), false)
	expect(t, "another name", g.busy("eu", client.ObjectKey{Namespace: "default", Name: "other"}), false)
}
