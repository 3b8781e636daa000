package policy

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sharder/test/e2e/harness"
)

// oddNames are valid for a Role, whose name may hold anything but "/" and "%".
func oddNames(n int) []string {
	pieces := []string{"a", "f", "z", "Z", "0", "9", "-", ".", ":", " ", "\t", "\n", "'", `"`, `\`, "`", "$", "{", "?", "#", "~",
		"\x01", "\x7f", "é", "e\u0301", "ß", "世", "\u2028", "\ufeff", "\ufffd", "🙂", "000000000", "ooooooooo"}
	random := rand.New(rand.NewPCG(1, 1))
	names := []string{strings.Repeat("o", 253), strings.Repeat("世", 1000), "0", "true", "null"}
	for i := len(names); i < n; i++ {
		parts := []string{fmt.Sprintf("<%d>", i)}
		for range random.IntN(30) {
			parts = append(parts, pieces[random.IntN(len(pieces))])
		}
		random.Shuffle(len(parts), func(i, j int) { parts[i], parts[j] = parts[j], parts[i] })
		names = append(names, strings.Join(parts, ""))
	}
	return names
}

func TestCELAndTheDaemonAgreeOnThousandsOfOddNames(t *testing.T) {
	cp := sharedCluster(t)
	ring := newPolicyRing(t, cp, `resources: [{group: "", resource: configmaps}, {group: rbac.authorization.k8s.io, resource: roles}]`)
	ring.join("d", "e")
	cp.Patch(t, ring.shards["e"].Lease(), fmt.Sprintf(`metadata: {annotations: {%s: "3"}}`, harness.WeightAnnotation))
	ring.waitForStamps(ring.among("a", "b", "c", "d", "e", "e", "e"))
	// A group with a dot in its name joins the policy later than the core group.
	harness.Eventually(t, "admission places Roles too", func() error {
		probe := &rbacv1.Role{ObjectMeta: metav1.ObjectMeta{Namespace: ring.Namespace, Name: "probe"}}
		return harness.Equal(ring.stamp(probe) != "", true)
	})

	names := oddNames(2000)
	createAll := func(options ...client.CreateOption) map[string]string {
		roles := make([]rbacv1.Role, len(names))
		var creates errgroup.Group
		creates.SetLimit(8)
		for i, name := range names {
			roles[i].Namespace, roles[i].Name = ring.Namespace, name
			creates.Go(func() error { return cp.Client.Create(context.Background(), &roles[i], options...) })
		}
		harness.Must(t, creates.Wait())
		stamps := map[string]string{}
		for _, role := range roles {
			stamps[role.Name] = role.Labels[ring.ShardLabel()]
		}
		return stamps
	}
	byCEL := createAll(client.DryRunAll)

	ring.Edit("admissionPolicy: false")
	ring.waitForStamps(always(""))
	createAll()
	harness.Eventually(t, "the daemon has placed each name where CEL did", func() error {
		roles := cp.ListMetadata(t, "rbac.authorization.k8s.io/v1", "Role", ring.Namespace)
		for _, role := range roles {
			if byDaemon := role.Labels[ring.ShardLabel()]; byDaemon == "" || byDaemon != byCEL[role.Name] {
				return fmt.Errorf("%q: CEL says %q, and the daemon %q", role.Name, byCEL[role.Name], byDaemon)
			}
		}
		return harness.Equal(len(roles), len(names))
	})
}

func TestThePolicyStampsOnlyWhatTheRingSelectsAndHeedsLabels(t *testing.T) {
	cp := sharedCluster(t)
	ring := newPolicyRing(t, cp, "objectSelector: {matchExpressions: [{key: tier, operator: NotIn, values: [manual]}]}")
	owner := ring.among("a", "b", "c")
	ring.waitForStamps(owner)
	other := map[string]string{"a": "b", "b": "c", "c": "a"}[owner("web")]

	for name, c := range map[string]struct {
		labels map[string]string
		want   string
	}{
		"with labels of its own":      {map[string]string{"tier": "gold"}, owner("web")},
		"outside the objectSelector":  {map[string]string{"tier": "manual"}, ""},
		"that has a shard":            {map[string]string{ring.ShardLabel(): other}, other},
		"that is pinned":              {map[string]string{ring.PinLabel(): other}, other},
		"that is pinned to no shard":  {map[string]string{ring.PinLabel(): "gone"}, owner("web")},
		"that is restored in a drain": {map[string]string{ring.DrainLabel(): "true"}, ""},
	} {
		object := ring.ConfigMap("web")
		object.Labels = c.labels
		if got := ring.stamp(object); got != c.want {
			t.Errorf("an object %s got %q, want %q", name, got, c.want)
		}
	}

	elsewhere := ring.ConfigMap("web")
	elsewhere.Namespace = metav1.NamespaceDefault
	harness.Must(t, harness.Equal(ring.stamp(elsewhere), ""))
}

func TestTheWatchCoversGeneratedNamesAndUpdates(t *testing.T) {
	cp := sharedCluster(t)
	ring := newPolicyRing(t, cp, "")
	owner := ring.among("a", "b", "c")
	ring.waitForStamps(owner)

	generated := ring.ConfigMap("")
	generated.GenerateName = "job-"
	cp.Create(t, generated)
	harness.Must(t, harness.Equal(generated.Labels[ring.ShardLabel()], ""))
	ring.WaitUntilOn(owner(generated.Name), generated)

	// This is how a shard lets go, so the policy must not put the label back.
	cp.Patch(t, generated, fmt.Sprintf("metadata: {labels: {%s: null}}", ring.ShardLabel()))
	harness.Must(t, harness.Equal(generated.Labels[ring.ShardLabel()], ""))
	ring.WaitUntilOn(owner(generated.Name), generated)
}

func TestKeysFollowTheClusterAndThePartition(t *testing.T) {
	cp := ownCluster(t)
	const cluster = `it's "eu"\1 %x 世`
	cp.StartSharder(t, "--workload-kubeconfig="+harness.WriteKubeconfig(t, harness.FleetKubeconfig(map[string]*harness.ControlPlane{cluster: cp})))
	ring := newPolicyRing(t, cp, `
resources: [{group: "", resource: configmaps}, {group: "", resource: namespaces}]
namespaceSelector: null
objectSelector: {matchLabels: {sharded: "yes"}}`)
	ring.join("d", "e", "f", "g")
	placement := harness.NewRendezvous("a", "b", "c", "d", "e", "f", "g")
	namespaces := []string{"team-1", "team-2", "team-3", "team-4", "team-5", "team-6"}
	for _, namespace := range namespaces {
		cp.CreateNamespace(t, namespace, nil)
	}

	selected := func(namespace, name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{"sharded": "yes"}}
	}
	for _, partitionBy := range []string{"Object", "Namespace", "Cluster"} {
		ring.Edit("partitionBy: " + partitionBy)
		harness.Eventually(t, "stamps follow partitionBy: "+partitionBy, func() error {
			for _, namespace := range namespaces {
				namespaced := cluster + "/" + harness.Key("", "ConfigMap", namespace, "web")
				clusterScoped := cluster + "/" + harness.Key("", "Namespace", "", "new-"+namespace)
				switch partitionBy {
				case "Namespace":
					namespaced = cluster + "/" + namespace
				case "Cluster":
					namespaced, clusterScoped = cluster, cluster
				}
				got := []string{
					ring.stamp(&corev1.ConfigMap{ObjectMeta: selected(namespace, "web")}),
					ring.stamp(&corev1.Namespace{ObjectMeta: selected("", "new-"+namespace)}),
				}
				if err := harness.Equal(got, []string{placement.Owner(namespaced), placement.Owner(clusterScoped)}); err != nil {
					return err
				}
			}
			return nil
		})
	}

	// In a workload cluster, the garbage collector would find no ring and delete the policy.
	harness.Must(t, harness.Equal(len(cp.Metadata(t, ring.policyObject(policyKind)).OwnerReferences), 0))
	ring.Edit("clusterSelector: {matchLabels: {region: nowhere}}")
	ring.waitUntilPolicyIsGone()
}

// An API server answers 503 to a create that a policy matches until it has
// loaded the resource's schema, whatever the policy's failurePolicy.
func TestNoCreateOfANewCustomResourceFails(t *testing.T) {
	cp := sharedCluster(t)
	ring := newPolicyRing(t, cp, `resources: [{group: "", resource: configmaps}, {group: fresh.example.com, resource: sites}]`)
	ring.waitForStamps(ring.among("a", "b", "c"))

	cp.Apply(t, `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: sites.fresh.example.com}
spec:
  group: fresh.example.com
  names: {kind: Site, plural: sites}
  scope: Namespaced
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
  - {name: v1beta1, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}`)
	// An edit has the ring look for its resources at once.
	ring.Edit("paused: true")
	want := harness.NewRendezvous("a", "b", "c").Owner(harness.Key("fresh.example.com", "Site", ring.Namespace, "shop"))
	for _, version := range []string{"v1", "v1beta1"} {
		site := &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "fresh.example.com/" + version, "kind": "Site",
			"metadata": map[string]any{"namespace": ring.Namespace, "name": "shop"},
		}}
		harness.Eventually(t, "a Site of "+version+" is stamped", func() error { return harness.Equal(ring.stamp(site), want) })
	}
}
