package families

import (
	"testing"

	"sharder/test/e2e/harness"
)

func testFleet(t *testing.T, control *harness.ControlPlane) {
	// The shared sharder takes no notice of being another's workload cluster.
	eu, _ := harness.Shared(t)
	fleet := harness.FleetKubeconfig(map[string]*harness.ControlPlane{"eu": eu, "us": control})
	sharder := control.StartSharder(t, "--workload-kubeconfig="+harness.WriteKubeconfig(t, fleet))
	inUS := newStory(t, control, withLeadTime("RootOwner"), configMap, secret)
	inUS.keyPrefix = "us/"
	eu.CreateNamespace(t, inUS.Namespace, nil)
	inEU := &story{Ring: inUS.Ring, ledger: startLedger(t, eu, inUS.Ring, []kind{configMap, secret}), t: t, control: control, keyPrefix: "eu/"}

	type cluster struct {
		*story
		moving, staying family
	}
	var clusters []cluster
	inUS.join("a")
	for _, s := range []*story{inEU, inUS} {
		c := cluster{s, s.createFamily(moves, configMap, configMap, secret), s.createFamily(stays, configMap, configMap, secret)}
		c.awaitOn("a", c.moving, c.staying)
		clusters = append(clusters, c)
	}
	movesTo := func(shard string, drain bool, cause func()) {
		t.Helper()
		marks := []int64{inEU.mark(), inUS.mark()}
		cause()
		for i, c := range clusters {
			c.awaitOn(shard, c.moving)
			c.checkMove(marks[i], move{len(c.moving), drain, leadTime})
		}
	}

	says(t, sharder, 0, words("plan", inUS.Name, "--add=b"), "6 of 12 objects would move", "2 families")
	var b *harness.ManualShard
	movesTo("b", true, func() { b = inUS.join("b") })
	moved := clusters[0].moving
	says(t, sharder, 0, inEU.explain(moved.leaf(), "--cluster=eu"), `"eu/`+inEU.Key(moved[0].GetName())+`", which falls to b`)
	movesTo("a", false, b.Release)
}
