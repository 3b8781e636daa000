package core

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sharder/test/e2e/harness"
)

func TestRingsAreEditedAndDeletedWithoutDisturbingAnother(t *testing.T) {
	cp, ring := sharedRing(t, `resources: [{group: "", resource: configmaps}]`)
	manualShards(ring, "a")
	// The neighbour shards the same objects, under labels of its own.
	neighbour := cp.PrepareRing(t, "")
	neighbour.Create("namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: " + ring.Namespace + "}}")
	manualShards(neighbour, "n")

	first := ring.CreateObjects("first", 1)[0]
	child := createChild(t, cp, first, ring.Namespace, "child")
	ring.WaitUntilOn("a", first)
	neighbour.WaitUntilOn("n", first, child)
	stayOn(t, ring, "", child)

	ring.Edit(`resources: [{group: "", resource: configmaps, controlledResources: [{group: "", resource: secrets}]}]`)
	ring.WaitUntilOn("a", child)

	ring.Edit(`resources: []`)
	ring.WaitForCondition("Ready", metav1.ConditionTrue)
	second := ring.CreateObjects("second", 1)[0]
	neighbour.WaitUntilOn("n", second)
	stayOn(t, ring, "", second)

	ring.Edit(`resources: [{group: "", resource: configmaps}]`)
	ring.WaitUntilOn("a", second)

	cp.Delete(t, ring.Object())
	_, sharder := harness.Shared(t)
	harness.Eventually(t, "the deleted ring's gauges are gone", func() error {
		metrics, label := sharder.Metrics(t), "controllerring="+ring.Name
		return harness.Equal(len(metrics.Series("controllerring_status_shards", label))+len(metrics.Series("shard_state", label)), 0)
	})
	third := ring.CreateObjects("third", 1)[0]
	neighbour.WaitUntilOn("n", third)
	stayOn(t, ring, "", third)
	harness.Must(t, harness.Equal(ring.ShardOf(first), "a"))

	ring.Create("")
	ring.WaitUntilOn("a", third)
}

func TestKubectlShowsTheRingsStatus(t *testing.T) {
	cp, ring := sharedRing(t, "")
	manualShards(ring, abc...)["c"].Release()
	ring.WaitForShards(2)
	ring.WaitForCondition("Ready", metav1.ConditionTrue, "ReconciliationSucceeded")

	table := strings.Fields(cp.Kubectl(t, "get", "controllerring", ring.Name))
	harness.Must(t, harness.Equal(table[:9], []string{"NAME", "READY", "AVAILABLE", "SHARDS", "AGE", ring.Name, "True", "2", "3"}))

	version := cp.Metadata(t, ring.Object()).ResourceVersion
	harness.Consistently(t, aWhile, "Lease renewals do not rewrite the status", func() error {
		return harness.Equal(cp.Metadata(t, ring.Object()).ResourceVersion, version)
	})
}

func TestAResourceThatIsNotServedYetIsReportedAndPickedUp(t *testing.T) {
	cp, ring := preparedRing(t)
	widgets := widgetsOf(ring)
	ring.Create(`resources: [{group: "", resource: configmaps}, ` + widgets.resource() + "]")
	manualShards(ring, "a")

	ring.WaitForCondition("Ready", metav1.ConditionFalse, "ReconciliationFailed", "widgets."+widgets.group)
	ring.WaitForEvent("ResourceNotServed", "widgets."+widgets.group)
	ring.WaitUntilOn("a", ring.CreateObjects("app", 1)[0])

	widgets.install(t, cp, "Namespaced")
	ring.WaitUntilOn("a", widgets.create(t, cp, ring.Namespace, "first"))
	ring.WaitForCondition("Ready", metav1.ConditionTrue)
}

func TestABadRingIsReportedUntilItIsMended(t *testing.T) {
	cp, ring := sharedRing(t, "namespaceSelector: {matchExpressions: [{key: team, operator: Resembles, values: [shop]}]}")
	ring.ManualShard("a")
	object := ring.CreateObjects("app", 1)[0]
	ring.WaitForCondition("Ready", metav1.ConditionFalse, "namespaceSelector", "Resembles")
	ring.WaitForEvent("InvalidRing", "Resembles")

	healthy := cp.NewRing(t, "")
	healthy.ManualShard("a")
	healthy.WaitUntilOn("a", healthy.CreateObjects("app", 1)[0])
	stayOn(t, ring, "", object)

	ring.Edit("namespaceSelector: {matchExpressions: null}")
	ring.WaitUntilOn("a", object)
	ring.WaitForCondition("Ready", metav1.ConditionTrue)
}

func TestMetricsFollowTheRing(t *testing.T) {
	cp, ring := sharedRing(t, "")
	_, sharder := harness.Shared(t)
	ofRing := "controllerring=" + ring.Name
	a := manualShards(ring, "a")["a"]
	stays, leaves := objectFor(t, cp, ring, "stays", "a", "a", "b"), objectFor(t, cp, ring, "leaves", "b", "a", "b")
	ring.WaitUntilOn("a", stays, leaves, createChild(t, cp, stays, ring.Namespace, "child"))
	waitForMetric(t, sharder, 2, "assignments_total", ofRing, "group=", "resource=configmaps")
	waitForMetric(t, sharder, 1, "assignments_total", ofRing, "resource=secrets")
	waitForMetric(t, sharder, 3, "assignment_duration_seconds", ofRing)

	b := ring.ManualShard("b")
	waitForMetric(t, sharder, 1, "drains_total", ofRing, "resource=configmaps")
	waitForMetric(t, sharder, 1, "drains_in_progress", ofRing)
	a.Acknowledge(leaves)
	ring.WaitUntilOn("b", leaves)
	waitForMetric(t, sharder, 0, "drains_in_progress", ofRing)

	b.Release()
	ring.WaitUntilOn("a", leaves)
	waitForMetric(t, sharder, 1, "movements_total", ofRing, "resource=configmaps")
	waitForMetric(t, sharder, 1, "fences_total", ofRing)

	withUID := "uid=" + string(cp.Metadata(t, ring.Object()).UID)
	waitForMetric(t, sharder, 1, "controllerring_metadata_generation", ofRing, withUID)
	waitForMetric(t, sharder, 1, "controllerring_observed_generation", ofRing, withUID)
	waitForMetric(t, sharder, 2, "controllerring_status_shards", ofRing, withUID)
	waitForMetric(t, sharder, 1, "controllerring_status_available_shards", ofRing, withUID)
	waitForMetric(t, sharder, 1, "controllerring_ready", ofRing)
	waitForMetric(t, sharder, 1, "shard_info", ofRing, "namespace="+ring.Namespace, "shard=a", "uid="+string(cp.Metadata(t, a.Lease()).UID))
	for _, state := range []string{"ready", "expired", "uncertain", "dead", "orphaned"} {
		waitForMetric(t, sharder, map[string]int{"dead": 1}[state], "shard_state", ofRing, "shard=b", "state="+state)
	}
	waitForMetric(t, sharder, 0, "queue_depth", ofRing)
	waitForMetric(t, sharder, 0, "objects_without_live_shard", ofRing)
	waitForMetric(t, sharder, 1, "leader")
	waitForMetric(t, sharder, 1, "build_info")

	metrics := sharder.Metrics(t)
	if metrics.Sum("ring_calculations_total", ofRing) < 3 || metrics.Sum("requests_total", "code=200") < 6 {
		t.Errorf("calculations or requests went uncounted:\n%v\n%v", metrics.Series("ring_calculations_total", ofRing), metrics.Series("requests_total"))
	}
}
