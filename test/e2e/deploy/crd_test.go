package deploy

import (
	"context"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sharder/test/e2e/harness"
)

func tryRing(t *testing.T, cp *harness.ControlPlane, name, spec string) (err error) {
	document := fmt.Sprintf("apiVersion: sharding.timebertt.dev/v1alpha1\nkind: ControllerRing\nmetadata: {name: %s}\nspec: {%s}", name, spec)
	for _, ring := range parse(t, document) {
		err = cp.Client.Create(context.Background(), ring, client.DryRunAll, client.FieldValidation(metav1.FieldValidationStrict))
	}
	return err
}

func TestTheCRDAcceptsGoodRings(t *testing.T) {
	t.Parallel()
	cp, _ := harness.Shared(t)
	cp.Kubectl(t, "apply", "--dry-run=server", "--validate=strict", "-f", harness.RepoPath("config", "samples"))
	for _, spec := range []string{
		"",
		"resources: []",
		// The webhook sharder's CRD accepts these two, so they may already be stored.
		"resources: [{group: Apps, resource: ''}]",
		"namespaceSelector: {matchExpressions: [{key: a, operator: Near}]}",
		"failoverGracePeriod: '0'",
		"failoverGracePeriod: 1h",
		"failoverGracePeriod: 1m30.5s",
		"missingLeaseTimeout: 1h",
		"missingLeaseTimeout: 90s",
		"partitionBy: RootOwner",
		"childrenLeadTime: '0'",
		"childrenLeadTime: 1h",
		"partitionBy: Namespace, childrenLeadTime: 1.5s",
		"partitionBy: RootOwner, childrenLeadTime: 250ms, algorithm: Rendezvous, admissionPolicy: true",
		"partitionBy: Namespace, flux: {controller: helm-controller, shards: [a]}",
		"admissionPolicy: false",
		"clusterSelector: {includeControlCluster: true}",
		"objectSelector: {matchExpressions: [{key: a, operator: Exists}, {key: b, operator: NotIn, values: ['']}]}",
		"flux: {controller: helm-controller, shards: [Shard_1]}",
	} {
		if err := tryRing(t, cp, strings.Repeat("n", 63), spec); err != nil {
			t.Errorf("%s: %v", spec, err)
		}
	}
}

func TestTheCRDRefusesBadRingsAndSaysWhy(t *testing.T) {
	t.Parallel()
	cp, _ := harness.Shared(t)
	harness.Must(t, harness.Contains(fmt.Sprint(tryRing(t, cp, strings.Repeat("n", 64), "")), "at most 63 characters"))
	const flux = "flux: {controller: kustomize-controller, shards: [a]}, "
	for _, c := range []struct{ spec, message string }{
		{"admissionPolicy: true", "needs algorithm: Rendezvous"},
		{"admissionPolicy: true, algorithm: Ring", "needs algorithm: Rendezvous"},
		{"algorithm: rendezvous", `"Ring", "Rendezvous"`},
		{"partitionBy: Node", `"Object", "Namespace", "Cluster", "RootOwner"`},
		{"failoverGracePeriod: 61m", "from 0s to 1h"},
		{"failoverGracePeriod: -1s", "from 0s to 1h"},
		{"failoverGracePeriod: '30'", "from 0s to 1h"},
		{"failoverGracePeriod: 1d", "from 0s to 1h"},
		{"missingLeaseTimeout: 61m", "from 0s to 1h"},
		{"missingLeaseTimeout: '60'", "from 0s to 1h"},
		{"childrenLeadTime: 61m", "from 0s to 1h"},
		{"childrenLeadTime: -1s", "from 0s to 1h"},
		{"childrenLeadTime: '1'", "from 0s to 1h"},
		{"childrenLeadTime: ''", "from 0s to 1h"},
		{"childrenLeadTime: 1", "must be of type string"},
		{flux + "childrenLeadTime: 0s", "no families to move"},
		{flux + "partitionBy: RootOwner", "no families to move"},
		{"maxConcurrentDrains: 0", "greater than or equal to 1"},
		{"leaseNamespaces: [Web]", "spec.leaseNamespaces[0]"},
		{"objectSelector: {matchExpressions: [{key: a, operator: In}]}", "In and NotIn need values"},
		{"clusterSelector: {matchExpressions: [{key: a, operator: Exists, values: [b]}]}", "take none"},
		{"resources: [{group: a, resource: b}, {group: a, resource: b}]", "Duplicate value"},
		{"flux: {controller: kustomize-controller, shards: []}", "at least 1 items"},
		{"flux: {controller: kustomize-controller, shards: ['a,b']}", "spec.flux.shards[0]"},
		{flux + "resources: [{group: a, resource: b, controlledResources: [{group: c, resource: d}]}]", "remove controlledResources"},
	} {
		if err := harness.Contains(fmt.Sprint(tryRing(t, cp, "ring", c.spec)), c.message); err != nil {
			t.Errorf("%s: %v", c.spec, err)
		}
	}
}
