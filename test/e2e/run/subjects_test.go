package run

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"sharder/test/e2e/harness"
)

const objectsPerStep = 8

type fixture struct {
	*harness.Ring
	t  *testing.T
	cp *harness.ControlPlane
}

// A recording waits for an object with the name "marker", and returns the events before it.
type recording func() []watch.Event

// record follows a resource as it changes. A replay in the end would not do, because the server
// may drop events once they are 75 s old.
func record(t *testing.T, start cache.WatchFuncWithContext, since string) recording {
	var events []watch.Event
	ended := make(chan error, 1)
	go func() {
		ended <- harness.Follow(t.Context(), start, since, func(event watch.Event) bool {
			if event.Object.(metav1.Object).GetName() == "marker" {
				return true
			}
			events = append(events, event)
			return false
		})
	}()
	return func() []watch.Event {
		t.Helper()
		harness.Must(t, <-ended)
		return events
	}
}

// controllerManager is kube-controller-manager's Deployment and ReplicaSet controllers, with their election on.
type controllerManager struct {
	fixture
	podEvents recording
}

const replicas = 3

func prepareControllerManager(t *testing.T, cp *harness.ControlPlane) (*harness.Ring, subject) {
	ring := cp.NewRing(t, `
partitionBy: RootOwner
childrenLeadTime: 2s
resources:
- {group: apps, resource: deployments, controlledResources: [{group: apps, resource: replicasets}]}
- {group: apps, resource: replicasets, controlledResources: [{group: "", resource: pods}]}`)
	cp.Token(t, ring.Namespace, "default")
	pods := cp.Clientset.CoreV1().Pods(ring.Namespace)
	return ring, controllerManager{fixture{ring, t, cp}, record(t, pods.Watch, must(pods.List(background, everything)).ResourceVersion)}
}

func (c controllerManager) start(name, address string, flags ...string) *harness.Wrapped {
	relay := filepath.Join(c.t.TempDir(), "kubeconfig")
	return c.StartWrapped(name, append(flags, kubeconfigFlag(c.t, c.cp, address), "--controller-kubeconfig="+relay),
		harness.Tool(c.t, "kube-controller-manager"), "--kubeconfig="+relay, "--controllers=deployment,replicaset",
		"--secure-port=0", "--kube-api-qps=500", "--kube-api-burst=500")
}

func (c controllerManager) addWork(prefix string) {
	for i := range objectsPerStep {
		c.cp.Apply(c.t, fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: %s, name: %s-%d}
spec:
  replicas: %d
  selector: {matchLabels: {app: %[2]s-%[3]d}}
  template:
    metadata: {labels: {app: %[2]s-%[3]d}}
    spec: {containers: [{name: web, image: example.invalid/web}]}`, c.Namespace, prefix, i, replicas))
	}
}

func (c controllerManager) settled(shards map[string]*harness.Wrapped) error {
	owner := placement(c.Ring, "apps", "Deployment", shards)
	deployments := must(c.cp.Clientset.AppsV1().Deployments(c.Namespace).List(background, everything)).Items
	for _, d := range deployments {
		if d.Labels[c.ShardLabel()] != owner(d.Name) || d.Labels[c.DrainLabel()] != "" || d.Status.Replicas != replicas {
			return fmt.Errorf("%s has the labels %v and %d replicas", d.Name, d.Labels, d.Status.Replicas)
		}
	}
	for _, pod := range c.cp.ListMetadata(c.t, "v1", "Pod", c.Namespace) {
		if pod.Labels[c.ShardLabel()] != owner(pod.Labels["app"]) {
			return fmt.Errorf("%s has the labels %v", pod.Name, pod.Labels)
		}
	}
	return nil
}

func (c controllerManager) verify() {
	c.cp.Create(c.t, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: "marker"},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: "example.invalid/web"}}}})
	created := 0
	for _, event := range c.podEvents() {
		if pod := event.Object.(*corev1.Pod); event.Type == watch.Added {
			created++
			check(c.t, pod.Name+" is born with a shard", pod.Labels[c.ShardLabel()] != "", true)
		}
	}
	deployments := len(c.cp.ListMetadata(c.t, "apps/v1", "Deployment", c.Namespace))
	check(c.t, "Pods created", created, deployments*replicas)
	check(c.t, "ReplicaSets", len(c.cp.ListMetadata(c.t, "apps/v1", "ReplicaSet", c.Namespace)), deployments)
}

// kopf is testdata/kopf_operator.py.
type kopf struct {
	fixture
	handled string // The file in which all shards note their handlers.
	wanted  *[]string
}

const kopfGroup = "kopf.example.com"

func prepareKopf(t *testing.T, cp *harness.ControlPlane) (*harness.Ring, subject) {
	cp.InstallCRD(t, kopfGroup, "Widget", "v1")
	ring := cp.NewRing(t, fmt.Sprintf("resources: [{group: %s, resource: widgets}]", kopfGroup))
	return ring, kopf{fixture{ring, t, cp}, harness.WriteFile(t, "handled", nil), new([]string)}
}

func (k kopf) start(name, address string, flags ...string) *harness.Wrapped {
	return k.StartWrapped(name, append(flags, kubeconfigFlag(k.t, k.cp, address)), "env", "HANDLED="+k.handled, "PYTHONDONTWRITEBYTECODE=1",
		harness.Tool(k.t, "kopf"), "run", "--standalone", "--quiet", "--namespace="+k.Namespace,
		harness.RepoPath("test", "e2e", "run", "testdata", "kopf_operator.py"))
}

func (k kopf) widgets() []metav1.PartialObjectMetadata {
	return k.cp.ListMetadata(k.t, kopfGroup+"/v1", "Widget", k.Namespace)
}

func (k kopf) addWork(prefix string) {
	// Those with a finalizer have been created in an earlier step.
	if widgets := k.widgets(); len(widgets) > 0 && len(widgets[0].Finalizers) > 0 && prefix != "second" && prefix != "step1" {
		k.cp.Delete(k.t, &widgets[0])
		*k.wanted = append(*k.wanted, "delete "+widgets[0].Name)
	}
	for i := range objectsPerStep {
		widget := k.cp.CreateCustom(k.t, kopfGroup+"/v1", "Widget", k.Namespace, fmt.Sprintf("%s-%d", prefix, i))
		*k.wanted = append(*k.wanted, "create "+widget.GetName())
	}
}

func (k kopf) settled(shards map[string]*harness.Wrapped) error {
	owner := placement(k.Ring, kopfGroup, "Widget", shards)
	var names []string
	for _, w := range k.widgets() {
		if w.Labels[k.ShardLabel()] != owner(w.Name) || w.DeletionTimestamp != nil || w.Annotations["kopf.zalando.org/last-handled-configuration"] == "" {
			return fmt.Errorf("%s has the labels %v, and was not handled or is being deleted", w.Name, w.Labels)
		}
		names = append(names, w.Name)
	}
	return reconciledByOwners(k.Ring, names, owner, shards)
}

func (k kopf) verify() {
	k.CheckNoSharing()
	handled := strings.Split(strings.TrimSpace(string(must(os.ReadFile(k.handled)))), "\n")
	check(k.t, "handlers", slices.Sorted(slices.Values(handled)), slices.Sorted(slices.Values(*k.wanted)))
}

// operator is examples/operator, from its injected Deployment.
type operator struct {
	fixture
	template     corev1.PodSpec
	secretEvents recording
}

func prepareOperator(t *testing.T, cp *harness.ControlPlane) (*harness.Ring, subject) {
	ring := cp.NewRing(t, "childrenLeadTime: 500ms")
	installOperator(t, cp, ring)
	injected := editOperator(t, cp, ring, "inject", "--ring", ring.Name, "--entrypoint=/operator", "-")
	secrets := cp.Clientset.CoreV1().Secrets(ring.Namespace)
	return ring, operator{fixture{ring, t, cp}, injected.Spec.Template.Spec,
		record(t, secrets.Watch, must(secrets.List(background, everything)).ResourceVersion)}
}

func (o operator) start(name, address string, flags ...string) *harness.Wrapped {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: o.Namespace, Name: name}, Spec: *o.template.DeepCopy()}
	o.cp.Create(o.t, pod)
	// These Pods share a network, so their ports are replaced by free ones on loopback.
	http, health := harness.FreeAddress(o.t), harness.FreeAddress(o.t)
	container := &pod.Spec.Containers[0]
	ports := strings.NewReplacer(":9781", http, "8081", strings.TrimPrefix(health, "127.0.0.1:"))
	for i, word := range container.Command {
		container.Command[i] = ports.Replace(word)
	}
	container.Command = slices.Insert(container.Command, 1, append(words(harness.PatientLease), flags...)...)
	container.Args = append(container.Args, "--health-address="+health)

	return o.StartWrapper(name, http, func(records string) *exec.Cmd {
		image := map[string]string{"/operator": harness.GoBinary(o.t, "examples/operator"), "/records": records}
		return kubelet{o.t, o.cp, address}.prepare(pod, image)
	})
}

func (o operator) addWork(prefix string) { o.CreateObjects(prefix, objectsPerStep) }

func (o operator) settled(shards map[string]*harness.Wrapped) error {
	owner := placement(o.Ring, "", "ConfigMap", shards)
	if err := o.Settled(o.cp, owner); err != nil {
		return err
	}
	names := slices.Collect(maps.Keys(o.Assignments()))
	if err := harness.Equal(len(o.cp.ListMetadata(o.t, "v1", "Secret", o.Namespace)), len(names)); err != nil {
		return fmt.Errorf("children: %w", err)
	}
	return reconciledByOwners(o.Ring, names, owner, shards)
}

func (o operator) verify() {
	o.CheckNoSharing()
	o.cp.Create(o.t, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: o.Namespace, Name: "marker"}})
	for _, event := range o.secretEvents() {
		child := event.Object.(*corev1.Secret)
		check(o.t, "the labels that were copied into "+child.Name, string(child.Data["labels"]), "")
		check(o.t, child.Name+" has a shard", child.Labels[o.ShardLabel()] != "", true)
	}
}
