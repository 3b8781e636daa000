package policy

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sharder/test/e2e/harness"
)

func TestThePolicyFollowsTheShardsAndGoesWithTheFieldOrTheRing(t *testing.T) {
	cp := sharedCluster(t)
	ring := newPolicyRing(t, cp, "")
	ring.waitUntilActive()
	ring.waitForStamps(ring.among("a", "b", "c"))
	for _, kind := range []string{policyKind, bindingKind} {
		owners := cp.Metadata(t, ring.policyObject(kind)).OwnerReferences
		if len(owners) != 1 || owners[0].UID != cp.Metadata(t, ring.Object()).UID {
			t.Errorf("the %s is owned by %v, and not by the ring", kind, owners)
		}
	}

	cp.Patch(t, ring.shards["a"].Lease(), fmt.Sprintf(`metadata: {annotations: {%s: "true"}}`, harness.CordonedAnnotation))
	ring.waitForStamps(ring.among("b", "c"))
	for _, shard := range ring.shards {
		shard.Release()
	}
	ring.waitForStamps(always(""))
	ring.join("d")
	ring.waitForStamps(always("d"))

	ring.Edit("admissionPolicy: null")
	ring.waitUntilPolicyIsGone()
	ring.WaitForStatus("has no condition on a policy", func(s harness.RingStatus) error {
		return harness.Equal(s.Condition("AdmissionPolicyActive") == nil, true)
	})

	ring.Edit("admissionPolicy: true")
	ring.waitUntilActive()
	cp.Delete(t, ring.Object())
	ring.waitUntilPolicyIsGone()
}

func TestAPolicyThatIsDeletedOrEditedIsRepaired(t *testing.T) {
	cp := sharedCluster(t)
	ring := newPolicyRing(t, cp, "")
	ring.waitForStamps(ring.among("a", "b", "c"))

	cp.Delete(t, ring.policyObject(bindingKind))
	policy := ring.policyObject(policyKind)
	cp.Patch(t, policy, "spec: {failurePolicy: Fail}")
	harness.Eventually(t, "both are as they were", func() error {
		return harness.Contains(cp.Kubectl(t, "get", policyKind+","+bindingKind, "--selector="+harness.RingLabel+"="+ring.Name,
			"--output=jsonpath={.items[*].kind} {.items[*].spec.failurePolicy}"), bindingKind, "Ignore")
	})
	cp.Delete(t, policy)
	harness.Eventually(t, "the policy is back", func() error {
		return harness.Contains(cp.Kubectl(t, "get", policyKind, "--output=name"), policy.GetName())
	})
	ring.waitForStamps(ring.among("a", "b", "c"))
}

func TestStampsGoOnWithoutASharderAndStaleOnesAreRepaired(t *testing.T) {
	cp := ownCluster(t)
	sharder := cp.StartSharder(t)
	ring := newPolicyRing(t, cp, "")
	before, after := ring.among("a", "b", "c"), ring.among("a", "b", "d")
	ring.waitForStamps(before)

	sharder.Kill()
	ring.shards["c"].Release()
	ring.join("d")
	objects := ring.CreateObjects("early", 30)
	harness.Must(t, ring.Settled(cp, before))

	// These are created while the new policy is on its way, and after the first sweep.
	sharder.Restart()
	harness.Eventually(t, "the new policy has taken effect", func() error {
		objects = append(objects, ring.CreateObjects(fmt.Sprint("late", len(objects)), 5)...)
		for _, object := range objects[len(objects)-5:] {
			if object.Labels[ring.ShardLabel()] == "d" {
				return nil
			}
		}
		return fmt.Errorf("nothing is stamped for d")
	})

	// A dead shard's objects just move, and a live shard is asked to let go.
	for _, object := range objects {
		if stamp := object.Labels[ring.ShardLabel()]; stamp != "c" && stamp != after(object.Name) {
			ring.shards[stamp].Acknowledge(object)
		}
	}
	ring.waitUntilPlaced(after)

	sharder.Kill()
	ring.Edit("admissionPolicy: false")
	sharder.Restart()
	ring.waitUntilPolicyIsGone()
}

func TestWithoutTheAPITheWatchDoesTheJob(t *testing.T) {
	t.Parallel()
	cp := harness.StartControlPlane(t, harness.Options{NoAdmissionPolicies: true})
	cp.StartSharder(t)
	ring := newPolicyRing(t, cp, "")
	ring.CreateObjects("web", 20)

	ring.waitUntilPlaced(ring.among("a", "b", "c"))
	ring.WaitForCondition("AdmissionPolicyActive", metav1.ConditionFalse, "PolicyUnavailable", "not served", "--feature-gates")
	ring.WaitForEvent("PolicyUnavailable", "not served")
	ring.WaitForCondition("Ready", metav1.ConditionTrue)
}

func TestWithoutThePermissionOnlyARingThatWantsAPolicySaysSo(t *testing.T) {
	cp := ownCluster(t)
	cp.Kubectl(t, "apply", "-f", harness.RepoPath("deploy", "rbac.yaml"))
	cp.Kubectl(t, "create", "clusterrole", "objects", "--verb=get,list,watch,patch", "--resource=configmaps,secrets")
	cp.Kubectl(t, "create", "clusterrolebinding", "objects", "--clusterrole=objects", "--serviceaccount=sharding-system:sharder")
	sharder := cp.StartSharder(t, "--kubeconfig="+cp.ServiceAccountKubeconfig(t, harness.SharderNamespace, "sharder"))

	plain := cp.NewRing(t, "")
	plain.ManualShard("a")
	plain.WaitForShards(1)
	harness.Consistently(t, 4*time.Second, "its look for a leftover is not refused", func() error {
		return harness.Equal(sharder.Metrics(t).Sum("requests_total", "code=403"), 0)
	})

	ring := newPolicyRing(t, cp, "")
	ring.CreateObjects("web", 20)
	ring.waitUntilPlaced(ring.among("a", "b", "c"))
	ring.WaitForCondition("AdmissionPolicyActive", metav1.ConditionFalse, "PolicyUnavailable", "grant get, create, patch and delete")

	cp.Kubectl(t, "apply", "-f", harness.RepoPath("deploy", "components", "admission-policy", "rbac.yaml"))
	ring.waitUntilActive()
	ring.waitForStamps(ring.among("a", "b", "c"))
	if plain.Status().Condition("AdmissionPolicyActive") != nil || len(cp.Events(t, "ControllerRing", plain.Name, "PolicyUnavailable")) > 0 {
		t.Errorf("a ring that wants no policy reports on one: %+v", plain.Status())
	}
}
