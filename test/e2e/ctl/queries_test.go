package ctl

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"

	"sharder/test/e2e/harness"
)

func TestStatusFollowsARebalance(t *testing.T) {
	cp, sharderctl := shared(t)
	ring := cp.NewRing(t, "{paused: true, maxConcurrentDrains: 100, failoverGracePeriod: 1s}")
	a := join(t, cp, ring, "a")
	objects := ring.CreateObjects("site", 40)
	moving := ownedBy(ring, objects, "b", "a", "b")
	childOf(t, cp, moving[0])
	sharderctl.settle(ring)
	// A ring is unsettled again for a moment, during the sweep that follows each change.
	sharderctl.comesToSay(exitOK, words("status", ring.Name),
		"Ready, settled, PAUSED", "grace period 1s, at most 100 drains at once", "41, all in place",
		"a ready 40 1 "+ring.Namespace+"/a", "configmaps main watching", "secrets controlled watching")

	join(t, cp, ring, "b")
	sharderctl.settle(ring)
	expect(t, sharderctl.status(ring.Name).Objects.Held, len(moving)+1)

	sharderctl.says(exitOK, words("resume", ring.Name), "is resumed")
	sharderctl.comesToSay(exitOK, words("status", ring.Name), "not settled",
		fmt.Sprintf("%d to move", len(moving)+1), fmt.Sprintf("Drains: %d in progress", len(moving)),
		fmt.Sprintf("b ready 0 0 %d", len(moving)+1))

	for _, object := range moving {
		a.Acknowledge(object)
	}
	sharderctl.settle(ring)
	var status ringStatus
	harness.Eventually(t, "the status is settled", func() error {
		status = sharderctl.status(ring.Name)
		return harness.Equal(status.Settled, true)
	})
	expect(t, status.Shards[0].Objects.Main, 40-len(moving))
	expect(t, status.Shards[1].Objects, struct{ Main, Controlled, Target int }{len(moving), 1, len(moving) + 1})

	sharderctl.says(exitOK, words("status", "--no-counts"), "Ring "+ring.Name)
	sharderctl.fails(exitNotFound, words("status", "nope"), `there is no ring "nope"`)
}

func TestExplainGivesTheSharderReasons(t *testing.T) {
	cp, sharderctl := shared(t)
	ring := cp.NewRing(t, "{paused: true, objectSelector: {matchExpressions: [{key: skip, operator: DoesNotExist}]}}")
	objects := ring.CreateObjects("site", 30)
	forA, forB := ownedBy(ring, objects, "a", "a", "b"), ownedBy(ring, objects, "b", "a", "b")
	childOf(t, cp, forB[0])
	explain := func(resource, name string) []string {
		return words("explain", ring.Name, resource, ring.Namespace+"/"+name)
	}
	sharderctl.comesToSay(exitOK, explain("configmaps", forA[0].Name), "Is on: no shard", "no shard is available")

	join(t, cp, ring, "a")
	sharderctl.settle(ring)
	join(t, cp, ring, "b")
	sharderctl.settle(ring)
	sharderctl.says(exitOK, explain("ConfigMap", forA[0].Name), ring.Key(forA[0].Name), "Is on: a (ready)", "(InPlace)")
	sharderctl.says(exitOK, explain("configmaps", forB[0].Name), "Should be on: b", "rebalancing is paused", "sharderctl resume")
	sharderctl.says(exitOK, explain("secret", forB[0].Name), "Owner: ConfigMap/"+forB[0].Name, "Should be on: a", "(FollowsOwner)")

	cp.Patch(t, forA[0], fmt.Sprintf(`{"metadata": {"labels": {%q: "b"}}}`, ring.PinLabel()))
	sharderctl.comesToSay(exitOK, explain("configmaps", forA[0].Name), "Pinned to: b", "being drained", "never forced")
	cp.Patch(t, forA[1], fmt.Sprintf(`{"metadata": {"labels": {%q: "gone"}}}`, ring.PinLabel()))
	sharderctl.says(exitOK, explain("configmaps", forA[1].Name), "The pin has no effect while gone is no shard")
	cp.Patch(t, forA[2], `{"metadata": {"labels": {"skip": ""}}}`)
	sharderctl.says(exitOK, explain("configmaps", forA[2].Name), "do not match the ring's objectSelector, !skip")

	type decision struct{ CurrentShard, DesiredShard, Action, Reason string }
	expect(t, decode[decision](sharderctl, exitOK, "explain", ring.Name, "configmaps", forB[0].Name, "-n", ring.Namespace),
		decision{"a", "b", "Leave", "Paused"})
	sharderctl.fails(exitNotFound, explain("configmaps", "what?x=1#"), `"`+ring.Namespace+`/what?x=1#"`)
	sharderctl.fails(exitUsage, explain("configmaps", "../secrets"), "is no object's name")
	sharderctl.fails(exitNotFound, explain("pods", "x"), "it has: configmaps, secrets")
}

func TestProblemsNamesObjectsThatNobodyReconciles(t *testing.T) {
	cp, sharderctl := shared(t)
	ring := cp.NewRing(t, "")
	a := join(t, cp, ring, "a")
	ring.CreateObjects("old", 2)
	sharderctl.settle(ring)
	sharderctl.says(exitOK, words("problems", ring.Name), "No problems.")

	a.Release()
	ring.WaitForShards(0)
	ring.CreateObjects("new", 13)
	sharderctl.comesToSay(exitNo, words("problems", ring.Name), "NoShardAvailable",
		ring.Namespace+"/new-0 unlabelled, as no shard", "3 more are unassigned", ring.Namespace+`/old-1 still on "a"`)

	type problem struct {
		Kind, Object string
		AgeSeconds   *float64
	}
	kinds := map[string]int{}
	for _, found := range decode[struct{ Problems []problem }](sharderctl, exitNo, "problems", ring.Name).Problems {
		kinds[found.Kind]++
		if found.Object != "" && (found.AgeSeconds == nil || *found.AgeSeconds > 600) {
			t.Errorf("%s has no plausible age", found.Object)
		}
	}
	expect(t, kinds, map[string]int{"NoShardAvailable": 1, "Unassigned": 11, "NoLiveShard": 2})
}

func TestPlanForetellsWhatThenHappens(t *testing.T) {
	cp, sharderctl := shared(t)
	ring := cp.NewRing(t, "")
	a, b := join(t, cp, ring, "a"), ring.ManualShard("b")
	ring.WaitForShards(2)
	objects := ring.CreateObjects("site", 60)
	cp.Patch(t, ownedBy(ring, ownedBy(ring, objects, "a", "a", "b"), "c", "a", "c")[0],
		fmt.Sprintf(`{"metadata": {"labels": {%q: "a"}}}`, ring.PinLabel()))
	sharderctl.settle(ring)

	type move struct {
		From, To, Method string
		Objects          int
	}
	plan := decode[struct{ Moves []move }](sharderctl, exitOK, "plan", ring.Name, "--add", "c", "--remove", "b")
	sharderctl.says(exitOK, words("plan", ring.Name, "--add=c", "--remove=b"), "of 60 objects would move", "Pins hold 1 object")
	sharderctl.says(exitOK, words("plan", ring.Name, "--remove", "a,b"), "No shard would be left for 60 objects")
	sharderctl.says(exitOK, words("plan", ring.Name, "--add", "a=4", "--algorithm", "Rendezvous"), "WEIGHT", "\na 4 ")
	sharderctl.fails(exitNotFound, words("plan", ring.Name, "--remove", "z"), `no shard "z"; it has: a, b`)

	before := ring.Assignments()
	ring.Edit("paused: true")
	join(t, cp, ring, "c")
	ring.WaitForShards(3)
	b.Release()
	ring.WaitForShards(2)
	ring.Edit("paused: false")
	harness.Eventually(t, "the ring is settled", func() error {
		for _, name := range a.Draining() {
			a.Acknowledge(ring.ConfigMap(name))
		}
		return harness.Equal(sharderctl.Ctl(t, "wait", ring.Name, "--timeout=1s").Code, exitOK)
	})
	happened, foretold := map[string]int{}, map[string]int{}
	for name, shard := range ring.Assignments() {
		if shard != before[name] {
			happened[before[name]+">"+shard]++
		}
	}
	for _, move := range plan.Moves {
		foretold[move.From+">"+move.To] = move.Objects
		expect(t, move.Method, map[string]string{"a": "drain", "b": "failover"}[move.From])
	}
	if len(happened) != 3 || !maps.Equal(foretold, happened) {
		t.Errorf("foretold %v, but %v happened", foretold, happened)
	}
}

func TestEventsFollowsOneRing(t *testing.T) {
	cp, sharderctl := shared(t)
	ring := cp.NewRing(t, "")
	a := join(t, cp, ring, "a")
	sharderctl.settle(ring)
	forPeople, forScripts := sharderctl.start("events", ring.Name), sharderctl.start("events", ring.Name, "-o", "json")
	forPeople.WaitForLog("Following")
	forScripts.WaitForLog("Following")

	ring.WaitUntilOn("a", ring.CreateObjects("site", 1)[0])
	a.Release()
	ring.WaitForShards(0)
	join(t, cp, ring, "b")
	forPeople.WaitForLog("/site-0  a -> b  (ShardDead)")
	forScripts.WaitForLog("ShardDead")

	type event struct{ Ring, Object, Action, From, To string }
	var events []event
	for _, line := range strings.Split(strings.TrimSpace(forScripts.Log()), "\n")[1:] {
		events = append(events, event{})
		harness.Must(t, json.Unmarshal([]byte(line), &events[len(events)-1]))
	}
	object := ring.Namespace + "/site-0"
	expect(t, events, []event{{ring.Name, object, "Assign", "", "a"}, {ring.Name, object, "Move", "a", "b"}})
	sharderctl.run(exitOK, "events", ring.Name, "--timeout=3s")
}

// All Flux rings share one label, so no other may be in this cluster.
func fluxShardsShowTheirLeases(t *testing.T, cp *harness.ControlPlane) {
	sharderctl := ctl{t, cp.StartSharder(t)}
	ring := fluxRing(t, cp, "73fdc1be")
	ours, theirs := ring.CreateObjects("app", 1)[0], ring.ConfigMap("from-git")
	theirs.Labels = map[string]string{"sharding.fluxcd.io/key": "shard2"}
	cp.Create(t, theirs)

	sharderctl.comesToSay(exitOK, words("status", ring.Name), "Flux's kustomize-controller, no rebalancing",
		"shard1 ready 1 ", "-73fdc1be\n", "-b5f72efd (missing)")
	sharderctl.comesToSay(exitNo, words("problems", ring.Name), "LeaseMissing", "sharding.fluxcd.io/key=shard2")
	sharderctl.says(exitOK, words("explain", ring.Name, "configmaps", ring.Namespace+"/from-git"), "(ForeignLabel)")

	cp.Delete(t, ring.Object())
	sharderctl.says(exitOK, words("unlabel", ring.Name, "--flux", "--resource", "configmaps"), "Unlabelled 1 object.")
	expect(t, cp.Metadata(t, ours).Labels, map[string]string{})
	expect(t, cp.Metadata(t, theirs).Labels, theirs.Labels)
}
