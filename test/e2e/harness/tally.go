package harness

import (
	"net/http"
	"strings"
	"sync"
	"time"
)

// Traffic is what a sharder has asked about ConfigMaps and Secrets, and about Leases.
type Traffic struct {
	// Lists counts pages. Sweeps counts the first pages of those lists of
	// ConfigMaps that are not only for objects with no live shard, a pin or a drain.
	Lists, Sweeps, Watches, Gets, Patches int
	// Bytes is the size of the bodies of those requests and of their replies.
	Bytes int64

	LeaseLists, LeaseWrites int
	// LeaseConnections is the number of connections that have carried a write to a Lease.
	LeaseConnections int
	// LeaseBytes is as Bytes.
	LeaseBytes int64
}

// Tally counts the requests that pass a Gateway. Its zero value is ready for use.
type Tally struct {
	mu           sync.Mutex
	traffic      Traffic
	leaseWriters map[string]bool
	lastList     time.Time
}

// Intercept is an Interceptor that counts a request and forwards it.
func (t *Tally) Intercept(w http.ResponseWriter, r *http.Request, server http.Handler) {
	if bytes := t.count(r); bytes != nil {
		w = &countingWriter{ResponseWriter: w, tally: t, bytes: bytes}
	}
	server.ServeHTTP(w, r)
}

// count returns where the reply's bytes are to be added, if anywhere.
func (t *Tally) count(r *http.Request) (bytes *int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	about := func(resource string) bool { return strings.Contains(r.URL.Path+"/", "/"+resource+"/") }
	switch {
	case about("leases"):
		bytes = &t.traffic.LeaseBytes
		if IsList(r, "leases") {
			t.traffic.LeaseLists++
		} else if r.Method != http.MethodGet {
			t.traffic.LeaseWrites++
			if t.leaseWriters == nil {
				t.leaseWriters = map[string]bool{}
			}
			t.leaseWriters[r.RemoteAddr] = true
			t.traffic.LeaseConnections = len(t.leaseWriters)
		}
	case about("configmaps") || about("secrets"):
		bytes = &t.traffic.Bytes
		t.countObjectRequest(r)
	default:
		return nil
	}
	*bytes += max(r.ContentLength, 0)
	return bytes
}

func (t *Tally) countObjectRequest(r *http.Request) {
	switch {
	case r.URL.Query().Has("watch"):
		t.traffic.Watches++
	case IsList(r, "configmaps") || IsList(r, "secrets"):
		t.traffic.Lists++
		t.lastList = time.Now()
		if IsSweep(r, "configmaps") && !r.URL.Query().Has("continue") {
			t.traffic.Sweeps++
		}
	case r.Method == http.MethodGet:
		t.traffic.Gets++
	default:
		t.traffic.Patches++
	}
}

// IsSweep says whether r is for a page of that resource's objects on live shards.
func IsSweep(r *http.Request, resource string) bool {
	for _, narrow := range []string{"!", " notin ", "pin.alpha.", "drain.alpha."} {
		if strings.Contains(r.URL.Query().Get("labelSelector"), narrow) {
			return false
		}
	}
	return IsList(r, resource)
}

// Traffic returns the counts since the last Reset.
func (t *Tally) Traffic() Traffic {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.traffic
}

// Reset starts the counts anew.
func (t *Tally) Reset() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.traffic, t.leaseWriters = Traffic{}, nil
}

// SinceLastList is the time since a page of ConfigMaps or Secrets was asked for.
func (t *Tally) SinceLastList() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	return time.Since(t.lastList)
}

type countingWriter struct {
	http.ResponseWriter
	tally *Tally
	bytes *int64
}

func (w *countingWriter) Write(data []byte) (int, error) {
	w.tally.mu.Lock()
	*w.bytes += int64(len(data))
	w.tally.mu.Unlock()
	return w.ResponseWriter.Write(data)
}

// Unwrap lets the events of a watch be flushed.
func (w *countingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
