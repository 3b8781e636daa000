package harness

import (
	"net"
	"sync"
	"sync/atomic"
	"time"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Proxy is the network between a client and a server: it forwards TCP on
// loopback, and can be made slow or broken. For faults within HTTP, see Gateway.
type Proxy struct {
	// Address is the host:port to connect to.
	Address string

	t       T
	target  string
	latency atomic.Int64

	mu       sync.Mutex
	listener net.Listener // Nil while refusing.
	frozen   bool
	links    map[*link]bool
}

// link is one client's connection and its counterpart to the server.
type link struct {
	client, server net.Conn
	silent         atomic.Bool
}

// StartProxy forwards to target, a host:port, until t ends.
func StartProxy(t T, target string) *Proxy {
	t.Helper()
	p := &Proxy{t: t, Address: FreeAddress(t), target: target, links: map[*link]bool{}}
	p.Restore()
	t.Cleanup(p.Refuse)
	return p
}

// Admin describes the administrator of the cluster, as a kubeconfig's user.
func (cp *ControlPlane) Admin() *clientcmdapi.AuthInfo {
	return &clientcmdapi.AuthInfo{ClientCertificateData: cp.Config.CertData, ClientKeyData: cp.Config.KeyData}
}

// KubeconfigVia is an administrator's kubeconfig for a way to the cluster other
// than its own address, such as a Proxy's.
func (cp *ControlPlane) KubeconfigVia(name, address string) *clientcmdapi.Config {
	config := cp.KubeconfigFor(name, cp.Admin())
	config.Clusters[name].Server = "https://" + address
	return config
}

// SetLatency adds that much to each round trip, half in each direction. It does
// not limit throughput.
func (p *Proxy) SetLatency(roundTrip time.Duration) { p.latency.Store(int64(roundTrip / 2)) }

// Cut closes the open connections. New ones work.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		l.close()
	}
}

// Forget makes the open connections lose all that is sent, for good and with
// nobody told, as a load balancer does with idle ones. New ones work.
func (p *Proxy) Forget() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		l.silent.Store(true)
	}
}

// Freeze is Forget, also for the connections that are opened before Restore.
func (p *Proxy) Freeze() {
	p.mu.Lock()
	p.frozen = true
	p.mu.Unlock()
	p.Forget()
}

// Refuse closes the open connections and the port, until Restore.
func (p *Proxy) Refuse() {
	p.mu.Lock()
	if p.listener != nil {
		_ = p.listener.Close()
		p.listener = nil
	}
	p.mu.Unlock()
	p.Cut()
}

// Restore lets new connections work again.
func (p *Proxy) Restore() {
	p.t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.frozen = false
	if p.listener != nil {
		return
	}
	listener, err := net.Listen("tcp", p.Address)
	Must(p.t, err)
	p.listener = listener
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(listener, client)
		}
	}()
}

// Connections is the number that clients have open.
func (p *Proxy) Connections() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.links)
}

func (p *Proxy) serve(listener net.Listener, client net.Conn) {
	server, err := net.Dial("tcp", p.target)
	if err != nil {
		_ = client.Close()
		return
	}
	l := &link{client: client, server: server}
	p.mu.Lock()
	l.silent.Store(p.frozen)
	p.links[l] = true
	if p.listener != listener {
		l.close()
	}
	p.mu.Unlock()

	go func() {
		if p.forward(l, server, client); !l.silent.Load() {
			l.close()
		}
	}()
	p.forward(l, client, server)
	l.close()
	p.mu.Lock()
	delete(p.links, l)
	p.mu.Unlock()
}

// forward copies until from ends and all that it sent has been delivered.
func (p *Proxy) forward(l *link, from, to net.Conn) {
	type packet struct {
		data []byte
		due  time.Time
	}
	inFlight := make(chan packet, 256)
	go func() {
		defer close(inFlight)
		for buffer := make([]byte, 32<<10); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			inFlight <- packet{append([]byte(nil), buffer[:n]...), time.Now().Add(time.Duration(p.latency.Load()))}
		}
	}()
	for next := range inFlight {
		if time.Sleep(time.Until(next.due)); !l.silent.Load() {
			_, _ = to.Write(next.data) // The opposite direction notices that it has closed.
		}
	}
}

func (l *link) close() {
	_ = l.client.Close()
	_ = l.server.Close()
}
