package harness

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// Ring is a ControllerRing with a namespace of its own, which holds its objects
// and its shards' Leases. Its methods fail the T that it was made with.
type Ring struct {
	Name, Namespace string

	t      T
	cp     *ControlPlane
	shards []*Shard
}

var ringCount atomic.Int32

// NewRing creates a ring that is named after t. By default it shards what the
// example shard reconciles: the ConfigMaps of its namespace, and their Secrets.
// spec is a merge patch on that default, in YAML, and may be empty.
func (cp *ControlPlane) NewRing(t T, spec string) *Ring {
	t.Helper()
	ring := cp.PrepareRing(t, "")
	ring.Create(spec)
	return ring
}

// PrepareRing creates only the namespace, so that objects and shards can come
// before the ring. With an empty name it makes one up.
func (cp *ControlPlane) PrepareRing(t T, name string) *Ring {
	t.Helper()
	if name == "" {
		name = fmt.Sprintf("%s-%d", dnsLabel(strings.TrimPrefix(t.Name(), "Test")), ringCount.Add(1))
	}
	cp.CreateNamespace(t, name, nil)
	return &Ring{Name: name, Namespace: name, t: t, cp: cp}
}

var notInLabel = regexp.MustCompile(`[^a-z0-9]+`)

func dnsLabel(text string) string {
	label := notInLabel.ReplaceAllString(strings.ToLower(text), "-")
	return strings.Trim(label[:min(len(label), 40)], "-")
}

// Create creates a prepared ring, as NewRing does.
func (r *Ring) Create(spec string) {
	r.t.Helper()
	merged := fmt.Appendf(nil, `{
		"resources": [{"group": "", "resource": "configmaps", "controlledResources": [{"group": "", "resource": "secrets"}]}],
		"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": %q}}}`, r.Namespace)
	if spec != "" {
		patch, err := yaml.YAMLToJSON([]byte(spec))
		Must(r.t, err)
		merged, err = jsonpatch.MergePatch(merged, patch)
		Must(r.t, err)
	}
	ring := r.Object()
	ring.Object["spec"] = json.RawMessage(merged)
	Must(r.t, r.cp.Client.Create(context.Background(), ring, client.FieldValidation(metav1.FieldValidationStrict)))
	// The test may have deleted the ring or stopped the API server.
	r.t.Cleanup(func() { _ = r.cp.Client.Delete(context.Background(), r.Object()) })
}

// In is the same ring for use in a subtest, whose T its methods then fail.
func (r *Ring) In(t T) *Ring {
	nested := *r
	nested.t = t
	return &nested
}

// Object names the ControllerRing, for use with a client.
func (r *Ring) Object() *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "sharding.timebertt.dev/v1alpha1",
		"kind":       "ControllerRing",
		"metadata":   map[string]any{"name": r.Name},
	}}
}

// Edit applies a merge patch, in YAML, to the ring's spec.
func (r *Ring) Edit(spec string) {
	r.t.Helper()
	patch, err := yaml.YAMLToJSON([]byte(spec))
	Must(r.t, err)
	r.cp.Patch(r.t, r.Object(), fmt.Sprintf(`{"spec": %s}`, patch))
}

// ShardLabel is the label that names an object's shard.
func (r *Ring) ShardLabel() string { return "shard.alpha.sharding.timebertt.dev/" + r.Name }

// DrainLabel is the label that asks a shard to let go of an object.
func (r *Ring) DrainLabel() string { return "drain.alpha.sharding.timebertt.dev/" + r.Name }

// PinLabel is the label that holds an object on a shard.
func (r *Ring) PinLabel() string { return "pin.alpha.sharding.timebertt.dev/" + r.Name }

// Status reads the ring's status.
func (r *Ring) Status() RingStatus {
	r.t.Helper()
	status, _ := r.statusAndGeneration()
	return status
}

func (r *Ring) statusAndGeneration() (RingStatus, int64) {
	r.t.Helper()
	ring := r.Object()
	Must(r.t, r.cp.Client.Get(context.Background(), client.ObjectKeyFromObject(ring), ring))
	return ringStatus(r.t, ring), ring.GetGeneration()
}

// WaitForStatus waits until the status reflects the current spec and passes check.
func (r *Ring) WaitForStatus(what string, check func(RingStatus) error) {
	r.t.Helper()
	Eventually(r.t, fmt.Sprintf("ring %s %s", r.Name, what), func() error {
		status, generation := r.statusAndGeneration()
		if status.ObservedGeneration != generation {
			return fmt.Errorf("generation %d is not yet observed: %+v", generation, status)
		}
		return check(status)
	})
}

// WaitForShards waits until the status counts that many available shards.
func (r *Ring) WaitForShards(available int) {
	r.t.Helper()
	r.WaitForStatus("has its available shards", func(s RingStatus) error { return Equal(s.AvailableShards, available) })
}

// WaitForCondition waits until a condition has that status, and all the given
// texts in its reason or message.
func (r *Ring) WaitForCondition(conditionType string, status metav1.ConditionStatus, texts ...string) {
	r.t.Helper()
	r.WaitForStatus(fmt.Sprintf("has %s=%s", conditionType, status), func(s RingStatus) error {
		condition := s.Condition(conditionType)
		if condition == nil || condition.Status != status {
			return fmt.Errorf("its conditions are %+v", s.Conditions)
		}
		return Contains(condition.Reason+": "+condition.Message, texts...)
	})
}

// WaitForEvent waits for an Event on the ring with all the texts in its message.
func (r *Ring) WaitForEvent(reason string, texts ...string) corev1.Event {
	r.t.Helper()
	return r.cp.WaitForEvent(r.t, "ControllerRing", r.Name, reason, texts...)
}

// ConfigMap names a ConfigMap in the ring's namespace.
func (r *Ring) ConfigMap(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: name}}
}

// Key is the placement key of that ConfigMap.
func (r *Ring) Key(name string) string { return Key("", "ConfigMap", r.Namespace, name) }

// CreateObjects creates the ConfigMaps <prefix>-0 to <prefix>-<n-1>.
func (r *Ring) CreateObjects(prefix string, n int) []*corev1.ConfigMap {
	r.t.Helper()
	return r.cp.CreateConfigMaps(r.t, r.Namespace, prefix, n)
}

// CreateConfigMaps creates <prefix>-0 to <prefix>-<n-1>, several at a time.
func (cp *ControlPlane) CreateConfigMaps(t T, namespace, prefix string, n int) []*corev1.ConfigMap {
	t.Helper()
	objects := make([]*corev1.ConfigMap, n)
	var creates errgroup.Group
	creates.SetLimit(8)
	for i := range objects {
		objects[i] = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprintf("%s-%d", prefix, i)}}
		creates.Go(func() error { return cp.Client.Create(context.Background(), objects[i]) })
	}
	Must(t, creates.Wait())
	return objects
}

// Objects lists the ConfigMaps in the ring's namespace.
func (r *Ring) Objects() []metav1.PartialObjectMetadata {
	r.t.Helper()
	return r.cp.ListMetadata(r.t, "v1", "ConfigMap", r.Namespace)
}

// Assignments maps the name of each ConfigMap to its shard, or to "".
func (r *Ring) Assignments() map[string]string {
	r.t.Helper()
	shards := map[string]string{}
	for _, object := range r.Objects() {
		shards[object.Name] = object.Labels[r.ShardLabel()]
	}
	return shards
}

// ShardOf reads the shard label of any object.
func (r *Ring) ShardOf(object client.Object) string {
	r.t.Helper()
	return r.cp.Metadata(r.t, object).Labels[r.ShardLabel()]
}

// WaitUntilOn waits until each of the objects is labelled for shard.
func (r *Ring) WaitUntilOn(shard string, objects ...client.Object) {
	r.t.Helper()
	for _, object := range objects {
		Eventually(r.t, object.GetName()+" is on "+shard, func() error { return Equal(r.ShardOf(object), shard) })
	}
}

// WaitUntilSettled waits until every ConfigMap is on its owner among shards,
// none is being drained, and every child is with its owner.
func (r *Ring) WaitUntilSettled(shards ...string) {
	r.t.Helper()
	placement := NewTokenRing(shards...)
	Eventually(r.t, fmt.Sprintf("ring %s is settled on %v", r.Name, shards), func() error {
		return r.Settled(r.cp, func(name string) string { return placement.Owner(r.Key(name)) })
	})
}

// Settled is WaitUntilSettled's check for any cluster and placement. owner maps
// the name of a ConfigMap in the ring's namespace to its shard.
func (r *Ring) Settled(cluster *ControlPlane, owner func(name string) string) error {
	r.t.Helper()
	for _, kind := range []string{"ConfigMap", "Secret"} {
		var misplaced []string
		for _, object := range cluster.ListMetadata(r.t, "v1", kind, r.Namespace) {
			name := object.Name
			if kind == "Secret" {
				controller := metav1.GetControllerOf(&object)
				if controller == nil {
					continue
				}
				name = controller.Name
			}
			_, draining := object.Labels[r.DrainLabel()]
			if got, want := object.Labels[r.ShardLabel()], owner(name); got != want || draining {
				misplaced = append(misplaced, fmt.Sprintf("%s is on %q (draining: %t) and belongs on %q", object.Name, got, draining, want))
			}
		}
		if len(misplaced) > 0 {
			return fmt.Errorf("%d %ss are not settled: %s", len(misplaced), kind, misplaced[0])
		}
	}
	return nil
}
