// Package policy tests spec.admissionPolicy: the API server labels new objects by itself.
package policy

import (
	"context"
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sharder/test/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	withPolicy  = "algorithm: Rendezvous\nadmissionPolicy: true\n"
	policyGroup = "admissionregistration.k8s.io"
	policyKind  = "MutatingAdmissionPolicy"
	bindingKind = "MutatingAdmissionPolicyBinding"
)

// policyRing is a ring that has asked for a policy, and its shards.
type policyRing struct {
	*harness.Ring
	t      *testing.T
	cp     *harness.ControlPlane
	shards map[string]*harness.ManualShard
}

func needPolicies(t *testing.T, cp *harness.ControlPlane) {
	t.Helper()
	if !harness.ServesAdmissionPolicies(cp.Version) {
		t.Skipf("Kubernetes %v serves no MutatingAdmissionPolicy; TestWithoutTheAPITheWatchDoesTheJob covers it", cp.Version)
	}
}

// newPolicyRing creates a ring with the shards a, b and c. spec is further YAML.
func newPolicyRing(t *testing.T, cp *harness.ControlPlane, spec string) *policyRing {
	t.Helper()
	r := &policyRing{cp.PrepareRing(t, ""), t, cp, map[string]*harness.ManualShard{}}
	r.join("a", "b", "c")
	r.Create(withPolicy + spec)
	return r
}

func sharedCluster(t *testing.T) *harness.ControlPlane {
	t.Helper()
	t.Parallel()
	cp, _ := harness.Shared(t)
	needPolicies(t, cp)
	return cp
}

func ownCluster(t *testing.T) *harness.ControlPlane {
	t.Helper()
	t.Parallel()
	cp := harness.StartControlPlane(t, harness.Options{})
	needPolicies(t, cp)
	return cp
}

func (r *policyRing) join(names ...string) {
	for _, name := range names {
		r.shards[name] = r.ManualShard(name)
	}
}

// stamp is the shard that admission gives to object. No sharder sees a dry run.
func (r *policyRing) stamp(object client.Object) string {
	r.t.Helper()
	return r.stampAs(r.cp.Client, object)
}

func (r *policyRing) stampAs(creator client.Client, object client.Object) string {
	r.t.Helper()
	admitted := object.DeepCopyObject().(client.Object)
	harness.Must(r.t, creator.Create(context.Background(), admitted, client.DryRunAll))
	return admitted.GetLabels()[r.ShardLabel()]
}

// waitForStamps waits until new ConfigMaps get the shard that owner names.
func (r *policyRing) waitForStamps(owner func(name string) string) {
	r.t.Helper()
	harness.Eventually(r.t, "admission places new objects as expected", func() error {
		for i := range 40 {
			name := fmt.Sprint("probe-", i)
			if err := harness.Equal(r.stamp(r.ConfigMap(name)), owner(name)); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
		return nil
	})
}

// among places the ring's ConfigMaps on shards.
func (r *policyRing) among(shards ...string) func(name string) string {
	placement := harness.NewRendezvous(shards...)
	return func(name string) string { return placement.Owner(r.Key(name)) }
}

func always(shard string) func(string) string { return func(string) string { return shard } }

// policyObject names the ring's policy or binding.
func (r *policyRing) policyObject(kind string) *unstructured.Unstructured {
	r.t.Helper()
	mapping, err := r.cp.Client.RESTMapper().RESTMapping(schema.GroupKind{Group: policyGroup, Kind: kind})
	harness.Must(r.t, err)
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(mapping.GroupVersionKind)
	object.SetName(r.Name + ".sharding.timebertt.dev")
	return object
}

func (r *policyRing) waitUntilPolicyIsGone() {
	r.t.Helper()
	harness.Eventually(r.t, "the policy and its bindings are gone", func() error {
		return harness.Equal(r.cp.Kubectl(r.t, "get", policyKind+","+bindingKind, "--selector="+harness.RingLabel+"="+r.Name,
			"--ignore-not-found", "--output=name"), "")
	})
}

// waitUntilSettled waits until the sharder has nothing left to do for the ring.
func (r *policyRing) waitUntilSettled() {
	r.t.Helper()
	_, sharder := harness.Shared(r.t)
	harness.Output(r.t, sharder.CtlCommand(r.t, "wait", r.Name))
}

// keepsLeavingToTheWatch outlasts an update of the policy.
func (r *policyRing) keepsLeavingToTheWatch(object client.Object) {
	r.t.Helper()
	harness.Consistently(r.t, 2*time.Second, "admission gives the object no shard", func() error { return harness.Equal(r.stamp(object), "") })
}

func (r *policyRing) waitUntilActive() {
	r.t.Helper()
	r.WaitForCondition("AdmissionPolicyActive", metav1.ConditionTrue, "PolicyApplied")
}

// waitUntilPlaced waits until the stored ConfigMaps are where owner says.
func (r *policyRing) waitUntilPlaced(owner func(name string) string) {
	r.t.Helper()
	harness.Eventually(r.t, "the ring is settled", func() error { return r.Settled(r.cp, owner) })
}
