package core

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"sharder/test/e2e/harness"
)

// Each of these needs a sharder that is set up in its own way, so they take
// turns on one control plane.
func TestSharderSetups(t *testing.T) {
	t.Parallel()
	cp := harness.StartControlPlane(t, harness.Options{Bare: true})
	for _, test := range []struct {
		name string
		run  func(*testing.T, *harness.ControlPlane)
	}{
		{"before the CRD", testStartBeforeTheCRD},
		{"existing objects", testObjectsThatPrecedeTheSharder},
		{"missing verbs", testMissingVerbs},
		{"a Role in each namespace", testRolesInPlaceOfAClusterRole},
		{"counts at rest", testCountsCostNoListAtRest},
		{"SIGHUP", testHangupChangesNothing},
		{"config file", testConfigFile},
		{"slow API server", testMovesOverlapAndNewObjectsGoFirst},
		{"uneven clusters", testOneLargeClusterSpreadsOverAllShards},
	} {
		t.Run(test.name, func(t *testing.T) {
			// Any one of them can be run alone.
			if test.name != "before the CRD" {
				cp.InstallRingCRD(t)
			}
			test.run(t, cp)
		})
	}
}

func testStartBeforeTheCRD(t *testing.T, cp *harness.ControlPlane) {
	cp.LaunchSharder(t).WaitForLog("kubectl apply -k config/crd")
	cp.InstallRingCRD(t)
	ring := cp.NewRing(t, "")
	ring.ManualShard("a")
	ring.WaitUntilOn("a", ring.CreateObjects("app", 1)[0])
}

func testHangupChangesNothing(t *testing.T, cp *harness.ControlPlane) {
	sharder := cp.StartSharder(t)
	sharder.Signal(syscall.SIGHUP)
	sharder.WaitForLog("Going on after SIGHUP")
	ring := cp.NewRing(t, "")
	ring.ManualShard("a")
	ring.WaitUntilOn("a", ring.CreateObjects("app", 1)[0])
	sharder.Stop()
}

func testObjectsThatPrecedeTheSharder(t *testing.T, cp *harness.ControlPlane) {
	ring := cp.NewRing(t, "")
	for _, name := range abc {
		ring.ManualShard(name)
	}
	createFamilies(t, cp, ring, 40)
	owners, children := ring.History("ConfigMap"), ring.History("Secret")

	sharder := cp.StartSharder(t)
	ring.WaitUntilSettled(abc...)
	harness.Must(t, harness.Equal(len(owners.Writes())+len(children.Writes()), 80))

	// A restart finds nothing to do.
	sharder.Stop()
	owners = ring.History("ConfigMap")
	sharder.Restart()
	noWrites(t, owners)
}

func testMissingVerbs(t *testing.T, cp *harness.ControlPlane) {
	grant := func(verbs string) {
		cp.Apply(t, `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: limited}
rules:
- {apiGroups: [sharding.timebertt.dev, coordination.k8s.io, admissionregistration.k8s.io], resources: ["*"], verbs: ["*"]}
- {apiGroups: [""], resources: [events, secrets], verbs: ["*"]}
- {apiGroups: [""], resources: [configmaps], verbs: [`+verbs+`]}`)
	}
	grant("list, patch") // What the webhook sharder needed.
	cp.Kubectl(t, "create", "clusterrolebinding", "limited", "--clusterrole=limited", "--serviceaccount=default:limited")
	cp.StartSharder(t, "--kubeconfig="+cp.ServiceAccountKubeconfig(t, "default", "limited"))
	ring := cp.NewRing(t, "")
	ring.ManualShard("a")
	createFamilies(t, cp, ring, 5)

	ring.WaitForCondition("Ready", metav1.ConditionFalse, "configmaps", "watch", "get")
	ring.WaitForEvent("MissingPermission", "configmaps", "watch")

	grant("get, list, watch, patch")
	ring.WaitUntilSettled("a")
	ring.WaitForCondition("Ready", metav1.ConditionTrue)
}

func testConfigFile(t *testing.T, cp *harness.ControlPlane) {
	ring := cp.NewRing(t, "namespaceSelector: null")
	ring.ManualShard("a")
	overridden := harness.FreeAddress(t)
	config := harness.WriteFile(t, "config.yaml", []byte(configHeader+`
health: {bindAddress: "`+overridden+`"}
controller: {sharder: {syncPeriod: 2s}}
webhook: {config: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: `+ring.Namespace+`}}}}`))
	cp.StartSharder(t, "--config", config)
	if harness.Probe("http://"+overridden+"/healthz") == nil {
		t.Error("the config's address is served although a flag overrides it")
	}

	outside := cp.CreateConfigMaps(t, "default", "outside", 1)[0]
	ring.WaitUntilOn("a", ring.CreateObjects("inside", 1)[0])
	stayOn(t, ring, "", outside)

	// Only the periodic sweep can find an object that is put on the wrong live shard.
	b := ring.ManualShard("b")
	ring.WaitForShards(2)
	object := objectFor(t, cp, ring, "misplaced", "a", "a", "b")
	stayOn(t, ring, "", outside)
	setLabel(t, cp, object, ring.ShardLabel(), "b")
	b.Acknowledge(object)
	ring.WaitUntilOn("a", object)
}

// slowProxy stands before the API server and delays each patch of a ConfigMap.
type slowProxy struct {
	// onFirstPatch runs before any such patch is let through.
	onFirstPatch func()

	mu                     sync.Mutex
	inFlight, mostInFlight int
}

// start returns the path of a kubeconfig that leads through the proxy.
func (p *slowProxy) start(t *testing.T, cp *harness.ControlPlane) string {
	t.Helper()
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: cp.Address})
	var err error
	forward.Transport, err = rest.TransportFor(cp.Config)
	harness.Must(t, err)
	forward.FlushInterval = -1
	count := func(change int) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.inFlight += change
		p.mostInFlight = max(p.mostInFlight, p.inFlight)
	}
	first := sync.OnceFunc(p.onFirstPatch)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPatch && strings.Contains(r.URL.Path, "/configmaps/") {
			first()
			count(1)
			defer count(-1)
			time.Sleep(50 * time.Millisecond)
		}
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	config := cp.KubeconfigFor("proxy", &clientcmdapi.AuthInfo{})
	config.Clusters["proxy"] = &clientcmdapi.Cluster{Server: server.URL}
	return harness.WriteKubeconfig(t, config)
}

func testMovesOverlapAndNewObjectsGoFirst(t *testing.T, cp *harness.ControlPlane) {
	const objects = 1000
	ring := cp.NewRing(t, `resources: [{group: "", resource: configmaps}]`)
	for i := range objects {
		object := ring.ConfigMap(fmt.Sprint("app-", i))
		object.Labels = map[string]string{ring.ShardLabel(): "a"}
		cp.Create(t, object)
	}
	ring.ManualShard("a").Release()
	ring.ManualShard("b")
	history := ring.History("ConfigMap")

	proxy := &slowProxy{onFirstPatch: func() {
		// Its name comes last in a list.
		if err := cp.Client.Create(context.Background(), ring.ConfigMap("zzz-new")); err != nil {
			t.Error(err)
		}
	}}
	cp.StartSharder(t, "--kubeconfig="+proxy.start(t, cp))
	history.WaitForWrites(objects + 1)
	ring.WaitUntilSettled("b")

	proxy.mu.Lock()
	defer proxy.mu.Unlock()
	ahead := slices.IndexFunc(history.Writes(), func(w harness.Write) bool { return w.Name == "zzz-new" })
	t.Logf("up to %d moves were in flight, and %d went ahead of the new object", proxy.mostInFlight, ahead)
	if proxy.mostInFlight < 8 || ahead > objects/2 {
		t.Error("moves must overlap, and a new object must not wait behind them")
	}
}

func testOneLargeClusterSpreadsOverAllShards(t *testing.T, small *harness.ControlPlane) {
	// The shared control plane serves as a workload cluster; it has no such ring.
	large, _ := harness.Shared(t)
	clusters := map[string]*harness.ControlPlane{"small": small, "large": large}
	small.StartSharder(t, "--workload-kubeconfig="+harness.WriteKubeconfig(t, harness.FleetKubeconfig(clusters)))
	ring := small.NewRing(t, "")
	manualShards(ring, abc...)
	large.CreateNamespace(t, ring.Namespace, nil)
	large.CreateConfigMaps(t, ring.Namespace, "app", 150)
	small.CreateConfigMaps(t, ring.Namespace, "app", 3)

	placement := harness.NewTokenRing(abc...)
	for name, cluster := range clusters {
		harness.Eventually(t, "cluster "+name+" is settled", func() error {
			return ring.Settled(cluster, func(object string) string { return placement.Owner(name + "/" + ring.Key(object)) })
		})
	}
	counts := map[string]int{}
	for _, object := range large.ListMetadata(t, "v1", "ConfigMap", ring.Namespace) {
		counts[object.Labels[ring.ShardLabel()]]++
	}
	if min(counts["a"], counts["b"], counts["c"]) < 20 {
		t.Errorf("the large cluster's objects are not spread: %v", counts)
	}
}
