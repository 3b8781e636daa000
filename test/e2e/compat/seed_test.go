// The cluster that a release's daemon is given to label when it is recorded.

package compat

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sharder/test/e2e/harness"
)

func recordCluster(t *testing.T) {
	var first, later seed
	first.namespace(electionNamespace, "")
	first.addObjects(first.addHashedRings())
	first.addFluxRing()
	first.ring("paused", `paused: true, maxConcurrentDrains: 5, failoverGracePeriod: 1s, leaseNamespaces: [paused],
		objectSelector: {matchExpressions: [{key: tier, operator: In, values: [gold]}]}, `+resources+", "+inControlCluster)
	first.shard("paused", "a", "")
	first.lease("paused", "dead", "", harness.RingLabel+": paused", "")
	// It joins too late to get the objects that would be its own.
	later.shard("paused", "b", "")

	cp := startControlPlane(t)
	create(t, cp, first.String())
	sharder := startOn(t, cp, fullConfig)
	harness.Eventually(t, "all objects are assigned", func() error { return swept(t, cp, sharder) })
	create(t, cp, later.String())
	harness.Output(t, sharder.CtlCommand(t, "wait", "paused", "--timeout="+harness.Timeout.String()))
	harness.Eventually(t, "the rings and Leases are up to date", func() error { return reported(t, cp) })
	sharder.Stop()
	store(t, cp)
	save(t, "config.yaml", read(t, fullConfig))
}

// reported is a check that each shard's Lease has a state, and is counted in its ring's status.
func reported(t *testing.T, cp *harness.ControlPlane) error {
	shards := map[string]int64{}
	for _, lease := range list(t, cp, leaseKind) {
		shards[lease.GetNamespace()]++
		if labels := lease.GetLabels(); labels[harness.RingLabel] != "" && labels[harness.StateLabel] == "" {
			return fmt.Errorf("%s has no state", identify(lease))
		}
	}
	for _, ring := range list(t, cp, ringKind) {
		if counted, _, _ := unstructured.NestedInt64(ring.Object, "status", "shards"); counted != shards[ring.GetName()] {
			return fmt.Errorf("ring %s counts %d shards", ring.GetName(), counted)
		}
	}
	return nil
}

const (
	resources = `resources: [{group: networking.k8s.io, resource: ingressclasses},
		{group: "", resource: configmaps, controlledResources: [{group: "", resource: secrets}]}]`
	inControlCluster = "clusterSelector: {includeControlCluster: true, matchLabels: {matches: nothing}}"
)

// seed is a list of YAML documents.
type seed []string

func (s seed) String() string { return strings.Join(s, "\n---\n") }

// addHashedRings adds a ring for each algorithm and partitioning, in the control
// cluster and in a provided one. They all shard the same objects.
func (s *seed) addHashedRings() (rings []string) {
	s.namespace(clustersNamespace, "")
	s.add(secretKind, fmt.Sprintf(`namespace: %s, name: eu, labels: {sigs.k8s.io/multicluster-runtime-kubeconfig: "true"}`, clustersNamespace), "")
	for _, algorithm := range []string{"Ring", "Rendezvous"} {
		for _, partition := range []string{"Object", "Namespace", "Cluster"} {
			for _, cluster := range []struct{ suffix, selector string }{{"", inControlCluster}, {"-eu", ""}} {
				ring := strings.ToLower(algorithm+"-"+partition) + cluster.suffix
				spec := fmt.Sprintf("algorithm: %s, partitionBy: %s, ", algorithm, partition)
				if ring == "ring-object" {
					spec = "" // These are the defaults, and must stay so.
				}
				s.ring(ring, spec+resources+", "+cluster.selector)
				s.shard(ring, "a", "")
				s.shard(ring, "b", harness.WeightAnnotation+`: "3"`)
				s.shard(ring, "c", "")
				s.shard(ring, "d", harness.CordonedAnnotation+`: "true"`)
				rings = append(rings, ring)
			}
		}
	}
	return rings
}

// addObjects adds objects with each kind of key. The config file selects their namespaces.
func (s *seed) addObjects(rings []string) {
	for _, namespace := range []string{"blog", "chat", "docs", "mail", "shop", "wiki"} {
		s.namespace(namespace, `sharded: "true"`)
		s.family(namespace, "gold", "tier: gold")
		s.add(configMapKind, "name: plain, namespace: "+namespace, "")
	}
	// Wherever their keys fall, a pin holds one of these elsewhere. The pin to d, which is cordoned, does not act.
	for _, shard := range []string{"a", "c", "d"} {
		var pins []string
		for _, ring := range rings {
			pins = append(pins, fmt.Sprintf("pin.alpha.sharding.timebertt.dev/%s: %s", ring, shard))
		}
		s.family("shop", "pinned-to-"+shard, strings.Join(pins, ", "))
	}
	for _, name := range []string{"external", "internal", "legacy"} {
		s.add(ingressClassKind, "name: "+name, "spec: {controller: example.com/ingress}")
		s.child("shop", "of-a-deployment-"+name, kind{"apps/v1", "Deployment"}, name)
	}

	// These get no label.
	s.add(secretKind, "namespace: shop, name: of-nobody", "")
	s.namespace("excluded", `sharded: "true"`)
	s.add(configMapKind, "namespace: excluded, name: plain", "")
	s.namespace("unselected", "")
	s.add(configMapKind, "namespace: unselected, name: plain", "")
}

func (s *seed) addFluxRing() {
	s.ring("flux", `resources: [{group: "", resource: configmaps}], failoverGracePeriod: 1s,
		namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: flux}},
		flux: {controller: kustomize-controller, namespace: flux, shards: [shard1, shard2], rebalance: true}, `+inControlCluster)
	// Flux names a Lease after a hash of its shard's selector.
	s.lease("flux", "kustomize-controller-leader-election-73fdc1be", "pod-1", "", "")
	s.lease("flux", "kustomize-controller-leader-election-b5f72efd", "pod-2", "", "")
	for i := range 6 {
		// The API server tracks no field managers for an object that is created empty.
		s.add(configMapKind, fmt.Sprintf("namespace: flux, name: app-%d, labels: {from: git}", i), "")
	}
}

// add adds an object. metadata and rest are members of YAML flow maps.
func (s *seed) add(kind kind, metadata, rest string) {
	*s = append(*s, fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {%s}, %s}", kind.apiVersion, kind.name, metadata, rest))
}

func (s *seed) namespace(name, labels string) {
	s.add(namespaceKind, fmt.Sprintf("name: %s, labels: {%s}", name, labels), "")
}

// ring adds a ring, and a namespace of that name for its Leases.
func (s *seed) ring(name, spec string) {
	s.namespace(name, "")
	s.add(ringKind, "name: "+name, fmt.Sprintf("spec: {%s}", spec))
}

// lease adds a Lease that does not expire in a test.
func (s *seed) lease(namespace, name, holder, labels, annotations string) {
	s.add(leaseKind, fmt.Sprintf("namespace: %s, name: %s, labels: {%s}, annotations: {%s}", namespace, name, labels, annotations),
		fmt.Sprintf("spec: {holderIdentity: %q, leaseDurationSeconds: 3600}", holder))
}

func (s *seed) shard(ring, name, annotations string) {
	s.lease(ring, name, name, harness.RingLabel+": "+ring, annotations)
}

// family adds a ConfigMap and a Secret that it controls.
func (s *seed) family(namespace, name, labels string) {
	s.add(configMapKind, fmt.Sprintf("namespace: %s, name: %s, labels: {%s}", namespace, name, labels), "")
	s.child(namespace, "of-"+name, configMapKind, name)
}

func (s *seed) child(namespace, name string, ownerKind kind, owner string) {
	s.add(secretKind, fmt.Sprintf("namespace: %s, name: %s, ownerReferences: [{apiVersion: %s, kind: %s, name: %s, controller: true}]",
		namespace, name, ownerKind.apiVersion, ownerKind.name, owner), "")
}
