package harness

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/httpstream/wsstream"
)

// Kubelet stands in for a node, as far as forwarding a Pod's port goes. The real
// API server proxies to it, and it frames the bytes with the kubelet's own library.
type Kubelet struct {
	// Node is the name for a Pod's spec.nodeName.
	Node string

	ports sync.Map
}

// StartKubelet registers a Node that is served on loopback until t ends.
func (cp *ControlPlane) StartKubelet(t T) *Kubelet {
	t.Helper()
	k := &Kubelet{}
	routes := http.NewServeMux()
	routes.HandleFunc("/portForward/{namespace}/{pod}", k.forward)
	server := httptest.NewUnstartedServer(routes)
	pair := cp.CA.ServerCert(t)
	certificate, err := tls.X509KeyPair(pair.Cert, pair.Key)
	Must(t, err)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	server.StartTLS()
	t.Cleanup(server.Close)

	address := server.Listener.Addr().(*net.TCPAddr)
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{GenerateName: "node-"}}
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address.IP.String()}}
	node.Status.DaemonEndpoints.KubeletEndpoint.Port = int32(address.Port)
	Must(t, cp.Client.Create(context.Background(), node))
	k.Node = node.Name
	return k
}

// Serve makes a port of a Pod lead to address.
func (k *Kubelet) Serve(namespace, pod string, port int, address string) {
	k.ports.Store(fmt.Sprintf("%s/%s:%d", namespace, pod, port), address)
}

// forward follows k8s.io/kubelet/pkg/cri/streaming/portforward/websocket.go.
func (k *Kubelet) forward(w http.ResponseWriter, r *http.Request) {
	port, err := strconv.ParseUint(r.URL.Query().Get("port"), 10, 16)
	if err != nil || !wsstream.IsWebSocketRequest(r) {
		http.Error(w, "want a WebSocket and a port", http.StatusBadRequest)
		return
	}
	conn := wsstream.NewConn(map[string]wsstream.ChannelProtocolConfig{"v4." + wsstream.ChannelWebSocketProtocol: {
		Binary: true, Channels: []wsstream.ChannelType{wsstream.ReadWriteChannel, wsstream.WriteChannel}}})
	_, channels, err := conn.Open(w, r)
	if err != nil {
		return
	}
	defer conn.Close()
	// A write or a copy ends with an error when either side hangs up.
	for _, channel := range channels {
		_ = binary.Write(channel, binary.LittleEndian, uint16(port))
	}
	data, complaints := channels[0], channels[1]
	pod, err := k.dial(fmt.Sprintf("%s/%s:%d", r.PathValue("namespace"), r.PathValue("pod"), port))
	if err != nil {
		_, _ = fmt.Fprintf(complaints, "error forwarding port %d to pod %s: %v", port, r.PathValue("pod"), err)
		// A real one hangs up at once, and its complaint may then be lost on the way.
		_, _ = io.Copy(io.Discard, data)
		return
	}
	go func() {
		defer pod.Close()
		_, _ = io.Copy(pod, data)
	}()
	_, _ = io.Copy(data, pod)
}

func (k *Kubelet) dial(podPort string) (net.Conn, error) {
	address, found := k.ports.Load(podPort)
	if !found {
		return nil, fmt.Errorf("nothing listens on %s", podPort)
	}
	return net.Dial("tcp", address.(string))
}
