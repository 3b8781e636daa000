package policy

import (
	"context"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sharder/test/e2e/harness"
)

// pod acts as the Pod of that name.
func (r *policyRing) pod(namespace, name string) client.Client {
	r.t.Helper()
	asPod, err := client.New(r.cp.PodConfig(r.t, namespace, name), client.Options{Mapper: r.cp.Client.RESTMapper()})
	harness.Must(r.t, err)
	return asPod
}

// controlledBy is the metadata of an object with a generated name.
func (r *policyRing) controlledBy(apiVersion, kind, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: r.Namespace, GenerateName: "child-", OwnerReferences: []metav1.OwnerReference{
		{APIVersion: "v1", Kind: "ConfigMap", Name: "bystander", UID: "bystander"},
		{APIVersion: apiVersion, Kind: kind, Name: name, UID: "controller", Controller: ptr.To(true)},
	}}
}

func (r *policyRing) childOf(configMap string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: r.controlledBy("v1", "ConfigMap", configMap)}
}

// waitForChildStamps waits until the children that creator makes get the shard that owner names.
func (r *policyRing) waitForChildStamps(creator client.Client, owner func(name string) string) {
	r.t.Helper()
	harness.Eventually(r.t, "admission places new children as expected", func() error {
		for i := range 20 {
			name := fmt.Sprint("owner-", i)
			if err := harness.Equal(r.stampAs(creator, r.childOf(name)), owner(name)); err != nil {
				return fmt.Errorf("the child of %s: %w", name, err)
			}
		}
		return nil
	})
}

func otherThan(shard string) string { return map[string]string{"a": "b", "b": "c", "c": "a"}[shard] }

func TestAChildGoesToTheShardThatCreatesItOrElseWhereItsOwnersKeyFalls(t *testing.T) {
	cp := sharedCluster(t)
	ring := newPolicyRing(t, cp, "")
	byKey := ring.among("a", "b", "c")
	shard := ring.pod(ring.Namespace, "b")
	// One namespace's name begins with the other's.
	namesake := ring.pod(cp.CreateNamespace(t, ring.Namespace+"-other", nil).Name, "b")
	others := []client.Client{cp.Client, namesake, ring.pod(ring.Namespace, "no-shard")}
	ring.waitForChildStamps(shard, always("b"))
	for _, creator := range others {
		ring.waitForChildStamps(creator, byKey)
	}

	// These are not the shard's to keep.
	harness.Must(t, harness.Equal(ring.stampAs(shard, &corev1.Secret{ObjectMeta: ring.ConfigMap("alone").ObjectMeta}), ""))
	placement := harness.NewRendezvous("a", "b", "c")
	for _, name := range oddNames(20) {
		foreign := &corev1.Secret{ObjectMeta: ring.controlledBy("example.com/v1", "ConfigMap", name)}
		harness.Must(t, harness.Equal(ring.stampAs(shard, foreign), placement.Owner(harness.Key("example.com", "ConfigMap", ring.Namespace, name))))
	}
	for _, name := range oddNames(20) {
		harness.Must(t, harness.Equal(ring.stamp(ring.childOf(name)), byKey(name)))
	}

	// Under a pin, only the creator says where an owner is.
	pinned := ring.ConfigMap("pinned")
	pinned.Labels = map[string]string{ring.PinLabel(): otherThan(byKey("pinned"))}
	cp.Create(t, pinned)
	for _, creator := range others {
		ring.waitForChildStamps(creator, always(""))
	}
	ring.waitForChildStamps(shard, always("b"))
	cp.Delete(t, pinned)
	ring.waitForChildStamps(cp.Client, byKey)

	ring.Edit("paused: true")
	ring.waitForChildStamps(cp.Client, always(""))
}

func TestACordonedShardKeepsItsChildrenUntilItHasLetGo(t *testing.T) {
	cp := sharedCluster(t)
	ring := newPolicyRing(t, cp, "")
	ring.waitForChildStamps(cp.Client, ring.among("a", "b", "c"))
	owner := ring.ConfigMap("web")
	cp.Create(t, owner)
	holder := ring.shards[owner.Labels[ring.ShardLabel()]]
	rest := ring.among(otherThan(holder.Name), otherThan(otherThan(holder.Name)))

	cp.Patch(t, holder.Lease(), fmt.Sprintf(`metadata: {annotations: {%s: "true"}}`, harness.CordonedAnnotation))
	ring.waitForStamps(rest)
	ring.waitForChildStamps(cp.Client, always(""))
	child := ring.realChildOf(owner)
	harness.Must(t, ring.pod(ring.Namespace, holder.Name).Create(context.Background(), child))
	harness.Must(t, harness.Equal(child.Labels[ring.ShardLabel()], holder.Name))

	holder.Acknowledge(owner)
	ring.WaitUntilOn(rest("web"), owner, child)
	ring.waitForChildStamps(cp.Client, rest)
}

func (r *policyRing) realChildOf(owner *corev1.ConfigMap) *corev1.Secret {
	child := r.childOf(owner.Name)
	child.OwnerReferences[1].UID = owner.UID
	return child
}

func TestAChildThatWasStampedJustAfterTheFirstPinJoinsItsOwner(t *testing.T) {
	cp := ownCluster(t)
	sharder := cp.StartSharder(t)
	ring := newPolicyRing(t, cp, "")
	byKey := ring.among("a", "b", "c")
	ring.waitForChildStamps(cp.Client, byKey)

	sharder.Freeze()
	owner, pin := ring.ConfigMap("web"), otherThan(byKey("web"))
	owner.Labels = map[string]string{ring.PinLabel(): pin}
	cp.Create(t, owner)
	child := ring.realChildOf(owner)
	cp.Create(t, child)
	sharder.Thaw()
	harness.Must(t, harness.Equal(child.Labels[ring.ShardLabel()], byKey("web")))
	ring.WaitUntilOn(pin, owner, child)
}

func TestTheObjectSelectorIsForOwnersAndNotForTheirChildren(t *testing.T) {
	cp := sharedCluster(t)
	ring := newPolicyRing(t, cp, `objectSelector: {matchLabels: {sharded: "yes"}}`)
	ring.waitForChildStamps(ring.pod(ring.Namespace, "b"), always("b"))
	ring.waitForStamps(always(""))
	ring.waitUntilSettled()
	ring.keepsLeavingToTheWatch(ring.childOf("web"))
}

func TestUnderRootOwnerAMemberIsNeverPlacedByItsOwnKey(t *testing.T) {
	cp := sharedCluster(t)
	ring := newPolicyRing(t, cp, `
partitionBy: RootOwner
resources:
- {group: "", resource: serviceaccounts, controlledResources: [{group: "", resource: configmaps}]}
- {group: "", resource: configmaps, controlledResources: [{group: "", resource: secrets}]}
- {group: absent.example.com, resource: things}`)
	ring.waitForStamps(ring.among("a", "b", "c"))
	placement, shard := harness.NewRendezvous("a", "b", "c"), ring.pod(ring.Namespace, "b")
	for i := range 12 {
		name := fmt.Sprint("member-", i)
		named := func(apiVersion, kind string) metav1.ObjectMeta {
			meta := ring.controlledBy(apiVersion, kind, "owner-"+name)
			meta.Name = name
			return meta
		}
		ownKey := placement.Owner(ring.Key(name))
		for what, c := range map[string]struct {
			object           client.Object
			byShard, byOther string
		}{
			"a member below a member":          {&corev1.ConfigMap{ObjectMeta: named("v1", "ConfigMap")}, "b", ""},
			"a member below a child":           {&corev1.ConfigMap{ObjectMeta: named("v1", "Secret")}, "b", ""},
			"a child below a member":           {&corev1.Secret{ObjectMeta: named("v1", "ConfigMap")}, "b", ""},
			"a child below a child":            {&corev1.Secret{ObjectMeta: named("v1", "Secret")}, "b", ""},
			"a member that is not declared":    {&corev1.ServiceAccount{ObjectMeta: named("v1", "ConfigMap")}, "", ""},
			"what may be a member":             {&corev1.ConfigMap{ObjectMeta: named("absent.example.com/v1", "Thing")}, "", ""},
			"a root with a foreign controller": {&corev1.ConfigMap{ObjectMeta: named("apps/v1", "Deployment")}, ownKey, ownKey},
		} {
			if got := []string{ring.stampAs(shard, c.object), ring.stamp(c.object)}; got[0] != c.byShard || got[1] != c.byOther {
				t.Fatalf("%s got %q from a shard and from another, want %q and %q", what, got, c.byShard, c.byOther)
			}
		}
	}
}

func TestUnderRootOwnerAMemberGoesWhereTheKeyOfItsRootFalls(t *testing.T) {
	cp := sharedCluster(t)
	ring := newPolicyRing(t, cp, `
partitionBy: RootOwner
resources:
- {group: "", resource: serviceaccounts, controlledResources: [{group: "", resource: configmaps}]}
- {group: "", resource: configmaps}`)
	placement := harness.NewRendezvous("a", "b", "c")
	member := func(root string) *corev1.ConfigMap {
		object := &corev1.ConfigMap{ObjectMeta: ring.controlledBy("v1", "ServiceAccount", root)}
		object.Labels = map[string]string{ring.PinLabel(): "a"} // Only a root's pin counts.
		return object
	}
	harness.Eventually(t, "members follow their roots", func() error {
		for _, root := range oddNames(20) {
			if err := harness.Equal(ring.stamp(member(root)), placement.Owner(harness.Key("", "ServiceAccount", ring.Namespace, root))); err != nil {
				return err
			}
		}
		return nil
	})

	// Now not every ServiceAccount is a root.
	owner := ring.ConfigMap("web")
	cp.Create(t, owner)
	cp.Create(t, &corev1.ServiceAccount{ObjectMeta: ring.realChildOf(owner).ObjectMeta})
	harness.Eventually(t, "members are left to the watch", func() error { return harness.Equal(ring.stamp(member("any")), "") })
}

func TestInAWorkloadClusterNoPodIsAShardAndKeysFollowThePartition(t *testing.T) {
	cp := ownCluster(t)
	const cluster = `it's "eu" ?/?`
	cp.StartSharder(t, "--workload-kubeconfig="+harness.WriteKubeconfig(t, harness.FleetKubeconfig(map[string]*harness.ControlPlane{cluster: cp})))
	ring := newPolicyRing(t, cp, `
resources:
- {group: "", resource: configmaps, controlledResources: [{group: "", resource: secrets}]}
- {group: "", resource: nodes}`)
	ring.join("d", "e", "f", "g")
	placement, namesake := harness.NewRendezvous("a", "b", "c", "d", "e", "f", "g"), ring.pod(ring.Namespace, "b")

	for _, partitionBy := range []string{"Object", "Namespace", "Cluster"} {
		ring.Edit("partitionBy: " + partitionBy)
		harness.Eventually(t, "children follow partitionBy: "+partitionBy, func() error {
			for _, name := range oddNames(10) {
				namespaced, clusterScoped := cluster+"/"+ring.Key(name), cluster+"/"+harness.Key("", "Node", "", name)
				switch partitionBy {
				case "Namespace":
					namespaced = cluster + "/" + ring.Namespace
				case "Cluster":
					namespaced, clusterScoped = cluster, cluster
				}
				got := []string{
					ring.stampAs(namesake, ring.childOf(name)),
					ring.stampAs(namesake, &corev1.Secret{ObjectMeta: ring.controlledBy("v1", "Node", name)}),
				}
				if err := harness.Equal(got, []string{placement.Owner(namespaced), placement.Owner(clusterScoped)}); err != nil {
					return err
				}
			}
			return nil
		})
	}
}
