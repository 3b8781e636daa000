package policy

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sharder/test/e2e/harness"
)

const noChildren = "resources: [{group: \"\", resource: configmaps}]\n"

func (r *policyRing) nextLabel() string { return "next.alpha.sharding.timebertt.dev/" + r.Name }

// drainTowards pins object to shard, and waits until its drain names that shard.
func (r *policyRing) drainTowards(shard string, object *corev1.ConfigMap) {
	r.t.Helper()
	r.cp.Patch(r.t, object, fmt.Sprintf("metadata: {labels: {%s: %s}}", r.PinLabel(), shard))
	harness.Eventually(r.t, "the drain names "+shard, func() error {
		return harness.Equal(r.cp.Metadata(r.t, object).Labels[r.nextLabel()], shard)
	})
}

// labelsAfter is what admission makes of a change of labels. No sharder sees a dry run.
func (r *policyRing) labelsAfter(object *corev1.ConfigMap, labels string) map[string]string {
	r.t.Helper()
	admitted := r.ConfigMap(object.Name)
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata": {"labels": {%s}}}`, labels))
	harness.Must(r.t, r.cp.Client.Patch(context.Background(), admitted, patch, client.DryRunAll))
	return admitted.Labels
}

func (r *policyRing) acknowledgement() string {
	return fmt.Sprintf("%q: null, %q: null", r.ShardLabel(), r.DrainLabel())
}

func TestAMoveTakesTwoWritesAndFreesItsBudgetAtOnce(t *testing.T) {
	cp := sharedCluster(t)
	ring := newPolicyRing(t, cp, noChildren+"maxConcurrentDrains: 1")
	before, after := ring.among("a", "b", "c"), ring.among("b", "c")
	ring.waitForStamps(before)
	objects := slices.DeleteFunc(ring.CreateObjects("web", 21), func(o *corev1.ConfigMap) bool { return before(o.Name) != "a" })
	history := ring.History("ConfigMap")

	cp.Patch(t, ring.shards["a"].Lease(), fmt.Sprintf(`metadata: {annotations: {%s: "true"}}`, harness.CordonedAnnotation))
	harness.Eventually(t, "all objects have moved", func() error {
		for _, name := range ring.shards["a"].Draining() {
			ring.shards["a"].Acknowledge(ring.ConfigMap(name))
		}
		return ring.Settled(cp, after)
	})
	ring.waitUntilSettled()
	writes := history.Writes()
	harness.Must(t, harness.Equal(len(writes), 2*len(objects)))
	// A sharder that learnt of an acknowledgement only by reading the object would take 5 s each time.
	var gaps []time.Duration
	for i := 2; i < len(writes); i += 2 {
		gaps = append(gaps, writes[i].At.Sub(writes[i-2].At))
	}
	if slices.Sort(gaps); gaps[len(gaps)/2] > 4*time.Second {
		t.Errorf("the times from one drain to the next are %v", gaps)
	}
	for _, object := range ring.Objects() {
		harness.Must(t, harness.Equal(object.Labels, map[string]string{ring.ShardLabel(): after(object.Name)}))
	}
}

func TestOnlyAnAcknowledgementCarriesAnObjectOn(t *testing.T) {
	cp := ownCluster(t)
	sharder := cp.StartSharder(t)
	ring := newPolicyRing(t, cp, noChildren)
	ring.waitForStamps(ring.among("a", "b", "c"))
	object := ring.CreateObjects("web", 1)[0]
	holder := object.Labels[ring.ShardLabel()]
	next := otherThan(holder)
	ring.drainTowards(otherThan(next), object)
	ring.drainTowards(next, object)
	sharder.Kill()

	expect := func(write, labels, want string) {
		t.Helper()
		if got := ring.labelsAfter(object, labels)[ring.ShardLabel()]; got != want {
			t.Errorf("after %s the object is on %q, want %q", write, got, want)
		}
	}
	expect("an acknowledgement", ring.acknowledgement(), next)
	expect("a withdrawal that leaves the next shard", fmt.Sprintf("%q: null", ring.DrainLabel()), holder)
	expect("a move", fmt.Sprintf(`%q: "d", %q: null`, ring.ShardLabel(), ring.DrainLabel()), "d")
	expect("the loss of the shard label", fmt.Sprintf("%q: null", ring.ShardLabel()), "")
	expect("unlabelling", fmt.Sprintf("%s, %q: null", ring.acknowledgement(), ring.nextLabel()), "")

	cp.Patch(t, object, fmt.Sprintf("metadata: {labels: {%s: move-3f0c9a1d27b6e458}}", ring.DrainLabel()))
	expect("the acknowledgement of a mark", ring.acknowledgement(), "")
	cp.Patch(t, object, fmt.Sprintf("metadata: {labels: {%s: null}}", ring.DrainLabel()))
	expect("the loss of the shard label with a stale next shard", ring.acknowledgement(), "")
}

func TestAnObjectThatIsCarriedToADeadShardFailsOver(t *testing.T) {
	cp := ownCluster(t)
	sharder := cp.StartSharder(t)
	ring := newPolicyRing(t, cp, noChildren)
	byKey := ring.among("a", "b", "c")
	ring.waitForStamps(byKey)
	object := ring.CreateObjects("web", 1)[0]
	holder := byKey(object.Name)
	next := ring.shards[otherThan(holder)]
	ring.drainTowards(next.Name, object)

	sharder.Freeze()
	next.Release()
	ring.shards[holder].Acknowledge(object)
	harness.Must(t, harness.Equal(ring.ShardOf(object), next.Name))
	sharder.Thaw()

	ring.WaitUntilOn(holder, object)
	harness.Must(t, harness.Equal(*ring.WaitForState(next.Name, "dead").Spec.HolderIdentity, "shardlease-controller"))
}

func TestAnOwnerIsCarriedOnlyIfItHasNoChildren(t *testing.T) {
	cp := sharedCluster(t)
	ring := newPolicyRing(t, cp, "")
	before := ring.among("a", "b", "c")
	ring.waitForStamps(before)
	objects := slices.DeleteFunc(ring.CreateObjects("web", 30), func(o *corev1.ConfigMap) bool { return before(o.Name) != "a" })
	parent, childless := objects[0], objects[1]
	child := ring.realChildOf(parent)
	cp.Create(t, child)
	ring.WaitUntilOn("a", child)
	owners, children := ring.History("ConfigMap"), ring.History("Secret")

	cp.Patch(t, ring.shards["a"].Lease(), fmt.Sprintf(`metadata: {annotations: {%s: "true"}}`, harness.CordonedAnnotation))
	for _, object := range objects {
		ring.shards["a"].Acknowledge(object)
	}
	ring.waitUntilPlaced(ring.among("b", "c"))
	writes := map[string][]harness.Write{}
	for _, write := range owners.Writes() {
		writes[write.Name] = append(writes[write.Name], write)
	}
	harness.Must(t, harness.Equal([]int{len(writes[childless.Name]), len(writes[parent.Name])}, []int{2, 3}))
	if first := children.Writes()[0]; first.Revision > writes[parent.Name][2].Revision {
		t.Errorf("the owner arrived before its child: %+v, %+v", writes[parent.Name], first)
	}
}

func TestNothingIsCarriedInARingThatMovesWholeFamilies(t *testing.T) {
	cp := sharedCluster(t)
	for _, spec := range []string{"partitionBy: RootOwner", "childrenLeadTime: 1s"} {
		ring := newPolicyRing(t, cp, noChildren+spec)
		ring.waitForStamps(ring.among("a", "b", "c"))
		object := ring.CreateObjects("web", 1)[0]
		ring.drainTowards(otherThan(object.Labels[ring.ShardLabel()]), object)
		harness.Must(t, harness.Equal(ring.labelsAfter(object, ring.acknowledgement())[ring.ShardLabel()], ""))
	}
}
