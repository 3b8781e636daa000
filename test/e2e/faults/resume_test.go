package faults

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sharder/test/e2e/harness"
)

func TestWorkResumesWhereItStopped(t *testing.T) {
	t.Parallel()
	takeTurns(t, harness.StartControlPlane(t, harness.Options{}),
		story{"watches are cut again and again", watchesAreCut},
		story{"pages are throttled", throttledPages},
		story{"a watch loses its events", lostEvents},
		story{"a proxy allows URLs of 8 KB", shortURLs},
		story{"etcd is restored behind a balancer that queues", restoredEtcd})
}

// requests is a record of what has passed a gateway.
type requests struct {
	mu  sync.Mutex
	all []*http.Request
}

func (s *requests) add(r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.all = append(s.all, r.Clone(ctx))
}

func (s *requests) count(matches func(*http.Request) bool) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(s.all), func(r *http.Request) bool { return !matches(r) }))
}

func listsUnlabelled(r *http.Request) bool {
	return harness.IsList(r, "configmaps") && strings.HasPrefix(r.URL.Query().Get("labelSelector"), "!")
}

// quietRing is a ringOfOne whose Lease needs no renewal.
func quietRing(t *testing.T, cp *harness.ControlPlane) *harness.Ring {
	t.Helper()
	ring := cp.NewRing(t, "")
	cp.Create(t, ring.Lease("a", time.Hour))
	return ring
}

func watchesAreCut(t *testing.T, cp *harness.ControlPlane) {
	var seen requests
	gateway := cp.StartGateway(t)
	gateway.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		seen.add(r)
		if !r.URL.Query().Has("watch") {
			server.ServeHTTP(w, r)
			return
		}
		brief, cancel := context.WithTimeout(r.Context(), time.Second)
		defer cancel()
		server.ServeHTTP(w, r.WithContext(brief))
		panic(http.ErrAbortHandler)
	})
	startSharderWith(t, cp, gateway.Kubeconfig("gateway"))
	ring := quietRing(t, cp)
	expectService(t, cp, ring)

	harness.Eventually(t, "each watch has been cut several times", func() error {
		return harness.Equal(seen.count(func(r *http.Request) bool { return harness.IsWatch(r, "secrets") }) > 5, true)
	})
	expectService(t, cp, ring)
	harness.Must(t, harness.Equal(seen.count(listsUnlabelled), 1))
	for _, resource := range []string{"leases", "controllerrings"} {
		// On a machine that stalls, the sharder may check the server's version.
		lists := seen.count(func(r *http.Request) bool {
			selector := r.URL.Query().Get("labelSelector")
			ofStrayLeases := selector != "" && !strings.HasSuffix(selector, "="+ring.Name)
			return harness.IsList(r, resource) && r.URL.Query().Get("limit") != "1" && !ofStrayLeases
		})
		if lists != 1 {
			t.Errorf("%s were listed %d times", resource, lists)
		}
	}
}

func throttledPages(t *testing.T, cp *harness.ControlPlane) {
	const objects, pageSize = 30, 5
	var asked, served atomic.Int32
	var firstPages requests
	gateway := cp.StartGateway(t)
	gateway.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if listsUnlabelled(r) {
			// The first page and the fifth, once each.
			if n := asked.Add(1); n == 1 || n == 6 {
				w.Header().Set("Retry-After", "1")
				harness.Reject(w, http.StatusTooManyRequests, "too many requests")
				return
			}
			served.Add(1)
			if !r.URL.Query().Has("continue") {
				firstPages.add(r)
			}
			r.URL.RawQuery = strings.Replace(r.URL.RawQuery, "limit=500", fmt.Sprint("limit=", pageSize), 1)
		}
		server.ServeHTTP(w, r)
	})
	ring := quietRing(t, cp)
	ring.CreateObjects("object", objects)
	startSharderWith(t, cp, gateway.Kubeconfig("gateway"))

	ring.WaitUntilSettled("a")
	ring.WaitForCondition("Ready", metav1.ConditionTrue)
	harness.Must(t, harness.Equal(served.Load() >= objects/pageSize, true))
	harness.Must(t, harness.Equal(firstPages.count(listsUnlabelled), 1))
	harness.Must(t, harness.Equal(len(cp.Events(t, "ControllerRing", ring.Name, "ClusterUnreachable")), 0))
}

func lostEvents(t *testing.T, cp *harness.ControlPlane) {
	var watching atomic.Bool
	gateway := cp.StartGateway(t)
	gateway.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if watchesObjects(r) {
			// The pins' watch is the last to start.
			watching.CompareAndSwap(false, strings.HasPrefix(r.URL.Query().Get("labelSelector"), "pin."))
			w = httptest.NewRecorder()
		}
		server.ServeHTTP(w, r)
	})
	cp.StartSharder(t, "--kubeconfig="+harness.WriteKubeconfig(t, gateway.Kubeconfig("gateway")),
		"--config="+harness.WriteFile(t, "config.yaml", []byte(`
apiVersion: config.sharding.timebertt.dev/v1alpha1
kind: SharderConfig
controller: {sharder: {syncPeriod: 2s}}`)))
	ring := quietRing(t, cp)
	ring.ManualShard("gone").Release()
	ring.WaitForState("gone", "dead")
	ring.WaitForShards(1)
	harness.Eventually(t, "the first lists are over", func() error { return harness.Equal(watching.Load(), true) })

	stray := ring.ConfigMap("stray")
	stray.Labels = map[string]string{ring.ShardLabel(): "gone"}
	cp.Create(t, stray)
	ring.WaitUntilOn("a", stray, newObject(t, cp, ring))
}

func shortURLs(t *testing.T, cp *harness.ControlPlane) {
	gateway := cp.StartGateway(t)
	gateway.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if len(r.RequestURI) > 8000 {
			t.Errorf("a URL for %s has %d bytes", path.Base(r.URL.Path), len(r.RequestURI))
			w.WriteHeader(http.StatusRequestURITooLong)
			return
		}
		server.ServeHTTP(w, r)
	})
	ring := cp.NewRing(t, "")
	var shards []string
	for i := range 130 {
		shards = append(shards, fmt.Sprintf("shard-%057d", i))
		cp.Create(t, ring.Lease(shards[i], time.Hour))
	}
	ring.ManualShard("gone").Release()
	ring.CreateObjects("listed", 10)
	startSharderWith(t, cp, gateway.Kubeconfig("gateway"))
	ring.WaitUntilSettled(shards...)

	ring.CreateObjects("watched", 10)
	stray := ring.ConfigMap("stray")
	stray.Labels = map[string]string{ring.ShardLabel(): "gone"}
	cp.Create(t, stray)
	ring.WaitUntilSettled(shards...)
}

// The sharder sees no error: its watches end in good order, and the next ones
// wait for the restored server, which accepts versions that it has yet to reach.
func restoredEtcd(t *testing.T, cp *harness.ControlPlane) {
	gateway := cp.StartGateway(t)
	gateway.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		defer func() { _ = recover() }() // The proxy would pass a broken reply on.
		server.ServeHTTP(w, r)
	})
	sharder := startSharderWith(t, cp, gateway.Kubeconfig("gateway"))
	ring := quietRing(t, cp)
	expectService(t, cp, ring)
	restore := cp.BackUp()
	ring.CreateObjects("lost", 100)
	ring.Edit("maxConcurrentDrains: 1")
	ring.WaitUntilSettled("a")
	ring.WaitForShards(1)

	// It is started ahead, since watches that wait too long for it give way to a list.
	restored := restore()
	server := restored.Forwarder(t)
	queue, release := context.WithCancel(t.Context())
	gateway.Intercept(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		<-queue.Done()
		server.ServeHTTP(w, r)
	})
	cp.StopAPIServer()
	cp.Etcd.Kill()
	*cp = *restored
	time.Sleep(3 * time.Second) // No API server comes back much sooner.
	release()

	expectService(t, cp, ring)
	// It was noticed, and did not take the end of a watch or a sync period.
	harness.Must(t, counted(t, sharder, "watch_restarts_total", "reason=expired")())
	ring.Edit("maxConcurrentDrains: 2")
	cp.Create(t, ring.Lease("b", time.Hour))
	ring.WaitForShards(2)
}
