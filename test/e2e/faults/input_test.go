package faults

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"sharder/test/e2e/harness"
)

func childOf(ring *harness.Ring, name string, controller metav1.OwnerReference) *corev1.Secret {
	controller.Controller = ptr.To(true)
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
		Namespace: ring.Namespace, Name: name, OwnerReferences: []metav1.OwnerReference{controller}}}
}

func TestNamesAtTheirLimits(t *testing.T) {
	t.Parallel()
	cp, _ := harness.Shared(t)
	ring := cp.PrepareRing(t, strings.Repeat("n", 63))
	ring.Name = "0.dotted-" + strings.Repeat("r", 54)
	// RBAC objects may have nearly any name.
	ring.Create(`resources: [{group: rbac.authorization.k8s.io, resource: roles, controlledResources: [{group: "", resource: secrets}]}]`)
	shards := []string{strings.Repeat("s", 63), "1.2", "in", "notin", "null"}
	for _, shard := range shards {
		ring.ManualShard(shard)
	}
	ring.WaitForShards(len(shards))

	placement := harness.NewTokenRing(shards...)
	for i, name := range []string{
		strings.Repeat("o", 253), strings.Repeat("p", 2000), "system:a b", "a?watch=1&b#c", "a+b;c=d,e", `"quoted\"`, "...", "größe-日本-🙂", "line\nbreak\x1b[2J", "{{$(x)}}",
	} {
		role := &rbacv1.Role{ObjectMeta: metav1.ObjectMeta{Namespace: ring.Namespace, Name: name}}
		cp.Create(t, role)
		child := childOf(ring, fmt.Sprint("child-", i), metav1.OwnerReference{APIVersion: "rbac.authorization.k8s.io/v1", Kind: "Role", Name: name, UID: role.UID})
		cp.Create(t, child)
		ring.WaitUntilOn(placement.Owner(harness.Key(rbacv1.GroupName, "Role", ring.Namespace, name)), role, child)
	}
}

func largestObjects(t *testing.T, cp *harness.ControlPlane) {
	sharder := cp.StartSharder(t)
	ring := cp.NewRing(t, "")
	// Together their metadata is more than fits in one reply.
	note := "s3cr3t" + strings.Repeat("x", 255<<10)
	create := func(name string) {
		object := ring.ConfigMap(name)
		object.Annotations = map[string]string{"note": note}
		cp.Create(t, object)
	}
	for i := range 70 {
		create(fmt.Sprint("listed-", i))
	}
	ring.ManualShard("a")
	ring.WaitUntilOn("a", ring.ConfigMap("listed-9"))
	create("watched")

	ring.WaitUntilSettled("a")
	if strings.Contains(sharder.Log(), "s3cr3t") {
		t.Error("an annotation is in the log")
	}
}

func TestOwnerReferencesThatLeadNowhere(t *testing.T) {
	t.Parallel()
	cp, _ := harness.Shared(t)
	ring := cp.NewRing(t, "")
	ring.ManualShard("a")
	ring.ManualShard("b")
	ring.WaitForShards(2)
	uncontrolled := childOf(ring, "uncontrolled", metav1.OwnerReference{APIVersion: "v1", Kind: "ConfigMap", Name: "x", UID: "1"})
	uncontrolled.OwnerReferences[0].Controller = ptr.To(false)
	cp.Create(t, uncontrolled)

	placement := harness.NewTokenRing("a", "b")
	for i, owner := range []struct{ group, kind, name string }{
		{"", "ConfigMap", "missing"},
		{"", "ConfigMap", ".."},
		{"", "ConfigMap", "../secrets/uncontrolled"},
		{"", "ConfigMap", "a%2Fb?c#d"},
		{"", "ConfigMap", strings.Repeat("long", 20_000)},
		{"", "configmap", "lower-case"},
		{"", "Secret", "child-6"}, // Itself.
		{"nowhere.test", "No Such Kind", "x"},
	} {
		child := childOf(ring, fmt.Sprint("child-", i), metav1.OwnerReference{
			APIVersion: strings.TrimPrefix(owner.group+"/v1", "/"), Kind: owner.kind, Name: owner.name, UID: "1"})
		cp.Create(t, child)
		ring.WaitUntilOn(placement.Owner(harness.Key(owner.group, owner.kind, ring.Namespace, owner.name)), child)
	}
	harness.Must(t, harness.Equal(ring.ShardOf(uncontrolled), ""))
}

func TestLeasesWithOddValues(t *testing.T) {
	t.Parallel()
	cp, _ := harness.Shared(t)
	ring := ringOfOne(t, cp, "")
	create := func(name string, change func(*coordinationv1.LeaseSpec)) {
		lease := ring.Lease(name, 2*time.Second)
		change(&lease.Spec)
		cp.Create(t, lease)
	}
	year := func(year int) *metav1.MicroTime {
		return &metav1.MicroTime{Time: time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC)}
	}
	create("empty", func(s *coordinationv1.LeaseSpec) { *s = coordinationv1.LeaseSpec{} })
	create("holder-only", func(s *coordinationv1.LeaseSpec) { *s = coordinationv1.LeaseSpec{HolderIdentity: s.HolderIdentity} })
	create("future", func(s *coordinationv1.LeaseSpec) { s.RenewTime = year(9999) })
	create("worn-out", func(s *coordinationv1.LeaseSpec) { s.LeaseTransitions = ptr.To[int32](math.MaxInt32) })
	create("eternal", func(s *coordinationv1.LeaseSpec) {
		s.RenewTime, s.LeaseDurationSeconds = year(1971), ptr.To[int32](math.MaxInt32)
	})

	// Only our own clock counts, and a Lease that states nothing lasts 15 s.
	ring.WaitForState("holder-only", "ready")
	for _, shard := range []string{"empty", "future", "worn-out", "holder-only"} {
		ring.WaitForState(shard, "dead")
	}
	ring.WaitForState("eternal", "ready")
	ring.WaitForShards(2)
	ring.CreateObjects("object", 10)
	ring.WaitUntilSettled("a", "eternal")
}

func TestLeasesThatCannotBeShards(t *testing.T) {
	t.Parallel()
	cp, _ := harness.Shared(t)
	ring := ringOfOne(t, cp, "")
	ring.WaitForShards(1)

	twin := ring.Lease("a", time.Hour)
	twin.Namespace = cp.CreateNamespace(t, "twin-of-"+ring.Namespace, nil).Name
	for _, lease := range []*coordinationv1.Lease{
		ring.Lease(strings.Repeat("x", 64), time.Hour), // Too long for a label's value.
		ring.Lease(strings.Repeat("y", 253), time.Hour),
		ring.Lease("shardlease-controller", time.Hour), // A fence would look like its own holder.
		twin,
	} {
		cp.Create(t, lease)
		cp.WaitForEvent(t, "Lease", lease.Name, "InvalidLease")
	}

	ring.CreateObjects("object", 10)
	ring.WaitUntilSettled("a")
}
