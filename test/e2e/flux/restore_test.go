package flux

import (
	"context"
	"encoding/json"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sharder/test/e2e/harness"
)

// export deletes an object, and returns what a backup would hold of it.
func (f *installation) export(name string) *unstructured.Unstructured {
	backup := f.object(name)
	live := f.list()[name]
	backup.SetLabels(live.GetLabels())
	backup.SetFinalizers([]string{"finalizers.fluxcd.io"})
	f.cp.Delete(f.t, &live)
	harness.Eventually(f.t, name+" is gone", func() error {
		_, exists := f.list()[name]
		return harness.Equal(exists, false)
	})
	return backup
}

func TestOurLabelStaysOursWhoeverRecreatesTheObject(t *testing.T) {
	t.Parallel()
	f := install(t, kustomize)
	shards := map[string]*harness.Process{"a": f.startShard("a"), "b": f.startShard("b")}
	f.createRing("failoverGracePeriod: 1s", "a", "b")
	f.ring.WaitForShards(2)

	ctx := context.Background()
	kubectl := func(object *unstructured.Unstructured, args ...string) {
		content, err := json.Marshal(object)
		harness.Must(t, err)
		f.cp.Kubectl(t, append(args, "-f", harness.WriteFile(t, "export.json", content))...)
	}
	stripManagers := func(name string) { f.cp.Patch(t, f.object(name), `{"metadata": {"managedFields": [{}]}}`) }
	ways := map[string]func(name string){
		"velero": func(name string) {
			backup := f.export(name)
			backup.SetFinalizers(nil)
			harness.Must(t, f.cp.Client.Create(ctx, backup, client.FieldOwner("velero-server")))
		},
		"other-tool": func(name string) {
			harness.Must(t, f.cp.Client.Create(ctx, f.export(name), client.FieldOwner("restore")))
		},
		"create":       func(name string) { kubectl(f.export(name), "create") },
		"apply":        func(name string) { kubectl(f.export(name), "apply") },
		"server-apply": func(name string) { kubectl(f.export(name), "apply", "--server-side") },
		"stripped":     stripManagers,
		"stripped-and-applied": func(name string) {
			stripManagers(name)
			harness.Must(t, f.cp.Client.Patch(ctx, f.object(name), client.Apply, client.FieldOwner("kustomize-controller")))
		},
	}
	want := placement{}
	for way, recreate := range ways {
		name := f.nameOn("b", way, "a", "b")
		f.cp.Create(t, f.object(name))
		harness.Eventually(t, name+" is labelled", f.placed(placement{name: "b"}))
		recreate(name)
		want[name] = "a"
	}
	chosen := f.object("by-hand")
	chosen.SetLabels(map[string]string{shardLabel: "b"})
	kubectl(chosen, "apply")

	shards["b"].Stop()
	harness.Eventually(t, "the restored objects have failed over", f.placed(want))

	t.Log("an export from before the failover is written back")
	for _, verb := range []string{"replace", "apply"} {
		name := f.nameOn("b", "stale-"+verb, "a", "b")
		f.cp.Create(t, f.object(name))
		f.waitUntilReconciled(placement{name: "a"}, map[string]*harness.Process{"a": shards["a"]})
		stale := f.object(name)
		stale.SetLabels(map[string]string{shardLabel: "b"})
		stale.SetFinalizers([]string{"finalizers.fluxcd.io"})
		kubectl(stale, verb)
		harness.Eventually(t, name+" has left the dead shard", f.placed(placement{name: "a"}))
	}

	t.Log("the label that a person has chosen stays, and is reported")
	f.ring.WaitForEvent("LeftOnDeadShard", "by-hand")
	_, sharder := harness.Shared(t)
	harness.Must(t, harness.Contains(sharder.Ctl(t, "problems", f.ring.Name).Stdout, "LeftOnDeadShard", "by-hand"))
	harness.Must(t, f.placed(placement{"by-hand": "b"})())
}
