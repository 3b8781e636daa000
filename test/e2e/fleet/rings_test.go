package fleet

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sharder/test/e2e/harness"
)

func TestShardsShareTheObjectsOfAllClusters(t *testing.T) {
	clusters := workloadKubeconfig(t, admin("eu", eu), admin("us", us))
	control.StartSharder(t, clusters)
	ring := newRing(t, "")
	eu.CreateConfigMaps(t, ring.Namespace, "object", 40)
	us.CreateConfigMaps(t, ring.Namespace, "object", 40)
	settle := func(shards ...string) {
		waitUntilSettled(t, ring, "eu", eu, shards...)
		waitUntilSettled(t, ring, "us", us, shards...)
	}

	a := ring.StartShard("a", clusters)
	settle("a")
	harness.Eventually(t, "each object has its child", func() error {
		return harness.Equal(len(us.ListMetadata(t, "v1", "Secret", ring.Namespace)), 40)
	})
	ring.StartShard("b", clusters)
	settle("a", "b")
	a.Kill()
	settle("b")

	ring.CheckNoOverlap()
}

func TestClusterSelectorPicksClustersByLabel(t *testing.T) {
	ring := ringOfOne(t, "clusterSelector: {matchLabels: {stage: prod}}")
	namespace := secretsNamespace(t, ring)
	euSecret, usSecret := kubeconfigSecret(t, namespace, admin("eu", eu)), kubeconfigSecret(t, namespace, admin("us", us))
	control.StartSharder(t, "--workload-secrets="+namespace)
	ring.WaitForEvent("NoClusterSelected")

	control.Patch(t, euSecret, "metadata: {labels: {stage: prod}}")
	expectNoService(t, ring, us, eu)

	control.Patch(t, euSecret, "metadata: {labels: {stage: test}}")
	control.Patch(t, usSecret, "metadata: {labels: {stage: prod}}")
	expectService(t, ring, us)
	expectNoService(t, ring, eu, us)

	ring.Edit("clusterSelector: {includeControlCluster: true}")
	expectService(t, ring, control, us)
	waitForClusters(ring, 2, 2)

	ring.Edit("clusterSelector: null")
	expectService(t, ring, eu, us)
	expectNoService(t, ring, control, eu)
}

func TestPartitionByNamespace(t *testing.T) {
	control.StartSharder(t, workloadKubeconfig(t, admin("eu", eu), admin("us", us)))
	ring := newRing(t, "partitionBy: Namespace")
	shards := []string{"a", "b", "c", "d", "e"}
	for _, shard := range shards {
		ring.ManualShard(shard)
	}
	ring.WaitForShards(len(shards))

	for name, cluster := range map[string]*harness.ControlPlane{"eu": eu, "us": us} {
		cluster.CreateConfigMaps(t, ring.Namespace, "object", 20)
		waitUntilAllOn(t, ring, cluster, harness.NewTokenRing(shards...).Owner(name+"/"+ring.Namespace))
	}
}

// newcomerFor names a shard that takes "eu" from shard "a", and leaves it "us".
func newcomerFor(t *testing.T) string {
	for i := range 100 {
		name := fmt.Sprint("b", i)
		if placement := harness.NewTokenRing("a", name); placement.Owner("eu") == name && placement.Owner("us") == "a" {
			return name
		}
	}
	t.Fatal("no such name")
	return ""
}

func TestAClustersSecretIsHandedOverLast(t *testing.T) {
	ring := newRing(t, "partitionBy: Cluster")
	secret := kubeconfigSecret(t, secretsNamespace(t, ring), admin("eu", eu))
	control.StartSharder(t, "--workload-secrets="+secret.Namespace)
	expectHandoverOfCluster(t, ring, ring.ManualShard("a"), secret)
}

// expectHandoverOfCluster moves "eu" off the ring's only shard. source is the
// cluster's Secret or ClusterProfile.
func expectHandoverOfCluster(t *testing.T, ring *harness.Ring, a *harness.ManualShard, source client.Object) {
	object := newObject(t, eu, ring)
	waitUntilAllOn(t, ring, eu, "a")
	ring.WaitUntilOn("a", source)
	sourceIs := func(shard, drain string) func() error {
		return func() error {
			labels := control.Metadata(t, source).Labels
			return harness.Equal([]string{labels[ring.ShardLabel()], labels[ring.DrainLabel()]}, []string{shard, drain})
		}
	}

	b := ring.ManualShard(newcomerFor(t))
	harness.Eventually(t, "the object is being drained", func() error {
		return harness.Equal(eu.Metadata(t, object).Labels[ring.DrainLabel()], "true")
	})
	harness.Consistently(t, 2*time.Second, "the shard keeps the cluster while it has an object there", sourceIs("a", ""))

	eu.Patch(t, object, fmt.Sprintf("metadata: {labels: {%s: null, %s: null}}", ring.ShardLabel(), ring.DrainLabel()))
	harness.Eventually(t, "the source is being drained", sourceIs("a", "true"))
	harness.Consistently(t, 2*time.Second, "nobody gets the cluster before the shard lets go", sourceIs("a", "true"))

	a.Acknowledge(source)
	ring.WaitUntilOn(b.Name, source)
	waitUntilAllOn(t, ring, eu, b.Name)
}

func TestShardsConnectOnlyToTheirOwnClusters(t *testing.T) {
	ring := newRing(t, "partitionBy: Cluster")
	namespace := secretsNamespace(t, ring)
	euSecret, usSecret := kubeconfigSecret(t, namespace, admin("eu", eu)), kubeconfigSecret(t, namespace, admin("us", us))
	control.StartSharder(t, "--workload-secrets="+namespace)
	eu.CreateConfigMaps(t, ring.Namespace, "object", 20)
	us.CreateConfigMaps(t, ring.Namespace, "object", 20)
	flags := []string{"--workload-secrets=" + namespace, "--own-clusters"}
	a := ring.StartShard("a", flags...)
	a.WaitForLog(`"Connected to cluster" cluster=eu`)
	waitUntilAllOn(t, ring, eu, "a")

	b := ring.StartShard(newcomerFor(t), flags...)
	b.WaitForLog(`"Connected to cluster" cluster=eu`)
	harness.Must(t, harness.Contains(a.Log(), `"Disconnected from cluster" cluster=eu`))
	waitUntilAllOn(t, ring, eu, b.Name)
	waitUntilAllOn(t, ring, us, "a")
	ring.WaitUntilOn("a", usSecret)
	if harness.Contains(b.Log(), "cluster=us") == nil {
		t.Errorf("%s connected to a cluster that is not its own", b.Name)
	}

	b.Stop()
	ring.WaitUntilOn("a", euSecret)
	waitUntilAllOn(t, ring, eu, "a")
	ring.CheckNoOverlap()
}

func TestEachClusterHasItsOwnDiscovery(t *testing.T) {
	control.StartSharder(t, workloadKubeconfig(t, admin("eu", eu), admin("us", us)))
	eu.InstallCRD(t, "fleet.test", "Widget", "v1")
	ring := ringOfOne(t, `resources: [{group: fleet.test, resource: widgets}, {group: "", resource: configmaps}]`)
	expectWidgetService := func(cluster *harness.ControlPlane, version string) {
		widget := cluster.CreateCustom(t, "fleet.test/"+version, "Widget", ring.Namespace, "widget")
		harness.Eventually(t, "the widget is assigned", func() error {
			return harness.Equal(cluster.Metadata(t, widget).Labels[ring.ShardLabel()], "a")
		})
	}

	expectWidgetService(eu, "v1")
	expectService(t, ring, us)
	ring.WaitForEvent("ResourceNotServed", "widgets.fleet.test", `"us"`)

	us.InstallCRD(t, "fleet.test", "Widget", "v2beta1")
	expectWidgetService(us, "v2beta1")
	ring.WaitForCondition("Ready", metav1.ConditionTrue)
}

func TestStatusStaysSmallWithAThousandFailingClusters(t *testing.T) {
	closedPort := harness.FreeAddress(t)
	configs := []*clientcmdapi.Config{admin("eu", eu)}
	for i := range 1000 {
		config := eu.KubeconfigFor(fmt.Sprint("down-", i), &clientcmdapi.AuthInfo{Token: "token"})
		config.Clusters[config.CurrentContext].Server = "https://" + closedPort
		configs = append(configs, config)
	}
	control.StartSharder(t, workloadKubeconfig(t, configs...))
	ring := ringOfOne(t, "")

	expectService(t, ring, eu)
	ring.WaitForStatus("names the first few", func(s harness.RingStatus) error {
		return harness.Equal([]int{s.Clusters.Selected, s.Clusters.Ready, len(s.Clusters.Failing)}, []int{1001, 1, 5})
	})
	status, err := json.Marshal(ring.Status())
	if harness.Must(t, err); len(status) > 8<<10 {
		t.Errorf("the status has %d bytes", len(status))
	}
}

func TestTheOperatorSeesWhatIsWrongWithEachCluster(t *testing.T) {
	sharder := control.StartSharder(t, workloadKubeconfig(t,
		admin("eu", eu), workloadAccount(t, "us", us, "get, list, watch"), eu.KubeconfigVia("down", harness.FreeAddress(t))))
	ring := ringOfOne(t, "")
	object := newObject(t, eu, ring)
	waitUntilAllOn(t, ring, eu, "a")
	us.CreateConfigMaps(t, ring.Namespace, "stranded", 3)

	waitForClusters(ring, 3, 1, "down", "us")
	ring.WaitForEvent("ClusterUnreachable", "down")
	ring.WaitForEvent("MissingPermission", `"us"`, "patch")
	harness.Eventually(t, "a metric counts the objects with no live shard", func() error {
		return harness.Equal(sharder.Metrics(t).Sum("objects_without_live_shard", "controllerring="+ring.Name), 3)
	})

	var fleet struct {
		Clusters []struct {
			Name, State, CredentialExpireTime string
			Watches                           []struct {
				AgeSeconds   *float64
				MissingVerbs []string
			}
		}
	}
	harness.Must(t, json.Unmarshal([]byte(sharder.Ctl(t, "clusters", "-o", "json").Stdout), &fleet))
	seen := map[string]string{}
	for _, cluster := range fleet.Clusters {
		seen[cluster.Name] = cluster.State
		if cluster.Name == "us" {
			harness.Must(t, harness.Contains(cluster.CredentialExpireTime, "T"))
			harness.Must(t, harness.Equal(cluster.Watches[0].MissingVerbs, []string{"patch"}))
			harness.Must(t, harness.Equal(cluster.Watches[0].AgeSeconds != nil, true))
		}
	}
	harness.Must(t, harness.Equal([]string{seen["eu"], seen["us"], seen["down"]}, []string{"reachable", "reachable", "unreachable"}))

	explained := sharder.Ctl(t, "explain", "--cluster", "eu", ring.Name, "configmaps", ring.Namespace+"/"+object.Name)
	harness.Must(t, harness.Contains(explained.Stdout, "eu/"+ring.Key(object.Name)))
	harness.Must(t, harness.Equal(sharder.Ctl(t, "problems", "--cluster", "eu").Code, 0))
	problems := sharder.Ctl(t, "problems", "--cluster", "us")
	harness.Must(t, harness.Equal(problems.Code, 1))
	harness.Must(t, harness.Contains(problems.Stdout, "patch"))
}
