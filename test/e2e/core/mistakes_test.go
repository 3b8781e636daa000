package core

import (
	"cmp"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"sharder/test/e2e/harness"
)

// waitForHint waits for a hint's Event, and checks that the ring's status says nothing of it.
func waitForHint(t *testing.T, ring *harness.Ring, reason string, texts ...string) {
	t.Helper()
	harness.Must(t, harness.Equal(ring.WaitForEvent(reason, texts...).Type, corev1.EventTypeNormal))
	ring.WaitForCondition("Ready", metav1.ConditionTrue, "the ring's resources are being sharded")
}

func TestALeaseForARingThatDoesNotExistIsNamed(t *testing.T) {
	cp, ring := sharedRing(t, "")
	manualShards(ring, "a")
	slip := "x" + ring.Name
	lease := ring.Lease("lost", harness.LeaseDuration)
	lease.Labels = map[string]string{"alpha.sharding.timebertt.dev/controllerring": slip}
	cp.Create(t, lease)

	said := []string{fmt.Sprintf("the ring %q, which does not exist", slip), fmt.Sprintf("did you mean %q?", ring.Name)}
	cp.WaitForEvent(t, "Lease", "lost", "UnknownRing", said...)
	waitForHint(t, ring, "UnknownRing", said...)
}

func TestAHolderThatIsNotTheLeasesNameIsAProblem(t *testing.T) {
	cp, ring := sharedRing(t, "")
	lease := ring.Lease("misheld", harness.LeaseDuration)
	lease.Spec.HolderIdentity = ptr.To("misheld_8f3a")
	cp.Create(t, lease)

	cp.WaitForEvent(t, "Lease", "misheld", "InvalidLease", `"misheld_8f3a"`, "the holder must equal the Lease's name")
	ring.WaitForCondition("Ready", metav1.ConditionTrue, "the holder must equal the Lease's name")
}

func TestSelectorsThatMatchNothingAreNamed(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ spec, namespace, said string }{
		"objects":     {"objectSelector: {matchLabels: {tier: wbe}}", "", "spec.objectSelector (tier in (wbe)) leaves out 3 objects"},
		"namespaces":  {"namespaceSelector: {matchLabels: {team: wbe}}", "", "team in (wbe)) leaves out 3 objects"},
		"kube-system": {"namespaceSelector: null", "kube-system", "(kube-system,sharding-system)) leaves out 3 objects; set spec.namespaceSelector"},
	} {
		t.Run(name, func(t *testing.T) {
			cp, ring := preparedRing(t)
			w := widgetsOf(ring)
			w.install(t, cp, "Namespaced")
			for i := range 3 {
				w.create(t, cp, cmp.Or(test.namespace, ring.Namespace), fmt.Sprint("w", i))
			}
			ring.Create(fmt.Sprintf("resources: [{group: %s, resource: widgets}]\n%s", w.group, test.spec))
			manualShards(ring, "a")
			waitForHint(t, ring, "NothingSelected", test.said)
		})
	}
}

func TestAChildWhoseOwnerIsNoControllerIsNamed(t *testing.T) {
	cp, ring := sharedRing(t, "")
	manualShards(ring, "a")
	child := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: ring.Namespace, Name: "child"}}
	setController(t, cp, ring.CreateObjects("app", 1)[0], child)
	child.OwnerReferences[0].Controller = nil
	cp.Create(t, child)
	waitForHint(t, ring, "NoControllerReference", ring.Namespace+"/child", "controller: true", "no shard will see it")
}

func TestAPinThatNamesNoShardIsNamed(t *testing.T) {
	cp, ring := sharedRing(t, "")
	manualShards(ring, "shard-0")
	object := ring.CreateObjects("app", 1)[0]
	ring.WaitUntilOn("shard-0", object)
	setLabel(t, cp, object, ring.PinLabel(), "shard0")
	waitForHint(t, ring, "UnknownPin", object.Name, `pinned to "shard0"`, `is on "shard-0"`)
}

func TestAWeightThatHasNoEffectIsNamed(t *testing.T) {
	cp, ring := sharedRing(t, "")
	cp.Patch(t, manualShards(ring, "a")["a"].Lease(), `metadata: {annotations: {alpha.sharding.timebertt.dev/weight: "3"}}`)
	waitForHint(t, ring, "WeightIgnored", `shard "a"`, "no effect under algorithm: Ring")
}

func TestARingWithNoResourcesIsNamed(t *testing.T) {
	_, ring := sharedRing(t, "resources: null")
	manualShards(ring, "a")
	waitForHint(t, ring, "NoResources", "has no resources")
}

func TestAResourceInTheWrongGroupIsToldItsGroup(t *testing.T) {
	_, ring := sharedRing(t, `resources: [{group: "", resource: deployments}, {group: apps, resource: secrets}, {group: "", resource: gadgets}]`)
	ring.WaitForCondition("Ready", metav1.ConditionFalse,
		`deployments is not served; it is in the group "apps"`,
		`secrets.apps is not served; it is in the group ""`,
		"gadgets is not served; correct its group and name")
}
