package faults

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"sharder/test/e2e/harness"
)

func TestListsAndWatches(t *testing.T) {
	t.Parallel()
	// With its watch cache, the API server would hide a compaction of etcd.
	takeTurns(t, harness.StartControlPlane(t, harness.Options{APIServerFlags: []string{"--watch-cache=false"}}),
		story{"an object appears between list and watch", objectBetweenListAndWatch},
		story{"etcd is compacted between list and watch", compactionBeforeWatch},
		story{"etcd is compacted between two pages", compactionBetweenPages},
		story{"watches close empty", uselessWatches("closed_empty", "")},
		story{"watches carry a 410", uselessWatches("expired", `{"type":"ERROR","object":`+harness.Status(410, "too old")+"}\n")},
		story{"watches carry a login page", uselessWatches("malformed", "<html>\n")},
		story{"watches nest without end", uselessWatches("malformed", strings.Repeat("[", 1<<20)+"\n")},
		story{"replies never end", endlessReplies},
		story{"the server has no protobuf", jsonOnly},
		story{"objects are restored from a backup", restoredBackup},
		story{"objects are as large as they can be", largestObjects})
}

// holdFirst stops the first request that matches until resume is called.
func holdFirst(t *testing.T, gateway *harness.Gateway, matches func(*http.Request) bool) (await, resume func()) {
	var held atomic.Bool
	resumed := make(chan struct{})
	resume = sync.OnceFunc(func() { close(resumed) })
	t.Cleanup(resume)
	gateway.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if matches(r) && !held.Swap(true) {
			<-resumed
		}
		server.ServeHTTP(w, r)
	})
	await = func() {
		harness.Eventually(t, "the request arrives", func() error { return harness.Equal(held.Load(), true) })
	}
	return await, resume
}

func watchesObjects(r *http.Request) bool { return harness.IsWatch(r, "configmaps") }

func compact(t *testing.T, cp *harness.ControlPlane, revision string) {
	t.Helper()
	response, err := http.Post(cp.EtcdURL+"/v3/kv/compaction", "application/json",
		strings.NewReader(fmt.Sprintf(`{"revision": %s, "physical": true}`, revision)))
	harness.Must(t, err)
	defer response.Body.Close()
	harness.Must(t, harness.Equal(response.StatusCode, http.StatusOK))
}

func objectBetweenListAndWatch(t *testing.T, cp *harness.ControlPlane) {
	gateway := cp.StartGateway(t)
	await, resume := holdFirst(t, gateway, watchesObjects)
	sharder := startSharderWith(t, cp, gateway.Kubeconfig("gateway"))
	ring := ringOfOne(t, cp, "")

	await()
	object := newObject(t, cp, ring)
	resume()

	ring.WaitUntilOn("a", object)
	harness.Must(t, harness.Equal(sharder.Metrics(t).Sum("watch_restarts_total"), 0))
}

func compactionBeforeWatch(t *testing.T, cp *harness.ControlPlane) {
	gateway := cp.StartGateway(t)
	await, resume := holdFirst(t, gateway, watchesObjects)
	sharder := startSharderWith(t, cp, gateway.Kubeconfig("gateway"))
	ring := ringOfOne(t, cp, "")

	await()
	ring.CreateObjects("forgotten", 3)
	compact(t, cp, newObject(t, cp, ring).ResourceVersion)
	resume()

	ring.WaitUntilSettled("a")
	harness.Eventually(t, "the watch has expired", counted(t, sharder, "watch_restarts_total", "reason=expired"))
}

func compactionBetweenPages(t *testing.T, cp *harness.ControlPlane) {
	gateway := cp.StartGateway(t)
	var laterPages atomic.Int32
	await, resume := holdFirst(t, gateway, func(r *http.Request) bool {
		return listsUnlabelled(r) && r.URL.Query().Has("continue") && laterPages.Add(1) == 1
	})
	sharder := startSharderWith(t, cp, gateway.Kubeconfig("gateway"))
	ring := cp.NewRing(t, "")
	ring.CreateObjects("object", 520)
	ring.ManualShard("a")

	await()
	// Once an object has come by the watch, the compaction cannot hit its start.
	watched := newObject(t, cp, ring)
	ring.WaitUntilOn("a", watched)
	compact(t, cp, watched.ResourceVersion)
	resume()

	ring.WaitUntilSettled("a")
	harness.Eventually(t, "a list has expired", counted(t, sharder, "requests_total", "verb=list", "code=410"))
	// It went on with the token in that reply.
	harness.Eventually(t, "its second page is asked for again", func() error { return harness.Equal(laterPages.Load(), int32(2)) })
}

// uselessWatches answers every watch with 200 and body.
func uselessWatches(reason, body string) func(*testing.T, *harness.ControlPlane) {
	return func(t *testing.T, cp *harness.ControlPlane) {
		var watches atomic.Int32
		gateway := cp.StartGateway(t)
		gateway.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if !watchesObjects(r) {
				server.ServeHTTP(w, r)
				return
			}
			watches.Add(1)
			_, _ = io.WriteString(w, body)
		})
		began := time.Now()
		sharder := startSharderWith(t, cp, gateway.Kubeconfig("gateway"))
		ring := ringOfOne(t, cp, "")

		// Only a fresh list can find each of these.
		for range 3 {
			harness.Eventually(t, "a watch is given up", counted(t, sharder, "watch_restarts_total", "reason="+reason))
			expectService(t, cp, ring)
		}
		if n, elapsed := watches.Load(), time.Since(began); float64(n) > 8+4*elapsed.Seconds() {
			t.Errorf("%d watches in %v: there is no backoff", n, elapsed)
		}
	}
}

func endlessReplies(t *testing.T, cp *harness.ControlPlane) {
	const enough = 256 << 20
	var floodedList, floodedWatch atomic.Bool
	gateway := cp.StartGateway(t)
	gateway.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		flood := harness.IsList(r, "configmaps") && !floodedList.Swap(true) || watchesObjects(r) && !floodedWatch.Swap(true)
		if !flood {
			server.ServeHTTP(w, r)
			return
		}
		piece := bytes.Repeat([]byte("x"), 1<<20)
		for range enough / len(piece) {
			if _, err := w.Write(piece); err != nil {
				return
			}
		}
		t.Errorf("the sharder read all %d MiB of %s", enough>>20, r.URL)
	})
	sharder := startSharderWith(t, cp, gateway.Kubeconfig("gateway"))
	ring := ringOfOne(t, cp, "")

	harness.Eventually(t, "the event is refused", counted(t, sharder, "watch_restarts_total", "reason=malformed"))
	expectService(t, cp, ring)
}

func jsonOnly(t *testing.T, cp *harness.ControlPlane) {
	gateway := cp.StartGateway(t)
	gateway.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if first, rest, _ := strings.Cut(r.Header.Get("Accept"), ","); strings.Contains(first, "protobuf") {
			r.Header.Set("Accept", rest)
		}
		server.ServeHTTP(w, r)
	})
	sharder := startSharderWith(t, cp, gateway.Kubeconfig("gateway"))
	ring := cp.NewRing(t, "")
	listed := newObject(t, cp, ring)
	ring.ManualShard("a")

	ring.WaitUntilOn("a", listed)
	expectService(t, cp, ring)
	harness.Must(t, harness.Equal(sharder.Metrics(t).Sum("watch_restarts_total"), 0))
}
