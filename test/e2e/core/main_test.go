// Package core tests the daemon in a single cluster: assignment, membership,
// handover, control of placement and high availability.
package core

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sharder/test/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// aWhile is how long a test watches for something that must not happen, once
// it knows that the sharder has seen the cause.
const aWhile = 2 * time.Second

// sharedRing runs the test in parallel, with a ring on the shared control plane.
func sharedRing(t *testing.T, spec string) (*harness.ControlPlane, *harness.Ring) {
	t.Helper()
	cp, ring := preparedRing(t)
	ring.Create(spec)
	return cp, ring
}

// preparedRing is sharedRing for a test that creates the ring later.
func preparedRing(t *testing.T) (*harness.ControlPlane, *harness.Ring) {
	t.Helper()
	t.Parallel()
	cp, _ := harness.Shared(t)
	return cp, cp.PrepareRing(t, "")
}

// manualShards gives a ring with no shards these, and waits until they count.
func manualShards(ring *harness.Ring, names ...string) map[string]*harness.ManualShard {
	shards := map[string]*harness.ManualShard{}
	for _, name := range names {
		shards[name] = ring.ManualShard(name)
	}
	ring.WaitForShards(len(names))
	return shards
}

// objectFor creates a ConfigMap that belongs to owner among those shards.
func objectFor(t *testing.T, cp *harness.ControlPlane, ring *harness.Ring, prefix, owner string, shards ...string) *corev1.ConfigMap {
	t.Helper()
	placement := harness.NewTokenRing(shards...)
	for i := 0; ; i++ {
		if name := fmt.Sprintf("%s-%d", prefix, i); placement.Owner(ring.Key(name)) == owner {
			object := ring.ConfigMap(name)
			cp.Create(t, object)
			return object
		}
	}
}

// createChild creates a Secret that owner controls.
func createChild(t *testing.T, cp *harness.ControlPlane, owner client.Object, namespace, name string) *corev1.Secret {
	t.Helper()
	child := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	setController(t, cp, owner, child)
	cp.Create(t, child)
	return child
}

func setController(t *testing.T, cp *harness.ControlPlane, owner, child client.Object) {
	t.Helper()
	kind, err := cp.Client.GroupVersionKindFor(owner)
	harness.Must(t, err)
	child.SetOwnerReferences([]metav1.OwnerReference{{
		APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Name: owner.GetName(), UID: owner.GetUID(), Controller: ptr.To(true),
	}})
}

// setLabel sets a label, or removes it if value is nil.
func setLabel(t *testing.T, cp *harness.ControlPlane, object client.Object, key string, value any) {
	t.Helper()
	if value == nil {
		cp.Patch(t, object, fmt.Sprintf(`metadata: {labels: {%q: null}}`, key))
	} else {
		cp.Patch(t, object, fmt.Sprintf(`metadata: {labels: {%q: %q}}`, key, value))
	}
}

// stayOn checks for a while that the objects are on shard; "" is no shard.
func stayOn(t *testing.T, ring *harness.Ring, shard string, objects ...client.Object) {
	t.Helper()
	harness.Consistently(t, aWhile, fmt.Sprintf("the objects stay on %q", shard), func() error {
		for _, object := range objects {
			if got := ring.ShardOf(object); got != shard {
				return fmt.Errorf("%s is on %q", object.GetName(), got)
			}
		}
		return nil
	})
}

// noWrites checks for a while that history stays empty.
func noWrites(t *testing.T, history *harness.History) {
	t.Helper()
	harness.Consistently(t, aWhile, "no object is written", func() error { return harness.Equal(history.Writes(), "[]") })
}

// waitForChildren waits until the example shards have made every object's child.
func waitForChildren(t *testing.T, cp *harness.ControlPlane, ring *harness.Ring, n int) {
	t.Helper()
	harness.Eventually(t, "every object has its child", func() error {
		return harness.Equal(len(cp.ListMetadata(t, "v1", "Secret", ring.Namespace)), n)
	})
}

// waitForMetric waits until the sum of a metric's matching series is want.
func waitForMetric(t *testing.T, sharder *harness.Sharder, want int, name string, labels ...string) {
	t.Helper()
	harness.Eventually(t, fmt.Sprint(name, labels, " is ", want), func() error {
		metrics := sharder.Metrics(t)
		if len(metrics.Series(name, labels...)) == 0 {
			return fmt.Errorf("there is no such series")
		}
		return harness.Equal(metrics.Sum(name, labels...), want)
	})
}

// widgets is a custom resource in an API group that only one test uses.
type widgets struct{ group string }

func widgetsOf(ring *harness.Ring) widgets { return widgets{group: ring.Name + ".example.com"} }

// resource is the entry for a ring's spec.resources.
func (w widgets) resource() string {
	return fmt.Sprintf(`{group: %s, resource: widgets, controlledResources: [{group: "", resource: secrets}]}`, w.group)
}

func (w widgets) install(t *testing.T, cp *harness.ControlPlane, scope string) {
	t.Helper()
	cp.Apply(t, fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.%[1]s}
spec:
  group: %[1]s
  scope: %[2]s
  names: {plural: widgets, kind: Widget}
  versions: [{name: v1beta3, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
`, w.group, scope))
}

func (w widgets) create(t *testing.T, cp *harness.ControlPlane, namespace, name string) *unstructured.Unstructured {
	t.Helper()
	return cp.Apply(t, fmt.Sprintf("apiVersion: %s/v1beta3\nkind: Widget\nmetadata: {namespace: %q, name: %q}", w.group, namespace, name))[0]
}
