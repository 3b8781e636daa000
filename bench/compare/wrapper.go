package main

import (
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"sharder/test/e2e/harness"
)

// The scenarios here are for sharder-run.

const unwrapped = "no wrapper"

func shardsCase(shards int) string {
	if shards == 0 {
		return unwrapped
	}
	return fmt.Sprintf("%d wrapped", shards)
}

// startRelay wraps a controller that does nothing, and returns a client in its place.
func (t *trial) startRelay() (*harness.Wrapped, *kubernetes.Clientset) {
	t.owner = func(string) string { return "shard" }
	path := filepath.Join(harness.TempDir(t), "kubeconfig")
	shard := t.PrepareRing(t, ringName).StartWrapped("shard", []string{"--kubeconfig=" + t.sharderKubeconfig(), "--controller-kubeconfig=" + path}, "sleep", "3600")
	shard.ControllerPid()
	return shard, t.clientOf(path)
}

func (t *trial) clientOf(kubeconfig string) *kubernetes.Clientset {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	harness.Must(t, err)
	config.QPS = -1
	return protobufClient(t, config)
}

// relayRequests sends one request at a time, directly and through the relay in turn.
func (t *trial) relayRequests() {
	_, relayed := t.startRelay()
	clients := map[string]*kubernetes.Clientset{"direct": t.clientOf(t.sharderKubeconfig()), "relayed": relayed}
	ways := slices.Sorted(maps.Keys(clients))
	t.seed(t, ways, t.owner)
	took := map[string][]float64{}
	for i := range t.plan.relayedRequests {
		for _, way := range ways {
			configMaps := clients[way].CoreV1().ConfigMaps(namespace)
			timed := func(verb string, call func() (*corev1.ConfigMap, error)) *corev1.ConfigMap {
				began := time.Now()
				object, err := call()
				took[verb+", "+way] = append(took[verb+", "+way], milliseconds(time.Since(began)))
				harness.Must(t, err)
				return object
			}
			object := timed("get", func() (*corev1.ConfigMap, error) { return configMaps.Get(background, way, metav1.GetOptions{}) })
			object.Data["updated"] = strconv.Itoa(i)
			timed("update", func() (*corev1.ConfigMap, error) {
				return configMaps.Update(background, object, metav1.UpdateOptions{})
			})
			timed("patch", func() (*corev1.ConfigMap, error) {
				return configMaps.Patch(background, way, types.MergePatchType, fmt.Appendf(nil, `{"data": {"patched": "%d"}}`, i), metav1.PatchOptions{})
			})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(took)) {
		t.record("relay", name, values{requestP50: quantile(took[name], 0.5), requestP99: quantile(took[name], 0.99)})
	}
}

// relayList reads one list, with no paging, in each encoding.
func (t *trial) relayList(objects int) {
	shard, relayed := t.startRelay()
	t.seed(t, objectNames("object", objects), t.owner)
	for _, encoding := range []string{runtime.ContentTypeJSON, runtime.ContentTypeProtobuf} {
		began, cpu := time.Now(), cpuTime(t, shard.Process)
		list, err := relayed.CoreV1().RESTClient().Get().Namespace(namespace).Resource("configmaps").SetHeader("Accept", encoding).Stream(background)
		harness.Must(t, err)
		size, err := io.Copy(io.Discard, list)
		harness.Must(t, err)
		harness.Must(t, list.Close())
		harness.Must(t, harness.Equal(size > int64(objects*len(payload)), true))
		t.record("relayed list", objectsCase(objects)+", "+encoding, values{duration: time.Since(began).Seconds(), totalKiB: float64(size) / 1024,
			wrapperCPU: milliseconds(cpuTime(t, shard.Process) - cpu), wrapperMemory: wrapperMemoryMiB(t, shard)})
	}
}

// wrapperMemoryMiB adds what the keeper does not share with the wrapper.
func wrapperMemoryMiB(t harness.T, shard *harness.Wrapped) float64 {
	keeper := harness.ChildrenOf(shard.Pid())[0]
	return peakMemoryMiB(t, shard.Pid()) + procNumber(t, fmt.Sprintf("/proc/%d/smaps_rollup", keeper), `Private_Dirty:\s*(\d+) kB`)/1024
}

// operatorCommand is bound by its workers: it always has an object to spend its time on.
func (t *trial) operatorCommand() []string {
	return []string{harness.GoBinary(t, "examples/operator"), "--namespace=" + namespace, "--children=false", "--workers=8", "--work=50ms", "--resync=1ms"}
}

// startOperators returns once each is at work. With no names, one runs with no wrapper.
func (t *trial) startOperators(ring *harness.Ring, objects int, names []string) (shards []*harness.Wrapped) {
	t.owner = func(string) string { return "" }
	if len(names) == 0 {
		t.seed(t, objectNames("object", objects), nil)
		shards = append(shards, ring.StartWrapper(unwrapped, "", func(records string) *exec.Cmd {
			command := t.operatorCommand()
			cmd := exec.Command(command[0], command[1:]...)
			cmd.Env = append(os.Environ(), "KUBECONFIG="+t.Kubeconfig, "RECORDS="+records)
			return cmd
		}))
	} else {
		t.owner = t.placement(names)
		t.seed(t, objectNames("object", objects), t.owner)
	}
	for _, name := range names {
		shards = append(shards, ring.StartWrapped(name, nil, t.operatorCommand()...))
	}
	for _, shard := range shards {
		harness.Eventually(t, shard.Name+" is at work", func() error { return harness.Equal(len(shard.Reconciliations()) > 0, true) })
	}
	return shards
}

func (t *trial) wrappedThroughput(count int) {
	shards := t.startOperators(t.PrepareRing(t, ringName), t.plan.wrappedObjects[len(t.plan.wrappedObjects)-1], objectNames("shard", count))
	began := time.Now()
	time.Sleep(t.plan.wrappedWork)
	ended := time.Now()
	result := values{}
	for _, shard := range shards {
		for _, one := range shard.Reconciliations() {
			if one.End >= began.UnixNano() && one.End < ended.UnixNano() {
				result[reconciliations] += 1 / ended.Sub(began).Seconds()
			}
		}
		result[controllerMemory] = max(result[controllerMemory], peakMemoryMiB(t, shard.Reconciliations()[0].Process))
		if count > 0 {
			result[wrapperMemory] = max(result[wrapperMemory], wrapperMemoryMiB(t, shard))
		}
	}
	t.record("wrapped", shardsCase(count), result)
}

// wrappedJoin adds a fourth shard. Each figure is the worst among the other three.
func (t *trial) wrappedJoin(objects int) {
	ring, names := t.PrepareRing(t, ringName), objectNames("shard", 4)
	shards := t.startOperators(ring, objects, names[:3])
	t.launch()
	ring.WaitForShards(3)
	time.Sleep(t.plan.startUp)

	began := time.Now()
	ring.StartWrapped(names[3], nil, t.operatorCommand()...)
	t.owner = t.placement(names)
	t.verify()
	result := values{duration: time.Since(began).Seconds()}
	time.Sleep(t.plan.startUp) // A further restart would come by then.
	for _, shard := range shards {
		controller := shard.ControllerPid()
		var work []harness.Reconciliation
		harness.Eventually(t, shard.Name+" is at work again", func() error {
			work = shard.Reconciliations()
			return harness.Equal(work[len(work)-1].Process, controller)
		})
		for i := 1; i < len(work); i++ {
			if work[i].Process != work[i-1].Process {
				result[standstill] = max(result[standstill], time.Duration(work[i].Start-work[i-1].End).Seconds())
			}
		}
		result[restartCount] = max(result[restartCount], shard.Metrics().Sum("run_restarts_total"))
	}
	ring.CheckNoSharing()
	t.record("wrapped join", objectsCase(objects), result)
}
