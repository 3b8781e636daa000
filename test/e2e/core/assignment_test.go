package core

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sharder/test/e2e/harness"
)

var abc = []string{"a", "b", "c"}

func TestEachNewObjectIsWrittenOnce(t *testing.T) {
	_, ring := sharedRing(t, "")
	manualShards(ring, abc...)
	history := ring.History("ConfigMap")

	ring.CreateObjects("app", 60)
	ring.WaitUntilSettled(abc...)

	harness.Consistently(t, aWhile, "there was one write an object", func() error { return harness.Equal(len(history.Writes()), 60) })
}

func TestAssignmentChangesOnlyTheShardLabel(t *testing.T) {
	cp, ring := sharedRing(t, "")
	manualShards(ring, "a")
	created := ring.ConfigMap("app")
	created.Labels = map[string]string{"team": "shop"}
	created.Annotations = map[string]string{"note": "a \"quoted\"\nline, and 🚢"}
	created.Finalizers = []string{"example.com/keep"}
	created.Data = map[string]string{"greeting": "hello"}
	cp.Create(t, created)
	ring.WaitUntilOn("a", created)

	got := &corev1.ConfigMap{}
	harness.Must(t, cp.Client.Get(context.Background(), client.ObjectKeyFromObject(created), got))
	if !slices.ContainsFunc(got.ManagedFields, func(f metav1.ManagedFieldsEntry) bool { return f.Manager == "sharder" }) {
		t.Errorf("the field manager sharder is missing from %v", got.ManagedFields)
	}
	created.Labels[ring.ShardLabel()] = "a"
	created.ResourceVersion, created.ManagedFields = got.ResourceVersion, got.ManagedFields
	harness.Must(t, harness.Equal(got, created))
}

func TestGeneratedNamesAreAssigned(t *testing.T) {
	cp, ring := sharedRing(t, "")
	manualShards(ring, abc...)
	for range 20 {
		cp.Create(t, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: ring.Namespace, GenerateName: "job-"}})
	}
	ring.WaitUntilSettled(abc...)
}

func createFamilies(t *testing.T, cp *harness.ControlPlane, ring *harness.Ring, n int) {
	t.Helper()
	for _, owner := range ring.CreateObjects("app", n) {
		createChild(t, cp, owner, ring.Namespace, "child-of-"+owner.Name)
	}
}

func TestObjectsThatPrecedeTheRingAreAssigned(t *testing.T) {
	cp, ring := preparedRing(t)
	createFamilies(t, cp, ring, 20)
	for _, name := range abc {
		ring.ManualShard(name)
	}
	ring.Create("")
	ring.WaitUntilSettled(abc...)
}

func TestObjectsWaitForTheFirstShard(t *testing.T) {
	cp, ring := sharedRing(t, "")
	history := ring.History("ConfigMap")
	createFamilies(t, cp, ring, 20)
	ring.WaitForCondition("ShardsAvailable", metav1.ConditionFalse, "NoShardAvailable")
	ring.WaitForCondition("Ready", metav1.ConditionTrue, "ReconciliationSucceeded")
	ring.WaitForEvent("NoShardAvailable")
	noWrites(t, history)

	ring.ManualShard("a")
	ring.WaitUntilSettled("a")
	ring.WaitForCondition("ShardsAvailable", metav1.ConditionTrue)
}

func TestAChildWithoutAControllerGetsNoLabel(t *testing.T) {
	cp, ring := sharedRing(t, "")
	manualShards(ring, "a")
	owner := ring.CreateObjects("app", 1)[0]
	unowned := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: ring.Namespace, Name: "unowned"}}
	merelyOwned := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: ring.Namespace, Name: "merely-owned"}}
	setController(t, cp, owner, merelyOwned)
	merelyOwned.OwnerReferences[0].Controller = nil
	cp.Create(t, unowned)
	cp.Create(t, merelyOwned)

	ring.WaitUntilOn("a", createChild(t, cp, owner, ring.Namespace, "controlled"))
	stayOn(t, ring, "", unowned, merelyOwned)

	// A controller adopts one of them.
	setController(t, cp, owner, unowned)
	harness.Must(t, cp.Client.Update(context.Background(), unowned))
	ring.WaitUntilOn("a", unowned)
}

func TestAChildWhoseOwnerIsGoneIsPlacedByItsKey(t *testing.T) {
	cp, ring := sharedRing(t, "")
	manualShards(ring, abc...)
	for _, owner := range ring.CreateObjects("app", 10) {
		cp.Delete(t, owner)
		createChild(t, cp, owner, ring.Namespace, "orphan-of-"+owner.Name)
	}
	ring.WaitUntilSettled(abc...)
}

func TestCustomResourcesOfEitherScopeAreAssigned(t *testing.T) {
	t.Parallel()
	for _, scope := range []string{"Namespaced", "Cluster"} {
		t.Run(scope, func(t *testing.T) {
			cp, ring := preparedRing(t)
			widgets := widgetsOf(ring)
			widgets.install(t, cp, scope)
			ring.Create("resources: [" + widgets.resource() + "]")
			shards := manualShards(ring, abc...)
			namespace := map[string]string{"Namespaced": ring.Namespace}[scope]

			families := map[string][]client.Object{}
			for i := range 12 {
				widget := widgets.create(t, cp, namespace, fmt.Sprint("widget-", i))
				key := harness.Key(widgets.group, "Widget", namespace, widget.GetName())
				families[key] = []client.Object{widget, createChild(t, cp, widget, ring.Namespace, widget.GetName())}
			}
			waitForFamilies := func() {
				placement := harness.NewTokenRing(slices.Collect(maps.Keys(shards))...)
				for key, family := range families {
					ring.WaitUntilOn(placement.Owner(key), family...)
				}
			}
			waitForFamilies()

			shards["a"].Release()
			delete(shards, "a")
			waitForFamilies()
		})
	}
}

func TestBuiltInClusterScopedObjectsWithOddNamesAreAssigned(t *testing.T) {
	cp, ring := preparedRing(t)
	ring.Create(`{resources: [{group: rbac.authorization.k8s.io, resource: clusterroles}], objectSelector: {matchLabels: {test: ` + ring.Name + `}}}`)
	manualShards(ring, abc...)
	for _, suffix := range []string{":viewer", " with spaces", "?watch=1#x", "+&=;", `"quoted\`, "größe-🚢"} {
		role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: ring.Name + suffix, Labels: map[string]string{"test": ring.Name}}}
		cp.Create(t, role)
		ring.WaitUntilOn(harness.NewTokenRing(abc...).Owner(harness.Key(rbacv1.GroupName, "ClusterRole", "", role.Name)), role)
	}
}

func TestNamespacesEnterAndLeaveTheSelection(t *testing.T) {
	cp, ring := preparedRing(t)
	ring.Create(`namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: null, sharded-by: ` + ring.Name + `}}`)
	manualShards(ring, "a")
	selected := cp.CreateNamespace(t, ring.Name+"-selected", map[string]string{"sharded-by": ring.Name})
	other := cp.CreateNamespace(t, ring.Name+"-other", nil)
	inOther := cp.CreateConfigMaps(t, other.Name, "app", 1)[0]
	inSelected := cp.CreateConfigMaps(t, selected.Name, "app", 1)[0]
	ring.WaitUntilOn("a", inSelected)
	stayOn(t, ring, "", inOther)

	setLabel(t, cp, selected, "sharded-by", nil)
	setLabel(t, cp, other, "sharded-by", ring.Name)
	ring.WaitUntilOn("a", inOther)
	stayOn(t, ring, "", cp.CreateConfigMaps(t, selected.Name, "late", 1)[0])
	harness.Must(t, harness.Equal(ring.ShardOf(inSelected), "a"))
}

func TestTheDefaultSelectorLeavesOutSystemNamespaces(t *testing.T) {
	cp, ring := preparedRing(t)
	widgets := widgetsOf(ring)
	widgets.install(t, cp, "Namespaced")
	ring.Create(`{namespaceSelector: null, resources: [{group: ` + widgets.group + `, resource: widgets}]}`)
	manualShards(ring, "a")

	system, own := widgets.create(t, cp, "kube-system", "w"), widgets.create(t, cp, harness.SharderNamespace, "w")
	ring.WaitUntilOn("a", widgets.create(t, cp, "default", "w"))
	stayOn(t, ring, "", system, own)

	ring.Edit("namespaceSelector: {}")
	ring.WaitUntilOn("a", system, own)
}

func TestTheObjectSelectorPicksMainObjectsAndChildrenFollow(t *testing.T) {
	cp, ring := sharedRing(t, "objectSelector: {matchExpressions: [{key: tier, operator: In, values: [gold, silver]}]}")
	manualShards(ring, "a")
	objects := ring.CreateObjects("app", 2)
	gold, bronze := objects[0], objects[1]
	goldChild, bronzeChild := createChild(t, cp, gold, ring.Namespace, "gold"), createChild(t, cp, bronze, ring.Namespace, "bronze")

	setLabel(t, cp, bronze, "tier", "bronze")
	setLabel(t, cp, gold, "tier", "gold")
	ring.WaitUntilOn("a", gold, goldChild)
	stayOn(t, ring, "", bronze, bronzeChild)

	setLabel(t, cp, bronze, "tier", "silver")
	ring.WaitUntilOn("a", bronze, bronzeChild)
}

func TestPartitionByNamespaceKeepsDeepChainsAndStrangersTogether(t *testing.T) {
	cp, ring := preparedRing(t)
	ring.Create(`
partitionBy: Namespace
namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: null, sharded-by: ` + ring.Name + `}}
resources:
- {group: "", resource: configmaps}
- {group: apps, resource: deployments, controlledResources: [{group: apps, resource: replicasets}, {group: "", resource: pods}]}`)
	manualShards(ring, abc...)

	const pod = `{containers: [{name: app, image: app}]}`
	const workload = `{selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: ` + pod + `}}`
	for i := range 6 {
		namespace := cp.CreateNamespace(t, fmt.Sprintf("%s-team-%d", ring.Name, i), map[string]string{"sharded-by": ring.Name}).Name
		together := []client.Object{cp.CreateConfigMaps(t, namespace, "stranger", 1)[0]}
		owners := "[]"
		for _, link := range [][3]string{{"apps/v1", "Deployment", workload}, {"apps/v1", "ReplicaSet", workload}, {"v1", "Pod", pod}} {
			object := cp.Apply(t, fmt.Sprintf("apiVersion: %s\nkind: %s\nspec: %s\nmetadata: {namespace: %s, name: web, ownerReferences: %s}",
				link[0], link[1], link[2], namespace, owners))[0]
			owners = fmt.Sprintf("[{apiVersion: %s, kind: %s, name: web, uid: %q, controller: true}]", link[0], link[1], object.GetUID())
			together = append(together, object)
		}
		ring.WaitUntilOn(harness.NewTokenRing(abc...).Owner(namespace), together...)
	}
}
