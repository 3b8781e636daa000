package flux

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sharder/test/e2e/harness"
)

const ringSync = "kustomize-controller-ring"

// TestTheExample follows docs/flux.md: it applies examples/flux, and runs each
// Deployment's arguments and the sharder with its own permissions. With real
// controllers it is the trial in that guide, at Flux's own timings; -v prints its figures.
func TestTheExample(t *testing.T) {
	t.Parallel()
	objects, timings := 30, shortLease
	if kustomize.binary != "" {
		objects, timings = 300, nil
	}
	cp := harness.StartControlPlane(t, harness.Options{Bare: true})
	applyCRDs(t, cp)
	f := installOn(t, cp, kustomize, "flux-system")

	// As in a cluster that is rebuilt from Git: Flux comes first, and then the sharder and the ring.
	repository, folder := bootstrapRepository(t)
	cp.Kubectl(t, "apply", "-k", folder)
	cp.Kubectl(t, "apply", "--server-side", "-k", harness.RepoPath("deploy"))
	cp.Kubectl(t, "wait", "crd/controllerrings.sharding.timebertt.dev", "--for=condition=Established")
	ringPath := cp.Kubectl(t, "get", "--namespace=flux-system", "kustomization/"+ringSync, "--output=jsonpath={.spec.path}")
	cp.Kubectl(t, "apply", "-k", filepath.Join(repository, ringPath))
	cp.StartSharder(t, "--kubeconfig="+cp.ServiceAccountKubeconfig(t, harness.SharderNamespace, "sharder"))

	var deployments appsv1.DeploymentList
	harness.Must(t, cp.Client.List(context.Background(), &deployments, client.InNamespace("flux-system")))
	harness.Must(t, harness.Equal(len(deployments.Items), 4))
	shards := map[string]*harness.Process{}
	for _, deployment := range deployments.Items {
		process := f.start(deployment.Name, slices.Concat(deployment.Spec.Template.Spec.Containers[0].Args, timings)...)
		if shard, ok := strings.CutPrefix(deployment.Name, "kustomize-controller-"); ok {
			shards[shard] = process
		}
	}
	cp.Kubectl(t, "wait", "controllerring/kustomize-controller", "--for=jsonpath={.status.availableShards}=3", "--timeout=100s")

	began := time.Now()
	lap := func(what string) { t.Logf("%6.1f s  %s", time.Since(began).Seconds(), what) }
	names := f.create("app", objects)
	lap(fmt.Sprintf("%d Kustomizations are created", objects))
	before := f.hashed(names, "shard1", "shard2", "shard3")
	harness.Eventually(t, "all are labelled", f.placed(before))
	lap(fmt.Sprintf("all are labelled: %d, %d and %d", len(before.on("shard1")), len(before.on("shard2")), len(before.on("shard3"))))
	f.waitUntilReconciled(before, shards)
	lap("all are Ready")

	began = time.Now()
	shards["shard3"].Kill()
	lap("shard3 is killed")
	after := f.hashed(names, "shard1", "shard2")
	harness.EventuallyWithin(t, 2*harness.Timeout, "its objects have moved", f.placed(after))
	lap("its objects have moved, and no others")
	f.waitUntilReconciled(after, shards)
	lap("their new shards have reconciled them")

	harness.Must(t, f.placed(placement{ringSync: ""})())

	if f.source != nil {
		// Its repository is not served here.
		f.cp.Delete(t, f.object(ringSync))
		began = time.Now()
		f.source.waitUntilApplied(f.source.push())
		lap("a new commit is applied by all")
	}
}

// bootstrapRepository has a flux-system folder, dir, with the example as a component.
func bootstrapRepository(t *testing.T) (root, dir string) {
	root = harness.TempDir(t)
	dir = filepath.Join(root, "clusters", "my-cluster", "flux-system")
	harness.Must(t, os.CopyFS(dir, os.DirFS("testdata")))
	harness.Must(t, os.CopyFS(filepath.Join(dir, "sharding"), os.DirFS(harness.RepoPath("examples", "flux"))))
	kustomization := "resources: [gotk-components.yaml]\ncomponents: [sharding]\n"
	harness.Must(t, os.WriteFile(filepath.Join(dir, "kustomization.yaml"), []byte(kustomization), 0o600))
	return root, dir
}
