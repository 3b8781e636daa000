package flux

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/fluxcd/pkg/runtime/leaderelection"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sharder/test/e2e/harness"
)

// aWhile is how long a test looks for a move that must not happen, after it has
// seen the sharder make the moves that must.
const aWhile = 3 * time.Second

func TestObjectsLeaveOnlyDeadShardsUnlessRebalancingIsAskedFor(t *testing.T) {
	t.Parallel()
	for _, c := range []controller{kustomize, helm} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			f := install(t, c)
			shards := map[string]*harness.Process{"a": f.startShard("a"), "b": f.startShard("b"), "c": f.startShard("c")}
			f.createRing("", "a", "b", "c")
			f.ring.WaitForShards(3)
			old := append(f.create("old", 15), f.nameOn("c", "victim", "a", "b", "c"))
			f.cp.Create(t, f.object(old[15]))
			f.waitUntilReconciled(f.hashed(old, "a", "b", "c"), shards)

			t.Log("c dies, and its objects go straight to the others")
			main := f.startMain()
			shards["c"].Kill()
			afterFailover := f.hashed(old, "a", "b")
			f.waitUntilReconciled(afterFailover, shards)
			if taken := finishedIn(main.Log()); len(taken) > 0 {
				t.Errorf("the main instance reconciled %v, so their label was removed on the way", taken)
			}

			t.Log("c returns, and gets new objects only")
			shards["c"] = f.startShard("c")
			f.ring.WaitForShards(3)
			fresh := []string{f.nameOn("c", "new", "a", "b", "c")}
			f.cp.Create(t, f.object(fresh[0]))
			f.waitUntilReconciled(placement{fresh[0]: "c"}, shards)
			harness.Consistently(t, aWhile, "the old objects stay", f.placed(afterFailover))

			t.Log("with rebalancing, it gets its old ones back")
			f.ring.Edit("flux: {rebalance: true}")
			f.waitUntilReconciled(f.hashed(slices.Concat(old, fresh), "a", "b", "c"), shards)

			for _, lease := range f.cp.ListMetadata(t, "coordination.k8s.io/v1", "Lease", f.ring.Namespace) {
				for _, entry := range lease.ManagedFields {
					if entry.Manager == "sharder" {
						t.Errorf("the sharder wrote Flux's Lease %s", lease.Name)
					}
				}
			}
		})
	}
}

func TestARolloutIsNotADeath(t *testing.T) {
	t.Parallel()
	f := install(t, kustomize)
	shards := map[string]*harness.Process{"a": f.startShard("a"), "b": f.startShard("b")}
	f.createRing("failoverGracePeriod: 10m", "a", "b")
	f.ring.WaitForShards(2)
	name := f.nameOn("b", "app", "a", "b")
	f.cp.Create(t, f.object(name))
	f.waitUntilReconciled(placement{name: "b"}, shards)

	shards["b"].Stop()
	harness.Consistently(t, aWhile, "the object waits for its shard", f.placed(placement{name: "b"}))
	shards["b"] = f.startShard("b")
	f.waitUntilReconciled(placement{name: "b"}, shards)

	t.Log("a shard that stays away for longer than the grace period is dead")
	f.ring.Edit("failoverGracePeriod: 1s")
	shards["b"].Stop()
	f.waitUntilReconciled(placement{name: "a"}, shards)
}

func TestALiveInstanceKeepsAnObjectWhileItIsProgressing(t *testing.T) {
	t.Parallel()
	f := install(t, kustomize)
	main := f.startMain()
	shards := map[string]*harness.Process{"a": f.startShard("a")}
	slow, quick := f.nameOn("b", "slow", "a", "b"), f.nameOn("b", "quick", "a", "b")

	t.Log("the main instance is at work on one of two objects when the ring comes")
	finish := f.createSlow(slow)
	f.cp.Create(t, f.object(quick))
	f.createRing("", "a")
	f.waitUntilReconciled(placement{quick: "a"}, shards)
	harness.Consistently(t, aWhile, "the main instance keeps it", f.placed(placement{slow: ""}))
	finish()
	f.waitUntilReconciled(placement{slow: "a"}, shards)

	t.Log("so is shard a when b joins")
	slower := f.nameOn("b", "slower", "a", "b")
	main.Stop()
	finish = f.createSlow(slower)
	shards["b"] = f.startShard("b")
	f.ring.Edit("flux: {shards: [a, b], rebalance: true}")
	f.waitUntilReconciled(placement{quick: "b", slow: "b"}, shards)
	harness.Consistently(t, aWhile, "shard a keeps it", f.placed(placement{slower: "a"}))
	finish()
	f.waitUntilReconciled(placement{slower: "b"}, shards)
}

func TestAHelmReleaseThatWaitsForItsSourceIsIdle(t *testing.T) {
	t.Parallel()
	f := install(t, helm)
	f.startMain()
	f.startShard("a")
	release := f.object("app")
	release.Object["spec"] = map[string]any{"chartRef": map[string]any{"kind": "OCIRepository", "name": "missing"}}
	f.cp.Create(t, release)
	harness.Eventually(t, "the main instance has given up", func() error {
		return harness.Equal(condition(f.list()["app"], "Ready")["reason"], "SourceNotReady")
	})
	f.createRing("", "a")
	harness.Eventually(t, "it has a shard", f.placed(placement{"app": "a"}))
}

func TestTheSyncOfTheFluxOperatorStaysWithTheMainInstance(t *testing.T) {
	t.Parallel()
	f := install(t, kustomize)
	shards := map[string]*harness.Process{"a": f.startShard("a")}
	// The second was labelled before it was known for what it is.
	fresh, labelled := f.object("prod"), f.object("staging")
	fresh.SetLabels(map[string]string{"fluxcd.controlplane.io/name": "flux"})
	labelled.SetLabels(map[string]string{"fluxcd.controlplane.io/name": "flux", shardLabel: "a"})
	f.cp.Create(t, fresh)
	harness.Must(t, f.cp.Client.Create(context.Background(), labelled, client.FieldOwner("sharder")))
	f.createRing("", "a")
	f.waitUntilReconciled(f.hashed(f.create("app", 1), "a"), shards)

	onMain := f.placed(placement{"prod": "", "staging": ""})
	harness.Eventually(t, "neither has a shard", onMain)
	harness.Consistently(t, aWhile, "neither gets one", onMain)
	harness.Must(t, harness.Equal(f.cp.Metadata(t, labelled).Labels, fresh.GetLabels()))
}

func TestADeadShardKeepsNothing(t *testing.T) {
	t.Parallel()
	f := install(t, kustomize)
	shards := map[string]*harness.Process{"a": f.startShard("a"), "b": f.startShard("b")}
	f.createRing("", "a", "b")
	f.ring.WaitForShards(2)

	// Neither state ends by itself once the shard is gone.
	progressing, terminating := f.nameOn("b", "progressing", "a", "b"), f.nameOn("b", "terminating", "a", "b")
	finish := f.createSlow(progressing)
	doomed := f.object(terminating)
	doomed.SetFinalizers([]string{"example.com/keep"})
	f.cp.Create(t, doomed)
	f.waitUntilReconciled(placement{terminating: "b"}, shards)
	shards["b"].Kill()
	f.cp.Delete(t, doomed)

	harness.Eventually(t, "both have moved", f.placed(placement{progressing: "a", terminating: "a"}))
	finish()
	f.waitUntilReconciled(placement{progressing: "a"}, shards)
}

func TestAShardThatIsTakenOffTheListIsEmptiedWithCare(t *testing.T) {
	t.Parallel()
	f := install(t, kustomize)
	shards := map[string]*harness.Process{"a": f.startShard("a"), "b": f.startShard("b")}
	f.createRing("", "a", "b")
	f.ring.WaitForShards(2)
	slow, quick := f.nameOn("b", "slow", "a", "b"), f.nameOn("b", "quick", "a", "b")
	finish := f.createSlow(slow)
	f.cp.Create(t, f.object(quick))
	f.waitUntilReconciled(placement{quick: "b"}, shards)

	f.ring.Edit("flux: {shards: [a]}")
	f.waitUntilReconciled(placement{quick: "a"}, shards)
	harness.Consistently(t, aWhile, "b, which still runs, keeps what it is working on", f.placed(placement{slow: "b"}))
	finish()
	f.waitUntilReconciled(placement{slow: "a"}, shards)
}

func TestLabelsOfOthersAndFluxSystemAreLeftAlone(t *testing.T) {
	t.Parallel()
	f := install(t, kustomize)
	shards := map[string]*harness.Process{"a": f.startShard("a"), "b": f.startShard("b")}

	// All of these hash to a. Nothing runs as "dedicated".
	want := placement{"flux-system": ""}
	f.cp.Create(t, f.object("flux-system"))
	for _, shard := range []string{"b", "dedicated"} {
		fromGit, byHand := f.object(f.nameOn("a", "git-"+shard, "a", "b")), f.object(f.nameOn("a", "hand-"+shard, "a", "b"))
		fromGit.SetLabels(map[string]string{shardLabel: shard})
		harness.Must(t, f.cp.Client.Patch(context.Background(), fromGit, client.Apply, client.FieldOwner("kustomize-controller")))
		f.cp.Create(t, byHand)
		f.cp.Kubectl(t, "label", "--namespace="+f.ring.Namespace, f.resource, byHand.GetName(), shardLabel+"="+shard)
		want[fromGit.GetName()], want[byHand.GetName()] = shard, shard
	}

	f.createRing("failoverGracePeriod: 1s", "a", "b")
	f.ring.Edit("flux: {rebalance: true}")
	f.ring.WaitForShards(2)
	ours := f.nameOn("b", "ours", "a", "b")
	f.cp.Create(t, f.object(ours))
	f.waitUntilReconciled(placement{ours: "b"}, shards)
	harness.Consistently(t, aWhile, "a rebalance leaves them", f.placed(want))

	shards["b"].Stop()
	f.waitUntilReconciled(placement{ours: "a"}, shards)
	harness.Consistently(t, aWhile, "a failover leaves them", f.placed(want))
}

func TestALabelSurvivesTheNextApplyFromGit(t *testing.T) {
	t.Parallel()
	f := install(t, kustomize)
	shards := map[string]*harness.Process{"a": f.startShard("a")}
	f.createRing("", "a")
	apply := func(labels map[string]string) map[string]string {
		object := f.object("app")
		object.SetLabels(labels)
		harness.Must(t, f.cp.Client.Patch(context.Background(), object, client.Apply, client.FieldOwner("kustomize-controller")))
		return object.GetLabels()
	}
	apply(nil)
	f.waitUntilReconciled(placement{"app": "a"}, shards)
	harness.Must(t, harness.Equal(apply(map[string]string{"team": "web"}), map[string]string{"team": "web", shardLabel: "a"}))
}

func TestAShardWithAnotherSelectorIsReportedWithTheRightOne(t *testing.T) {
	t.Parallel()
	f := install(t, kustomize)
	_, sharder := harness.Shared(t)
	shards := map[string]*harness.Process{"a": f.startShard("a")}
	// This selects the same objects as it should, but gives the Lease another name.
	f.startInstance("b", shardLabel+" in (b)")
	f.createRing("", "a", "b")

	selector := shardLabel + "=b"
	lease := leaderelection.GenerateID(f.name+"-leader-election", selector)
	f.ring.WaitForEvent("LeaseMissing", lease, selector)
	f.waitUntilReconciled(f.hashed(f.create("app", 6), "a"), shards)
	harness.Must(t, harness.Contains(sharder.Ctl(t, "status", f.ring.Name).Stdout, lease))
	problems := sharder.Ctl(t, "problems")
	harness.Must(t, harness.Equal(problems.Code, 1))
	harness.Must(t, harness.Contains(problems.Stdout, lease, selector))
}

func TestARingOfSourcesIsRefusedWithTheReason(t *testing.T) {
	t.Parallel()
	f := install(t, helm)
	ring := f.ring.Object()
	ring.Object["spec"] = map[string]any{
		"resources": []any{map[string]any{"group": "source.toolkit.fluxcd.io", "resource": "helmcharts"}},
		"flux":      map[string]any{"controller": "source-controller", "shards": []any{"a"}},
	}
	err := f.cp.Client.Create(context.Background(), ring)
	harness.Must(t, harness.Contains(fmt.Sprint(err), "a HelmChart must stay on the same source-controller as its repository"))
}
