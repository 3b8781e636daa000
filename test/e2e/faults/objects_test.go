package faults

import (
	"fmt"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sharder/test/e2e/harness"
)

func TestCRDIsDeletedAndRecreated(t *testing.T) {
	t.Parallel()
	cp, _ := harness.Shared(t)
	crd := cp.InstallCRD(t, "faults.test", "Widget", "v1")
	ring := ringOfOne(t, cp, `resources: [{group: faults.test, resource: widgets}, {group: "", resource: configmaps}]`)
	newWidget := func(version string) *unstructured.Unstructured {
		return cp.CreateCustom(t, "faults.test/"+version, "Widget", ring.Namespace, "widget")
	}
	ring.WaitUntilOn("a", newWidget("v1"))

	cp.Delete(t, crd)
	ring.WaitForCondition("Ready", metav1.ConditionFalse, "widgets.faults.test", "not served")
	expectService(t, cp, ring)

	cp.InstallCRD(t, "faults.test", "Widget", "v2")
	ring.WaitUntilOn("a", newWidget("v2"))
	ring.WaitForCondition("Ready", metav1.ConditionTrue)
}

func TestNamespaceIsDeletedAndRecreated(t *testing.T) {
	t.Parallel()
	cp, _ := harness.Shared(t)
	selected := map[string]string{"recreated": "yes"}
	ring := cp.NewRing(t, "namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: null, recreated: 'yes'}}")
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: ring.Namespace}}
	cp.Patch(t, namespace, "metadata: {labels: {recreated: 'yes'}}")
	shard := ring.ManualShard("a")
	ring.CreateObjects("object", 10)
	ring.WaitUntilSettled("a")

	// This is what the namespace controller would do. The Lease goes too.
	shard.Crash()
	cp.Delete(t, namespace)
	for _, kind := range []client.Object{&corev1.ConfigMap{}, &coordinationv1.Lease{}} {
		harness.Must(t, cp.Client.DeleteAllOf(ctx, kind, client.InNamespace(ring.Namespace)))
	}
	_, err := cp.Clientset.CoreV1().Namespaces().Finalize(ctx,
		&corev1.Namespace{ObjectMeta: cp.Metadata(t, namespace).ObjectMeta}, metav1.UpdateOptions{})
	harness.Must(t, err)
	ring.WaitForShards(0)

	cp.CreateNamespace(t, ring.Namespace, selected)
	harness.Eventually(t, "the namespace takes objects again", func() error {
		return cp.Client.Create(ctx, ring.ConfigMap("first"))
	})
	ring.CreateObjects("object", 10)
	ring.ManualShard("b")
	ring.WaitUntilSettled("b")
}

func TestRingIsDeletedAndRecreatedInMidDrain(t *testing.T) {
	t.Parallel()
	cp, _ := harness.Shared(t)
	ring := cp.NewRing(t, "")
	a := ring.ManualShard("a")
	ring.CreateObjects("object", 20)
	ring.WaitUntilSettled("a")
	ring.ManualShard("b")
	placement := harness.NewTokenRing("a", "b")
	var moving []string
	for _, object := range ring.Objects() {
		if placement.Owner(ring.Key(object.Name)) == "b" {
			moving = append(moving, object.Name)
		}
	}
	harness.Eventually(t, "the drains are asked for", func() error { return harness.Equal(a.Draining(), moving) })

	cp.Delete(t, ring.Object())
	a.Acknowledge(ring.ConfigMap(moving[0]))
	ring.Create("")

	ring.WaitUntilOn("b", ring.ConfigMap(moving[0]))
	harness.Must(t, harness.Equal(a.Draining(), moving[1:]))
	for _, name := range moving[1:] {
		a.Acknowledge(ring.ConfigMap(name))
	}
	ring.WaitUntilSettled("a", "b")
}

func restoredBackup(t *testing.T, cp *harness.ControlPlane) {
	// An object that arrives on the wrong live shard is found by the periodic sweep.
	cp.StartSharder(t, "--config="+harness.WriteFile(t, "config.yaml", []byte(`
apiVersion: config.sharding.timebertt.dev/v1alpha1
kind: SharderConfig
controller: {sharder: {syncPeriod: 5s}}`)))
	ring := cp.NewRing(t, "")
	ring.StartShard("a", patientShard)
	ring.StartShard("b", patientShard)
	ring.WaitForShards(2)

	shard, drain := ring.ShardLabel(), ring.DrainLabel()
	for i, labels := range []map[string]string{
		{shard: "a"}, {shard: "b", drain: "true"}, {shard: "long-gone"}, {shard: "long-gone", drain: "true"}, {shard: ""}, {drain: "true"},
	} {
		for j := range 5 {
			owner := ring.ConfigMap(fmt.Sprintf("restored-%d-%d", i, j))
			owner.Labels = labels
			// Children may come first, and name the uid that their owner used to have.
			child := childOf(ring, owner.Name, metav1.OwnerReference{APIVersion: "v1", Kind: "ConfigMap", Name: owner.Name, UID: "old"})
			child.Labels = map[string]string{shard: labels[shard]}
			cp.Create(t, child)
			cp.Create(t, owner)
		}
	}

	ring.WaitUntilSettled("a", "b")
	ring.CheckNoOverlap()
}

func TestPolicyRejectsThePatchesOfSomeObjects(t *testing.T) {
	t.Parallel()
	cp, _ := harness.Shared(t)
	ring := cp.NewRing(t, "")
	version := harness.ValidatingPolicyVersion(cp.Version)
	policy := cp.Apply(t, fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/%[2]s
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [configmaps]}]
  validations: [{expression: "!object.metadata.name.startsWith('frozen')", message: change freeze}]
---
apiVersion: admissionregistration.k8s.io/%[2]s
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}`, ring.Name, version))
	// There are more of them than the sharder has requests in flight.
	frozen := ring.CreateObjects("frozen", 150)
	harness.Eventually(t, "the policy is in force", func() error {
		if err := cp.Client.Update(ctx, frozen[0], client.DryRunAll); !apierrors.IsInvalid(err) {
			return fmt.Errorf("an update ends with %v", err)
		}
		return nil
	})

	ring.ManualShard("a")
	ring.WaitForEvent("PatchRejected", "frozen-", "change freeze")
	for _, object := range ring.CreateObjects("free", 50) {
		ring.WaitUntilOn("a", object)
	}
	harness.Must(t, harness.Equal(ring.ShardOf(frozen[0]), ""))

	cp.Delete(t, policy[1])
	ring.WaitUntilSettled("a")
}

func TestAnotherWriterKeepsDroppingTheLabel(t *testing.T) {
	t.Parallel()
	cp, _ := harness.Shared(t)
	ring := ringOfOne(t, cp, "")
	object := newObject(t, cp, ring)

	var repairs int
	var slowest time.Duration
	for ; slowest < 3*time.Second; repairs++ {
		if repairs == 30 {
			t.Fatalf("no backoff: the slowest of %d repairs took %v", repairs, slowest)
		}
		replacement := ring.ConfigMap(object.Name)
		replacement.Data = map[string]string{"round": fmt.Sprint(repairs)}
		began := time.Now()
		harness.Must(t, cp.Client.Update(ctx, replacement, client.FieldOwner("stubborn-operator")))
		ring.WaitUntilOn("a", object)
		// A busy machine can make one of the first repairs look like backoff.
		if repairs > 3 {
			slowest = max(slowest, time.Since(began))
		}
	}

	ring.WaitForEvent("LabelOverwritten", object.Name, "stubborn-operator")
}
