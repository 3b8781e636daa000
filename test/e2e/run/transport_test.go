package run

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/utils/ptr"

	"sharder/test/e2e/harness"
)

// behindGateway is an idle shard whose API server the test can stand in for.
func behindGateway(t *testing.T, intercept harness.Interceptor) *rest.Config {
	cp, ring := sharedRing(t, "")
	gateway := cp.StartGateway(t)
	gateway.Intercept(intercept)
	return startIdle(t, ring, "a", "--kubeconfig="+harness.WriteKubeconfig(t, gateway.Kubeconfig("gateway"))).nextRun()
}

func TestAnUpgradedConnectionPassesBothWays(t *testing.T) {
	config := behindGateway(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if !strings.HasSuffix(r.URL.Path, "/exec") {
			server.ServeHTTP(w, r)
			return
		}
		connection, buffered, err := http.NewResponseController(w).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer connection.Close()
		fmt.Fprintf(connection, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: %s\r\n\r\nhello ", r.Header.Get("Upgrade"))
		_, _ = io.CopyN(connection, buffered, 1<<20) // The client checks what has come back.
	})
	connection := must(tls.Dial("tcp", strings.TrimPrefix(config.Host, "https://"), must(rest.TLSConfigFor(config))))
	defer connection.Close()
	harness.Must(t, connection.SetDeadline(time.Now().Add(harness.Timeout)))
	// The Python client spells the scheme in lower case.
	fmt.Fprintf(connection, "POST /api/v1/namespaces/x/pods/y/exec HTTP/1.1\r\nHost: relay\r\nAuthorization: bearer %s\r\n"+
		"Connection: Upgrade\r\nUpgrade: SPDY/3.1\r\n\r\n", config.BearerToken)
	reader := bufio.NewReader(connection)
	check(t, "protocol", must(http.ReadResponse(reader, nil)).Header.Get("Upgrade"), "SPDY/3.1")
	sent := strings.Repeat("\x00\xff\r\n", 1<<18)
	go fmt.Fprint(connection, sent)
	check(t, "the echo is whole", string(must(io.ReadAll(reader))) == "hello "+sent, true)
}

func TestASlowReaderSlowsOnlyItsOwnStream(t *testing.T) {
	const item = `{"metadata":{"name":"x"},"n":1e999,"big":123456789012345678901234567890},`
	var sent atomic.Int64
	ended := make(chan struct{})
	config := behindGateway(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.URL.Path != "/api/v1/secrets" {
			server.ServeHTTP(w, r)
			return
		}
		defer close(ended)
		for piece := `{"items":[` + item; sent.Load() < 1<<30; piece = strings.Repeat(item, 1000) {
			if _, err := io.WriteString(w, piece); err != nil {
				return
			}
			sent.Add(int64(len(piece)))
		}
	})
	reply := must(must(rest.HTTPClientFor(config)).Get(config.Host + "/api/v1/secrets"))
	beginning := make([]byte, len(`{"items":[`+item))
	must(io.ReadFull(reply.Body, beginning))
	check(t, "the list's beginning", string(beginning), `{"items":[`+item)

	for last := int64(-1); last != sent.Load(); time.Sleep(time.Second) {
		last = sent.Load()
		must(kubernetes.NewForConfigOrDie(config).ServerVersion())
	}
	if sent.Load() > 64<<20 {
		t.Errorf("the server got rid of %d MiB that nobody read", sent.Load()>>20)
	}
	harness.Must(t, reply.Body.Close())
	select {
	case <-ended:
	case <-time.After(harness.Timeout):
		t.Error("the server was not told that the reader has gone")
	}
}

func TestTheRelayIsPrivateAndFollowsRotatedCredentials(t *testing.T) {
	cp, ring := sharedRing(t, "")
	token := harness.WriteFile(t, "token", []byte(cp.PodConfig(t, ring.Namespace, "first").BearerToken))
	kubeconfig := cp.KubeconfigFor("pod", &clientcmdapi.AuthInfo{TokenFile: token})
	proxy, tunnels := harness.StartConnectProxy(t, cp.Address)
	kubeconfig.Clusters["pod"].ProxyURL = proxy
	shard := startIdle(t, ring, "a", "--kubeconfig="+harness.WriteKubeconfig(t, kubeconfig))
	config := shard.nextRun()
	asPod := func(name string) error {
		review, err := kubernetes.NewForConfigOrDie(config).AuthenticationV1().RESTClient().Post().Resource("selfsubjectreviews").
			Body([]byte(`{"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}`)).
			SetHeader("Content-Type", "application/json").SetHeader("Accept", "application/json").DoRaw(background)
		if err != nil {
			return err
		}
		return harness.Contains(string(review), `"`+name+`"`)
	}
	before := tunnels.Load()
	harness.Must(t, asPod("first"))
	check(t, "the relay uses the proxy", tunnels.Load() > before, true)

	stranger := rest.CopyConfig(config)
	for _, stranger.BearerToken = range words("", "guess", string(must(os.ReadFile(token)))) {
		if _, err := kubernetes.NewForConfigOrDie(stranger).ServerVersion(); !apierrors.IsUnauthorized(err) {
			t.Errorf("a stranger got %v", err)
		}
	}
	_, err := kubernetes.NewForConfigOrDie(config).CoreV1().RESTClient().Post().Resource("secrets").Body(make([]byte, 17<<20)).DoRaw(background)
	if err == nil || apierrors.IsBadRequest(err) {
		t.Errorf("a body of 17 MiB got %v", err)
	}

	harness.Must(t, os.WriteFile(token, []byte(cp.PodConfig(t, ring.Namespace, "second").BearerToken), 0o600))
	harness.Must(t, cp.Clientset.CoreV1().Pods(ring.Namespace).Delete(background, "first", metav1.DeleteOptions{}))
	harness.Eventually(t, "the relay uses the new token", func() error { return asPod("second") })
}

func TestEachShardWinsItsElectionOnceTheOldLeaderHasGone(t *testing.T) {
	cp, ring := sharedRing(t, "")
	election := func(name string) *coordinationv1.Lease {
		lease := ring.Lease(name, time.Hour)
		lease.Labels = nil
		return lease
	}
	old := election("election")
	cp.Create(t, old)
	shard := startIdle(t, ring, "a")
	api := kubernetes.NewForConfigOrDie(shard.nextRun())
	leases := api.CoordinationV1().Leases(ring.Namespace)
	check(t, "the leader while the old one renews", *must(leases.Get(background, "election", metav1.GetOptions{})).Spec.HolderIdentity, "election")

	cp.Patch(t, old, `spec: {renewTime: "2020-01-01T00:00:00.000000Z"}`)
	won := must(leases.Get(background, "election", metav1.GetOptions{}))
	check(t, "the leader of an abandoned lock", won.Spec.HolderIdentity, nil)
	won.Spec.HolderIdentity = ptr.To("winner")
	must(leases.Update(background, won, metav1.UpdateOptions{}))
	check(t, "the leader on the shard", *must(leases.Get(background, "election", metav1.GetOptions{})).Spec.HolderIdentity, "winner")
	check(t, "the real lock's version", cp.Metadata(t, old).ResourceVersion, old.ResourceVersion)

	// A Lease that the controller uses for its work is a real one.
	must(api.CoreV1().ConfigMaps(ring.Namespace).List(background, everything))
	if _, err := leases.Get(background, "work", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Fatalf("a missing Lease got %v", err)
	}
	check(t, "a Lease for work", must(leases.Create(background, election("work"), metav1.CreateOptions{})).UID, cp.Metadata(t, election("work")).UID)
	for range 10 {
		must(leases.Get(background, "work", metav1.GetOptions{}))
	}
	shard.WaitForLog("--election-leases")
}

func TestTheRelayTakesAHostNameAndAnExecPlugin(t *testing.T) {
	cp, ring := sharedRing(t, "")
	// The credential has expired already, so the plugin is run again and again.
	credential := fmt.Sprintf(`{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential",
		"status": {"token": %q, "expirationTimestamp": "2020-01-01T00:00:00Z"}}`, cp.PodConfig(t, ring.Namespace, "pod").BearerToken)
	kubeconfig := cp.KubeconfigFor("plugin", &clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{APIVersion: "client.authentication.k8s.io/v1",
		Command: "echo", Args: words(credential), InteractiveMode: clientcmdapi.NeverExecInteractiveMode}})
	kubeconfig.Clusters["plugin"].Server = "https://" + strings.Replace(cp.Address, "127.0.0.1", "localhost", 1)
	shard := startIdle(t, ring, "a", "--kubeconfig="+harness.WriteKubeconfig(t, kubeconfig))
	pods := kubernetes.NewForConfigOrDie(shard.nextRun()).CoreV1().Pods(ring.Namespace)
	harness.Consistently(t, 2*time.Second, "requests are relayed", func() error {
		_, err := pods.Get(background, "pod", metav1.GetOptions{})
		return err
	})
}
