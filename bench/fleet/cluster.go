package main

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"strconv"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"sharder/test/e2e/harness"
)

type hang int

const (
	healthy hang = iota
	// The watch goes on and delivers new objects, but no other request is answered.
	hangsInPatches
	// These two also break the watch, so that the sharder keeps reconnecting.
	hangsInHandshake
	hangsInMidReply
)

// shardLabels says what the sharder is expected to write.
type shardLabels struct {
	namespace, key string
	owner          func(cluster, name string) string
}

type object struct {
	version  int
	created  time.Time
	labelled func(after time.Duration)
}

// cluster answers the few requests that a ring of ConfigMaps makes. Like the
// sharder's watch, it knows only the objects that have no shard yet.
type cluster struct {
	t      harness.T
	name   string
	shard  shardLabels
	ca     []byte
	client harness.KeyPair
	tls    *tls.Config

	mu         sync.Mutex
	version    int
	unlabelled map[string]object
	watches    map[chan []byte]labels.Selector
	hang       hang
	hangEnded  chan struct{}
}

func newCluster(t harness.T, name string, shard shardLabels) *cluster {
	ca := harness.NewCA(t)
	pair := ca.ServerCert(t, name)
	certificate, err := tls.X509KeyPair(pair.Cert, pair.Key)
	harness.Must(t, err)
	return &cluster{
		t: t, name: name, shard: shard, ca: ca.PEM, client: ca.ClientCert(t, "sharder"),
		tls:     &tls.Config{Certificates: []tls.Certificate{certificate}, ClientCAs: ca.Pool(), ClientAuth: tls.RequireAndVerifyClientCert},
		version: 1, unlabelled: map[string]object{}, watches: map[chan []byte]labels.Selector{}, hangEnded: make(chan struct{}),
	}
}

func (c *cluster) create(labelled func(after time.Duration)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.version++
	name := "object-" + strconv.Itoa(c.version)
	c.unlabelled[name] = object{c.version, time.Now(), labelled}
	c.broadcast(c.event("ADDED", name, c.version), matchesUnlabelled)
}

func (c *cluster) setHang(kind hang) {
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.hangEnded)
	c.hang, c.hangEnded = kind, make(chan struct{})
	if kind == hangsInHandshake || kind == hangsInMidReply {
		for watch := range c.watches {
			c.drop(watch)
		}
	}
}

func (c *cluster) state() (kind hang, ended <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.hang, c.hangEnded
}

// settled is a check that the cluster has nothing left to label, and its three watches
// with a selector: for objects with no shard, for pinned ones, and for the counts.
func (c *cluster) settled() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	watches := 0
	for _, selector := range c.watches {
		if !selector.Empty() {
			watches++
		}
	}
	if watches != 3 || len(c.unlabelled) > 0 {
		return fmt.Errorf("%s has %d watches and %d unlabelled objects", c.name, watches, len(c.unlabelled))
	}
	return nil
}

func (c *cluster) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // The client gave up in mid-request, which a real server does not act on.
	}
	w.Header().Set("Content-Type", "application/json")
	isWatch := r.URL.Query().Has("watch")
	if kind, ended := c.state(); kind != healthy && (kind != hangsInPatches || !isWatch) {
		if kind == hangsInMidReply {
			send(w, []byte(`{"metadata":`))
		}
		select {
		case <-ended:
		case <-r.Context().Done():
		}
		panic(http.ErrAbortHandler)
	}
	switch last := path.Base(r.URL.Path); {
	case r.Method == http.MethodPatch:
		c.patch(w, last, body)
	case last == "configmaps" && isWatch:
		c.watch(w, r)
	case last == "configmaps":
		c.list(w, r)
	case last == "selfsubjectaccessreviews":
		fmt.Fprint(w, `{"status":{"allowed":true}}`)
	case r.URL.Path == "/api/v1":
		fmt.Fprint(w, `{"resources":[{"name":"configmaps","kind":"ConfigMap","namespaced":true,"verbs":["get","list","watch","patch"]}]}`)
	default:
		harness.Reject(w, http.StatusNotFound, "the stand-in does not serve "+r.URL.Path)
	}
}

func (c *cluster) list(w io.Writer, r *http.Request) {
	c.mu.Lock()
	list := metav1.PartialObjectMetadataList{ListMeta: metav1.ListMeta{ResourceVersion: strconv.Itoa(c.version)}, Items: []metav1.PartialObjectMetadata{}}
	for name, o := range c.unlabelled {
		if matchesUnlabelled(selectorOf(r)) {
			list.Items = append(list.Items, c.metadata(name, o.version))
		}
	}
	c.mu.Unlock()
	w.Write(line(list))
}

func (c *cluster) watch(w http.ResponseWriter, r *http.Request) {
	since, _ := strconv.Atoi(r.URL.Query().Get("resourceVersion"))
	seconds, _ := strconv.Atoi(r.URL.Query().Get("timeoutSeconds"))
	events := make(chan []byte, 256)
	var missed []byte
	c.mu.Lock()
	c.watches[events] = selectorOf(r)
	for name, o := range c.unlabelled {
		if o.version > since && matchesUnlabelled(c.watches[events]) {
			missed = append(missed, c.event("ADDED", name, o.version)...)
		}
	}
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.watches, events)
	}()

	send(w, missed)
	for timeout := time.After(time.Duration(seconds) * time.Second); ; {
		select {
		case event, open := <-events:
			if !open {
				panic(http.ErrAbortHandler)
			}
			send(w, event)
		case <-timeout:
			return
		case <-r.Context().Done():
			return
		}
	}
}

func (c *cluster) patch(w http.ResponseWriter, name string, body []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	o, found := c.unlabelled[name]
	if !found {
		harness.Reject(w, http.StatusConflict, "the object has been modified")
		return
	}
	o.labelled(time.Since(o.created))
	var patch metav1.PartialObjectMetadata
	if err := json.Unmarshal(body, &patch); err != nil || patch.Labels[c.shard.key] != c.shard.owner(c.name, name) {
		c.t.Errorf("%s/%s belongs to %s, but got the patch %s", c.name, name, c.shard.owner(c.name, name), body)
	}
	delete(c.unlabelled, name)
	c.version++
	reply := c.metadata(name, c.version)
	reply.Labels = patch.Labels
	matchesNow := func(s labels.Selector) bool { return s.Matches(labels.Set(reply.Labels)) }
	c.broadcast(c.event("DELETED", name, c.version), func(s labels.Selector) bool { return matchesUnlabelled(s) && !matchesNow(s) })
	c.broadcast(line(map[string]any{"type": "ADDED", "object": reply}), func(s labels.Selector) bool { return !matchesUnlabelled(s) && matchesNow(s) })
	w.Write(line(reply))
}

// broadcast and drop need the lock. As a real server does, they end a watch that falls behind.
func (c *cluster) broadcast(event []byte, to func(labels.Selector) bool) {
	for watch, selector := range c.watches {
		if !to(selector) {
			continue
		}
		select {
		case watch <- event:
		default:
			c.drop(watch)
		}
	}
}

func (c *cluster) drop(watch chan []byte) {
	close(watch)
	delete(c.watches, watch)
}

func (c *cluster) metadata(name string, version int) metav1.PartialObjectMetadata {
	return metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
		Namespace: c.shard.namespace, Name: name, UID: types.UID(name), ResourceVersion: strconv.Itoa(version)}}
}

func (c *cluster) event(kind, name string, version int) []byte {
	return line(map[string]any{"type": kind, "object": c.metadata(name, version)})
}

func selectorOf(r *http.Request) labels.Selector {
	selector, err := labels.Parse(r.URL.Query().Get("labelSelector"))
	if err != nil {
		return labels.Nothing()
	}
	return selector
}

func matchesUnlabelled(selector labels.Selector) bool { return selector.Matches(labels.Set{}) }

func line(value any) []byte {
	text, _ := json.Marshal(value) // Our own types always marshal.
	return append(text, '\n')
}

func send(w http.ResponseWriter, data []byte) {
	w.Write(data)
	w.(http.Flusher).Flush()
}
