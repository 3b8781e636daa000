package main

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"sync/atomic"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"sharder/test/e2e/harness"
)

// standIn is one TLS server that plays the API servers of a whole fleet. It tells
// them apart by the name in the handshake. Each has a CA and a client certificate
// of its own, so that the sharder can share nothing between them.
type standIn struct {
	address     string
	clusters    []*cluster
	byName      map[string]*cluster
	connections atomic.Int64
}

func startStandIn(t harness.T, size int, shard shardLabels) *standIn {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Must(t, err)
	s := &standIn{address: listener.Addr().String(), byName: map[string]*cluster{}}
	for i := range size {
		c := newCluster(t, fmt.Sprintf("cluster-%d", i), shard)
		s.clusters = append(s.clusters, c)
		s.byName[c.name] = c
	}
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			s.byName[r.TLS.ServerName].ServeHTTP(w, r)
		}),
		ConnState: func(_ net.Conn, state http.ConnState) {
			s.connections.Add(map[http.ConnState]int64{http.StateNew: 1, http.StateClosed: -1}[state])
		},
		ErrorLog: log.New(io.Discard, "", 0), // Handshakes fail on purpose.
	}
	go server.Serve(tls.NewListener(listener, &tls.Config{GetConfigForClient: s.handshake}))
	t.Cleanup(func() { server.Close() })
	return s
}

func (s *standIn) handshake(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	c := s.byName[hello.ServerName]
	if c == nil {
		return nil, fmt.Errorf("no cluster %q", hello.ServerName)
	}
	if kind, ended := c.state(); kind == hangsInHandshake {
		<-ended
	}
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
