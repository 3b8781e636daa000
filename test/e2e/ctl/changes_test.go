package ctl

import (
	"fmt"
	"testing"

	"sharder/test/e2e/harness"
)

func TestDrainReturnsOnlyOnceTheShardIsEmpty(t *testing.T) {
	cp, sharderctl := shared(t)
	ring := cp.NewRing(t, "")
	a := join(t, cp, ring, "a")
	join(t, cp, ring, "b")
	ring.WaitForShards(2)
	onA := ownedBy(ring, ring.CreateObjects("site", 20), "a", "a", "b")
	child := childOf(t, cp, onA[0])
	sharderctl.settle(ring)

	drain := sharderctl.start("drain", "a", "--ring", ring.Name)
	for _, object := range onA[1:] {
		a.Acknowledge(object)
	}
	drain.WaitForLog("2 objects left on a, 1 to acknowledge")
	wait := sharderctl.start("wait", ring.Name)
	wait.WaitForLog("2 objects to move")
	harness.Must(t, harness.Contains(sharderctl.run(exitNo, "wait", ring.Name, "--timeout=3s").Stderr, "out of time"))
	expect(t, drain.Running(), true)

	a.Acknowledge(onA[0])
	expect(t, drain.Wait(), exitOK)
	harness.Must(t, harness.Contains(drain.Log(), "safe to stop"))
	if ring.ShardOf(child) == "a" {
		t.Error("a child is still on the drained shard")
	}
	expect(t, wait.Wait(), exitOK)
	sharderctl.says(exitOK, words("status", ring.Name), "a ready,cordoned 0 0")

	sharderctl.fails(exitRefused, words("drain", "b", "--ring", ring.Name), "last available shard")
	expect(t, cp.Metadata(t, ring.Lease("b", 0)).Annotations, map[string]string{})

	sharderctl.says(exitOK, words("uncordon", "a", "--ring", ring.Name), "uncordoned")
	expect(t, cp.Metadata(t, a.Lease()).Annotations, map[string]string{})
	sharderctl.fails(exitNotFound, words("drain", "z", "--ring", ring.Name), "the shards are: a, b")
}

func TestDrainEmptiesAFluxShard(t *testing.T) {
	cp, sharderctl := shared(t)
	ring := fluxRing(t, cp, "73fdc1be", "b5f72efd")
	ring.WaitForShards(2)
	objects := ring.CreateObjects("app", 20)
	countOn := func(shard string) (count int) {
		for _, object := range objects {
			if cp.Metadata(t, object).Labels["sharding.fluxcd.io/key"] == shard {
				count++
			}
		}
		return count
	}
	sharderctl.settle(ring)
	expect(t, countOn("shard1") > 0, true)

	sharderctl.says(exitOK, words("drain", "shard1", "--ring", ring.Name), "safe to stop")
	expect(t, countOn("shard2"), len(objects))
}

func TestDrainFailsWhenTheOtherShardGoesAway(t *testing.T) {
	cp, sharderctl := shared(t)
	ring := cp.NewRing(t, "")
	join(t, cp, ring, "leaving")
	other := join(t, cp, ring, "other")
	ring.WaitForShards(2)
	ring.CreateObjects("site", 20)
	sharderctl.settle(ring)

	drain := sharderctl.start("drain", "leaving")
	drain.WaitForLog("left on leaving")
	other.Release()
	expect(t, drain.Wait(), exitRefused)
	harness.Must(t, harness.Contains(drain.Log(), `do not stop "leaving"`))
}

func TestChangesAreMadeAsTheUser(t *testing.T) {
	cp, sharderctl := shared(t)
	ring := cp.NewRing(t, "")
	paused := func() string {
		return cp.Kubectl(t, "get", "controllerring", ring.Name, "-o", "jsonpath={.spec.paused}")
	}
	visitor := "--kubeconfig=" + cp.ServiceAccountKubeconfig(t, ring.Namespace, "visitor")
	sharderctl.fails(exitRefused, words("pause", ring.Name, visitor), "cannot pause", ":visitor")
	expect(t, paused(), "")

	noSharder := "--address=" + harness.FreeAddress(t)
	expect(t, decode[struct{ Paused bool }](sharderctl, exitOK, "pause", ring.Name, noSharder).Paused, true)
	expect(t, paused(), "true")
	sharderctl.run(exitOK, "resume", ring.Name, noSharder)
	expect(t, paused(), "")
	sharderctl.fails(exitNotFound, words("pause", "nope"), `"nope" not found`)
}

func TestUnlabelCleansUpAfterADeletedRing(t *testing.T) {
	cp, sharderctl := shared(t)
	ring := cp.NewRing(t, "")
	join(t, cp, ring, "a")
	objects := ring.CreateObjects("site", 25)
	child := childOf(t, cp, objects[0])
	sharderctl.settle(ring)
	sharderctl.fails(exitRefused, words("unlabel", ring.Name), "kubectl delete controllerring "+ring.Name)

	cp.Delete(t, ring.Object())
	sharderctl.comesToSay(exitNotFound, words("status", ring.Name))
	cp.Patch(t, objects[0], fmt.Sprintf(`{"metadata": {"labels": {%q: "true", "app": "shop"}}}`, ring.DrainLabel()))
	cp.Patch(t, objects[1], fmt.Sprintf(`{"metadata": {"labels": {%q: "true", %q: null}}}`, ring.DrainLabel(), ring.ShardLabel()))
	// A ring that moves whole families also notes the next shard, which outlasts the other two labels.
	next := "next.alpha.sharding.timebertt.dev/" + ring.Name
	cp.Patch(t, objects[1], fmt.Sprintf(`{"metadata": {"labels": {%q: "b"}}}`, next))
	cp.Patch(t, objects[2], fmt.Sprintf(`{"metadata": {"labels": {%q: "b", %q: null}}}`, next, ring.ShardLabel()))
	sharderctl.says(exitOK, words("unlabel", ring.Name, "--dry-run"), "configmaps 25", "secrets 1", "Would unlabel 26 objects.")
	expect(t, ring.ShardOf(child), "a")

	harness.Must(t, harness.Contains(sharderctl.run(exitOK, "unlabel", ring.Name).Stderr, "configmaps: 25 of 25"))
	expect(t, ring.ShardOf(child), "")
	for _, object := range ring.Objects() {
		want := map[string]string{}
		if object.Name == objects[0].Name {
			want["app"] = "shop"
		}
		expect(t, object.Labels, want)
	}
	harness.Must(t, harness.Contains(sharderctl.run(exitRefused, "unlabel", ring.Name, "--resource", "gizmo").Stderr, `serves no "gizmo"`))
	cp.Kubectl(t, "label", "configmap", objects[0].Name, "-n", ring.Namespace, ring.ShardLabel()+"=a")
	sharderctl.says(exitOK, words("unlabel", ring.Name, "--resource", "cm"), "configmaps", "Unlabelled 1 object.")
	harness.Must(t, harness.Contains(sharderctl.run(exitRefused, "unlabel", ring.Name, "--flux", "--resource", "cm").Stderr, "as configmaps"))
}
