package fleet

import (
	"bytes"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"sharder/test/e2e/harness"
)

func waitUntilAtRest(t *testing.T, sharder *harness.Sharder, ring *harness.Ring) {
	t.Helper()
	harness.Output(t, sharder.CtlCommand(t, "wait", ring.Name))
}

func TestASecondSecretForAClusterIsReportedAndMovesNothing(t *testing.T) {
	ring := newRing(t, "")
	ring.ManualShard("a")
	ring.ManualShard("b")
	eu.CreateConfigMaps(t, ring.Namespace, "object", 20)
	namespace := secretsNamespace(t, ring)
	first := argoSecret(t, namespace, "team-a", "https://"+eu.Address, argoAdmin(eu))
	sharder := control.StartSharder(t, "--workload-secrets="+namespace)
	waitUntilSettled(t, ring, "team-a", eu, "a", "b")
	history := ring.HistoryIn(eu, "ConfigMap")

	t.Log("One twin has the same URL. The other has its own, and only the permissions of deploy/.")
	second := argoSecret(t, namespace, "team-b", "https://"+eu.Address, argoAdmin(eu))
	detour := workloadAccount(t, "team-c", eu, allVerbs)
	detour.Clusters["team-c"].Server = "https://" + harness.StartProxy(t, eu.Address).Address
	third := kubeconfigSecret(t, namespace, detour)
	ring.WaitForCondition("Ready", metav1.ConditionTrue, `"team-b"`, `"team-c"`, `the same cluster as "team-a"`)
	control.WaitForEvent(t, "Secret", second.Name, "DuplicateCluster", "team-a")
	harness.Must(t, harness.Contains(sharder.Ctl(t, "problems").Stdout, `"team-b"`, `"team-c"`))
	waitForClusters(ring, 1, 1)

	sharder.Restart()
	waitUntilAtRest(t, sharder, ring)
	harness.Must(t, harness.Equal(len(history.Writes()), 0))

	t.Log("The last one left takes over.")
	control.Delete(t, second)
	control.Delete(t, first)
	ring.WaitForStatus("reports no twin", func(s harness.RingStatus) error {
		return harness.Equal(strings.Contains(s.Condition("Ready").Message, third.Name), false)
	})
	harness.Eventually(t, "objects are asked to move to their new keys", func() error { return harness.Equal(len(history.Writes()) > 0, true) })
}

func TestContextsAndTheControlClusterAreServedOnce(t *testing.T) {
	sharder := control.StartSharder(t, workloadKubeconfig(t, admin("eu", eu), eu.StartGateway(t).Kubeconfig("europe"), admin("hub", control)))
	ring := newRing(t, "clusterSelector: {includeControlCluster: true}")
	ring.ManualShard("a")
	ring.ManualShard("b")
	ring.WaitForShards(2)
	ring.CreateObjects("object", 20)
	eu.CreateConfigMaps(t, ring.Namespace, "object", 20)

	ring.WaitForCondition("Ready", metav1.ConditionTrue, `"europe"`, `"hub"`, "the same cluster as the control cluster")
	waitUntilAtRest(t, sharder, ring)
	ring.WaitUntilSettled("a", "b")
	waitUntilSettled(t, ring, "eu", eu, "a", "b")
	waitForClusters(ring, 2, 2)
}

func TestAClusterAndItsCloneBehindOneURLAreBothServed(t *testing.T) {
	uid := func(cluster *harness.ControlPlane) []byte {
		return []byte(cluster.Metadata(t, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "kube-system"}}).UID)
	}
	euUID, usUID := uid(eu), uid(us)
	// The token chooses the cluster, and "us" looks as if it was restored from a backup of "eu".
	usServer := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: us.Address})
	transport, err := rest.TransportFor(us.Config)
	harness.Must(t, err)
	usServer.Transport, usServer.FlushInterval, usServer.ErrorLog = transport, -1, log.New(io.Discard, "", 0)
	gateway := eu.StartGateway(t)
	gateway.Intercept(func(w http.ResponseWriter, r *http.Request, euServer http.Handler) {
		switch {
		case r.Header.Get("Authorization") != "Bearer us":
			euServer.ServeHTTP(w, r)
		case harness.IsList(r, "namespaces"):
			reply := httptest.NewRecorder()
			usServer.ServeHTTP(reply, r)
			w.Header().Set("Content-Type", reply.Header().Get("Content-Type"))
			_, _ = w.Write(bytes.ReplaceAll(reply.Body.Bytes(), usUID, euUID))
		default:
			usServer.ServeHTTP(w, r)
		}
	})
	original, clone := gateway.Kubeconfig("eu"), gateway.Kubeconfig("us")
	clone.AuthInfos["us"].Token = "us"

	ring := ringOfOne(t, "")
	control.StartSharder(t, workloadKubeconfig(t, original, clone))
	expectService(t, ring, eu, us)
	waitForClusters(ring, 2, 2)
}
