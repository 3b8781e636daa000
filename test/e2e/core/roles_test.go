package core

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sharder/test/e2e/harness"
)

func testRolesInPlaceOfAClusterRole(t *testing.T, cp *harness.ControlPlane) {
	kubeconfig := cp.ServiceAccountKubeconfig(t, "default", "tenant")
	cp.Kubectl(t, "create", "clusterrole", "tenant", "--verb=*",
		"--resource=controllerrings,controllerrings/status,leases,mutatingwebhookconfigurations,events")
	cp.Kubectl(t, "create", "clusterrolebinding", "tenant", "--clusterrole=tenant", "--serviceaccount=default:tenant")
	grant := func(namespace string) {
		cp.Kubectl(t, "-n", namespace, "create", "role", "sharder", "--verb=get,list,watch,patch", "--resource=configmaps,secrets")
		cp.Kubectl(t, "-n", namespace, "create", "rolebinding", "sharder", "--role=sharder", "--serviceaccount=default:tenant")
	}
	sharder := cp.StartSharder(t, "--kubeconfig="+kubeconfig)

	for _, spec := range []string{"", "childrenLeadTime: 100ms"} {
		ring := cp.PrepareRing(t, "")
		late := cp.CreateNamespace(t, ring.Name+"-late", nil).Name
		grant(ring.Namespace)
		ring.Create(fmt.Sprintf("%s\nnamespaceSelector: {matchLabels: null, matchExpressions: "+
			"[{key: kubernetes.io/metadata.name, operator: In, values: [%s, %s]}]}", spec, ring.Namespace, late))
		a := ring.ManualShard("a")
		family := func(namespace string) []client.Object {
			owner := cp.CreateConfigMaps(t, namespace, "app", 1)[0]
			return []client.Object{owner, createChild(t, cp, owner, namespace, "child")}
		}
		first, second := family(ring.Namespace), family(late)

		t.Log("A namespace with no Role is named, and holds up no other.")
		ring.WaitForCondition("Ready", metav1.ConditionFalse, fmt.Sprintf("secrets in namespace %q", late))
		ring.WaitUntilOn("a", first...)
		if message := ring.Status().Condition("Ready").Message; strings.Count(message, "forbidden") != 2 {
			t.Errorf("the ring should name two resources in one namespace, and says: %s", message)
		}

		grant(late)
		ring.WaitForCondition("Ready", metav1.ConditionTrue)
		ring.WaitUntilOn("a", second...)

		t.Log("Families move with a pin, and fail over.")
		b := ring.ManualShard("b")
		setLabel(t, cp, first[0], ring.PinLabel(), "b")
		harness.Eventually(t, "the owner is drained", func() error { return harness.Equal(len(a.Draining()), 1) })
		a.Acknowledge(first[0])
		ring.WaitUntilOn("b", first...)
		a.Release()
		ring.WaitUntilOn("b", second...)
		waitForMetric(t, sharder, 4, shardObjects, "controllerring="+ring.Name, "shard=b")
		b.Release()
	}
}
