// Package flux tests rings that shard Flux controllers.
//
// The controller is ./standin, unless these variables name real ones:
//
//	FLUX_KUSTOMIZE_CONTROLLER  the kustomize-controller binary
//	FLUX_SOURCE_CONTROLLER     the source-controller binary
//	FLUX_CRDS                  the folders with their CRDs, separated by colons
package flux

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sharder/test/e2e/harness"
)

const shardLabel = "sharding.fluxcd.io/key"

func TestMain(m *testing.M) { harness.Main(m) }

// controller is a Flux controller and the kind that it reconciles.
type controller struct {
	name, group, version, kind, resource string
	// binary is empty for the stand-in.
	binary string
}

var (
	kustomize = controller{"kustomize-controller", "kustomize.toolkit.fluxcd.io", "v1", "Kustomization", "kustomizations",
		os.Getenv("FLUX_KUSTOMIZE_CONTROLLER")}
	helm = controller{"helm-controller", "helm.toolkit.fluxcd.io", "v2", "HelmRelease", "helmreleases", ""}
)

// shortLease lets a test see a shard die in seconds.
var shortLease = []string{
	"--leader-election-lease-duration=8s", "--leader-election-renew-deadline=7s", "--leader-election-retry-period=1s",
}

// installation is Flux in one namespace, which also holds its objects.
type installation struct {
	controller
	t    *testing.T
	cp   *harness.ControlPlane
	ring *harness.Ring
	// source is nil for the stand-in, which reads none.
	source *source
}

var sharedCRDs sync.Once

// install prepares a namespace on the shared control plane.
func install(t *testing.T, c controller) *installation {
	cp, _ := harness.Shared(t)
	sharedCRDs.Do(func() { applyCRDs(t, cp) })
	return installOn(t, cp, c, "")
}

func installOn(t *testing.T, cp *harness.ControlPlane, c controller, namespace string) *installation {
	f := &installation{controller: c, t: t, cp: cp, ring: cp.PrepareRing(t, namespace)}
	if c.binary != "" {
		f.source = f.startSource()
	}
	return f
}

func applyCRDs(t *testing.T, cp *harness.ControlPlane) {
	files := []string{"testdata/crds.yaml"}
	for _, folder := range filepath.SplitList(os.Getenv("FLUX_CRDS")) {
		found, _ := filepath.Glob(filepath.Join(folder, "*.yaml"))
		if len(found) == 0 {
			t.Fatalf("FLUX_CRDS names %s, which has no YAML file", folder)
		}
		files = append(files, found...)
	}
	for _, file := range files {
		content, err := os.ReadFile(file)
		harness.Must(t, err)
		cp.Apply(t, string(content))
	}
}

// createRing creates the ring, with spec as further lines of its YAML.
func (f *installation) createRing(spec string, shards ...string) {
	f.ring.Create(fmt.Sprintf("resources: [{group: %s, resource: %s}]\nflux: {controller: %s, namespace: %s, shards: [%s]}\n%s",
		f.group, f.resource, f.name, f.ring.Namespace, strings.Join(shards, ", "), spec))
}

func (f *installation) startShard(name string) *harness.Process {
	return f.startInstance(name, shardLabel+"="+name)
}

func (f *installation) startMain() *harness.Process { return f.startInstance("main", "!"+shardLabel) }

func (f *installation) startInstance(name, selector string) *harness.Process {
	return f.start(name, slices.Concat(shortLease,
		[]string{"--enable-leader-election", "--watch-all-namespaces=false", "--watch-label-selector=" + selector})...)
}

// start runs the controller with flags, and waits until it leads.
func (f *installation) start(name string, flags ...string) *harness.Process {
	binary := f.binary
	if binary == "" {
		binary, flags = harness.GoBinary(f.t, "test/e2e/flux/standin"), append(flags, "--controller="+f.name)
	}
	process := f.run(name, binary, flags...)
	process.WaitForLog("Starting workers")
	return process
}

// inPod runs its arguments with the file from which real controllers read the
// namespace for their Lease. They have no flag for it.
const inPod = `mount -t tmpfs tmpfs /var/run && d=/var/run/secrets/kubernetes.io/serviceaccount && mkdir -p $d &&
	printf %s "$RUNTIME_NAMESPACE" > $d/namespace && exec "$@"`

func (f *installation) run(name, binary string, flags ...string) *harness.Process {
	cmd := exec.Command(binary, append(flags, "--metrics-addr=0", "--health-addr=0")...)
	if binary == f.binary {
		cmd = exec.Command("unshare", append([]string{"--map-root-user", "--mount", "sh", "-c", inPod, "sh"}, cmd.Args...)...)
	}
	cmd.Env = append(os.Environ(), "KUBECONFIG="+f.cp.Kubeconfig, "RUNTIME_NAMESPACE="+f.ring.Namespace, "TMPDIR="+harness.TempDir(f.t))
	return harness.StartProcess(f.t, name, cmd)
}

// object describes an object whose reconciliation succeeds.
func (f *installation) object(name string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": f.group + "/" + f.version,
		"kind":       f.kind,
		"metadata":   map[string]any{"namespace": f.ring.Namespace, "name": name},
		"spec": map[string]any{
			"interval":        "1h",
			"prune":           false,
			"sourceRef":       map[string]any{"kind": "GitRepository", "name": "apps"},
			"targetNamespace": f.ring.Namespace,
			"namePrefix":      name + "-",
		},
	}}
}

// create creates <prefix>-0 to <prefix>-<n-1> and returns their names.
func (f *installation) create(prefix string, n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprintf("%s-%d", prefix, i))
		f.cp.Create(f.t, f.object(names[i]))
	}
	return names
}

// createSlow creates an object that stays Progressing until finish is called.
func (f *installation) createSlow(name string) (finish func()) {
	object, gate := f.object(name), f.ring.ConfigMap(name+"-gate")
	harness.Must(f.t, unstructured.SetNestedSlice(object.Object, []any{
		map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "namespace": gate.Namespace, "name": gate.Name},
	}, "spec", "healthChecks"))
	f.cp.Create(f.t, object)
	harness.Eventually(f.t, name+" is Progressing", func() error {
		return harness.Equal(condition(f.list()[name], "Reconciling")["reason"], "Progressing")
	})
	return func() { f.cp.Create(f.t, gate) }
}

func (f *installation) list() map[string]unstructured.Unstructured {
	list := &unstructured.UnstructuredList{}
	list.SetAPIVersion(f.group + "/" + f.version)
	list.SetKind(f.kind + "List")
	harness.Must(f.t, f.cp.Client.List(context.Background(), list, client.InNamespace(f.ring.Namespace)))
	objects := map[string]unstructured.Unstructured{}
	for _, object := range list.Items {
		objects[object.GetName()] = object
	}
	return objects
}

func condition(object unstructured.Unstructured, conditionType string) map[string]any {
	conditions, _, _ := unstructured.NestedSlice(object.Object, "status", "conditions")
	for _, entry := range conditions {
		if fields := entry.(map[string]any); fields["type"] == conditionType {
			return fields
		}
	}
	return nil
}

// placement maps the names of objects to shards, or to "" for no label.
type placement map[string]string

// hashed is where the token ring of shards puts the named objects.
func (f *installation) hashed(names []string, shards ...string) placement {
	ring, want := harness.NewTokenRing(shards...), placement{}
	for _, name := range names {
		want[name] = ring.Owner(harness.Key(f.group, f.kind, f.ring.Namespace, name))
	}
	return want
}

// nameOn makes up a name that the token ring of shards puts on shard.
func (f *installation) nameOn(shard, prefix string, shards ...string) string {
	for i := 0; ; i++ {
		if name := fmt.Sprintf("%s-%d", prefix, i); f.hashed([]string{name}, shards...)[name] == shard {
			return name
		}
	}
}

// on returns the objects that are on shard.
func (p placement) on(shard string) (names []string) {
	for name, on := range p {
		if on == shard {
			names = append(names, name)
		}
	}
	return names
}

// placed is a check that the objects in want are where it says.
func (f *installation) placed(want placement) func() error {
	return func() error {
		objects := f.list()
		for name, shard := range want {
			object, exists := objects[name]
			if got := object.GetLabels()[shardLabel]; !exists || got != shard {
				return fmt.Errorf("%s is on %q and belongs on %q", name, got, shard)
			}
		}
		return nil
	}
}

// waitUntilReconciled waits until each object in want is on its shard, that
// shard's log shows a finished reconciliation of it, and it is Ready.
func (f *installation) waitUntilReconciled(want placement, shards map[string]*harness.Process) {
	f.t.Helper()
	harness.EventuallyWithin(f.t, 5*harness.Timeout, "the objects are placed", f.placed(want))
	harness.EventuallyWithin(f.t, 5*harness.Timeout, "their shards have reconciled them", func() error {
		objects := f.list()
		for shard, process := range shards {
			finished := finishedIn(process.Log())
			for _, name := range want.on(shard) {
				if ready := condition(objects[name], "Ready"); !finished[name] || ready["status"] != string(metav1.ConditionTrue) {
					return fmt.Errorf("%s has not reconciled %s: %v", shard, name, ready)
				}
			}
		}
		return nil
	})
}

func finishedIn(log string) map[string]bool {
	finished := map[string]bool{}
	for line := range strings.Lines(log) {
		var entry struct{ Msg, Name string }
		if json.Unmarshal([]byte(line), &entry) == nil && strings.HasPrefix(entry.Msg, "Reconciliation finished") {
			finished[entry.Name] = true
		}
	}
	return finished
}
