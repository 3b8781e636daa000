package deploy

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sharder/test/e2e/harness"
)

// replaceCRD installs a ring CRD, and waits until the API server knows spec.paused or not.
func replaceCRD(t *testing.T, cp *harness.ControlPlane, path string, knowsOurFields bool) {
	cp.Kubectl(t, "replace", "-f", path)
	harness.Eventually(t, "the new schema is in force", func() error {
		return harness.Equal(tryRing(t, cp, "probe", "paused: true") == nil, knowsOurFields)
	})
}

func specOf(t *testing.T, cp *harness.ControlPlane, ring *harness.Ring) map[string]any {
	object := ring.Object()
	harness.Must(t, cp.Client.Get(context.Background(), client.ObjectKeyFromObject(object), object))
	spec, _, _ := unstructured.NestedMap(object.Object, "spec")
	return spec
}

func TestAReplacedCRDDoesNotWidenARing(t *testing.T) {
	t.Parallel()
	ours, theirs := harness.RepoPath("config", "crd", "controllerrings.yaml"), "testdata/webhook-sharder-crd.yaml"
	cp := harness.StartControlPlane(t, harness.Options{})
	cp.Kubectl(t, "apply", "--server-side", "-k", harness.RepoPath("deploy"))
	const selector = "objectSelector: {matchLabels: {sharded: 'yes'}}"
	ring, erased, plain := cp.NewRing(t, selector), cp.NewRing(t, selector), cp.NewRing(t, "")
	// These two have every field of the CRD between them. A Flux ring can have no lead time.
	families := cp.NewRing(t, "{partitionBy: RootOwner, childrenLeadTime: 1s}")
	full := cp.NewRing(t, selector+`
clusterSelector: {includeControlCluster: true}
partitionBy: Namespace
algorithm: Rendezvous
admissionPolicy: false
failoverGracePeriod: 1s
missingLeaseTimeout: 1m
maxConcurrentDrains: 1
paused: true
leaseNamespaces: [a]
flux: {controller: helm-controller, shards: [a]}
resources: [{group: "", resource: configmaps}]`)
	fullSpec, familiesSpec := specOf(t, cp, full), specOf(t, cp, families)
	cp.Kubectl(t, "create", "clusterrole", "objects", "--verb=get,list,watch,patch", "--resource=configmaps,secrets")
	cp.Kubectl(t, "create", "clusterrolebinding", "objects", "--clusterrole=objects", "--serviceaccount="+harness.SharderNamespace+":sharder")
	sharder := cp.StartSharder(t, "--kubeconfig="+cp.ServiceAccountKubeconfig(t, harness.SharderNamespace, "sharder"))

	selected := func(ring *harness.Ring, name string) client.Object {
		object := ring.ConfigMap(name)
		object.Labels = map[string]string{"sharded": "yes"}
		cp.Create(t, object)
		return object
	}
	for _, r := range []*harness.Ring{ring, erased, plain} {
		r.ManualShard("a")
		r.WaitForShards(1)
	}
	excluded, excludedToo := ring.CreateObjects("excluded", 1)[0], erased.CreateObjects("excluded", 1)[0]
	staysNarrow := func() {
		t.Helper()
		harness.Consistently(t, 2*time.Second, "excluded objects have no label", func() error {
			return harness.Equal(ring.ShardOf(excluded)+erased.ShardOf(excludedToo), "")
		})
	}
	reported := func(ring *harness.Ring, texts ...string) {
		t.Helper()
		harness.Eventually(t, "the loss is reported", func() error {
			return harness.Contains(sharder.Ctl(t, "problems", ring.Name).Stdout, texts...)
		})
	}

	t.Log("the CRD is replaced, and a shard leaves before the sharder can know, which changes the status")
	leaver := ring.ManualShard("b")
	ring.WaitForShards(2)
	replaceCRD(t, cp, theirs, false)
	leaver.Release()
	plain.WaitUntilOn("a", plain.CreateObjects("first", 1)[0])
	staysNarrow()
	ring.WaitForEvent("InvalidRing", "spec.objectSelector", "config/crd")
	sharder.WaitForLog("A ring has lost fields")
	reported(ring, "spec.objectSelector", "config/crd")
	ring.WaitUntilOn("a", selected(ring, "meanwhile"))
	for _, field := range strings.Fields(cp.Kubectl(t, "create", "--dry-run=client", "-f", ours, "-o",
		`go-template={{range $k, $v := (index .spec.versions 0).schema.openAPIV3Schema.properties.spec.properties}}{{$k}} {{end}}`)) {
		if field == "childrenLeadTime" {
			reported(families, "spec."+field)
		} else if field != "resources" && field != "namespaceSelector" {
			reported(full, "spec."+field)
		}
	}

	t.Log("a sharder starts, and someone's write erases the field of one ring")
	cp.Kubectl(t, "label", "controllerring", erased.Name, "team=web")
	sharder.Restart()
	reported(ring, "spec.objectSelector")
	plain.WaitUntilOn("a", plain.CreateObjects("second", 1)[0])
	plain.ManualShard("b")
	plain.WaitForShards(2)
	staysNarrow()

	t.Log("the CRD is back")
	replaceCRD(t, cp, ours, true)
	ring.WaitUntilOn("a", selected(ring, "afterwards"))
	ring.WaitForShards(1)
	harness.Must(t, harness.Equal(fmt.Sprint(specOf(t, cp, full)), fmt.Sprint(fullSpec)))
	harness.Must(t, harness.Equal(specOf(t, cp, families), familiesSpec))
	reported(erased, "spec.objectSelector")
	staysNarrow()
	erased.Edit(selector)
	erased.WaitUntilOn("a", selected(erased, "afterwards"))

	t.Log("a user removes the field")
	ring.Edit("objectSelector: null")
	ring.WaitUntilOn("a", excluded)
}
