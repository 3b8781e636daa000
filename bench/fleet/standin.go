package main

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"sharder/test/e2e/harness"
)

// standIn is one TLS server that plays the API servers of a whole fleet. It tells
// them apart by the name in the handshake. Each has a CA and a client certificate
// or token of its own, so that the sharder can share nothing between them.
type standIn struct {
	address     string
	clusters    []*cluster
	byName      map[string]*cluster
	connections atomic.Int64
	keyExchange atomic.Uint32
	traffic     trafficCount
	tokens      tokenCheck
}

// traffic is what the sharder has asked for, besides patches.
type traffic struct {
	Handshakes int64 `json:"handshakes"`
	// Lists, discovery and access reviews.
	Reads   int64 `json:"reads"`
	Watches int64 `json:"watches"`
}

func (t traffic) minus(o traffic) traffic {
	return traffic{t.Handshakes - o.Handshakes, t.Reads - o.Reads, t.Watches - o.Watches}
}

func (t traffic) String() string { return fmt.Sprintf("%d, %d, %d", t.Handshakes, t.Reads, t.Watches) }

type trafficCount struct{ handshakes, reads, watches atomic.Int64 }

func (c *trafficCount) read() traffic {
	return traffic{c.handshakes.Load(), c.reads.Load(), c.watches.Load()}
}

func startStandIn(t harness.T, size int, shard shardLabels) *standIn {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Must(t, err)
	s := &standIn{address: listener.Addr().String(), byName: map[string]*cluster{}}
	for i := range size {
		c := newCluster(t, fmt.Sprintf("cluster-%d", i), shard)
		if *tokens {
			c.tls.ClientAuth = tls.NoClientCert
		}
		s.clusters = append(s.clusters, c)
		s.byName[c.name] = c
	}
	server := &http.Server{
		Handler: s,
		ConnState: func(_ net.Conn, state http.ConnState) {
			s.connections.Add(map[http.ConnState]int64{http.StateNew: 1, http.StateClosed: -1}[state])
		},
		ErrorLog: log.New(io.Discard, "", 0), // Handshakes fail on purpose.
	}
	go server.Serve(tls.NewListener(listener, &tls.Config{GetConfigForClient: s.handshake}))
	t.Cleanup(func() { server.Close() })
	return s
}

func (s *standIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Query().Has("watch") {
		s.traffic.watches.Add(1)
		s.keyExchange.Store(uint32(r.TLS.CurveID))
	} else if r.Method != http.MethodPatch {
		s.traffic.reads.Add(1)
	}
	if *tokens && !s.tokens.admits(r.TLS.ServerName, r) {
		harness.Reject(w, http.StatusUnauthorized, "Unauthorized")
		return
	}
	s.byName[r.TLS.ServerName].ServeHTTP(w, r)
}

func (s *standIn) handshake(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	s.traffic.handshakes.Add(1)
	c := s.byName[hello.ServerName]
	if c == nil {
		return nil, fmt.Errorf("no cluster %q", hello.ServerName)
	}
	if kind, ended := c.state(); kind == hangsInHandshake {
		<-ended
	}
	time.Sleep(*handshakeTime)
	return c.tls, nil
}

// kubeconfig has a context for each of the first n clusters.
func (s *standIn) kubeconfig(n int) *clientcmdapi.Config {
	config := clientcmdapi.NewConfig()
	for _, c := range s.clusters[:n] {
		config.Clusters[c.name] = &clientcmdapi.Cluster{Server: "https://" + s.address, TLSServerName: c.name, CertificateAuthorityData: c.ca}
		config.AuthInfos[c.name] = &clientcmdapi.AuthInfo{ClientCertificateData: c.client.Cert, ClientKeyData: c.client.Key}
		config.Contexts[c.name] = &clientcmdapi.Context{Cluster: c.name, AuthInfo: c.name}
	}
	return config
}
