package harness

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Gateway stands in front of an API server as Rancher or kcp does: it ends TLS,
// serves the API under a path prefix, and lets a test step into any request.
// Whoever connects is an administrator.
type Gateway struct {
	// URL includes the prefix.
	URL string

	cp        *ControlPlane
	server    *http.Server
	intercept atomic.Pointer[Interceptor]
}

// Interceptor answers a request, whose path has lost the prefix, or has the
// real server do it.
type Interceptor func(w http.ResponseWriter, r *http.Request, server http.Handler)

const gatewayPrefix = "/k8s/clusters/c-1"

var quiet = log.New(io.Discard, "", 0)

// Forwarder passes each request on to the API server, as an administrator.
func (cp *ControlPlane) Forwarder(t T) http.Handler {
	t.Helper()
	transport, err := rest.TransportFor(cp.Config)
	Must(t, err)
	upstream := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: cp.Address})
	upstream.Transport, upstream.FlushInterval, upstream.ErrorLog = transport, -1, quiet
	return upstream
}

// StartGateway starts a gateway that forwards every request, until t ends.
func (cp *ControlPlane) StartGateway(t T) *Gateway {
	t.Helper()
	upstream := cp.Forwarder(t)
	pair := cp.CA.ServerCert(t)
	certificate, err := tls.X509KeyPair(pair.Cert, pair.Key)
	Must(t, err)
	listener, err := net.Listen("tcp", FreeAddress(t))
	Must(t, err)

	g := &Gateway{cp: cp, URL: "https://" + listener.Addr().String() + gatewayPrefix}
	g.Intercept(nil)
	g.server = &http.Server{
		ErrorLog:  quiet,
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{certificate}},
		Handler: http.StripPrefix(gatewayPrefix, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			(*g.intercept.Load())(w, r, upstream)
		})),
	}
	go func() { _ = g.server.ServeTLS(listener, "", "") }() // It returns when it is closed.
	t.Cleanup(func() { _ = g.server.Close() })
	return g
}

// Intercept sends the requests that arrive from now on through intercept, or
// straight to the server if that is nil.
func (g *Gateway) Intercept(intercept Interceptor) {
	if intercept == nil {
		intercept = func(w http.ResponseWriter, r *http.Request, server http.Handler) { server.ServeHTTP(w, r) }
	}
	g.intercept.Store(&intercept)
}

// Kubeconfig reaches the cluster through the gateway, in a context called name.
func (g *Gateway) Kubeconfig(name string) *clientcmdapi.Config {
	return g.cp.KubeconfigVia(name, strings.TrimPrefix(g.URL, "https://"))
}

// IsWatch says whether r watches that resource.
func IsWatch(r *http.Request, resource string) bool {
	return strings.HasSuffix(r.URL.Path, "/"+resource) && r.URL.Query().Has("watch")
}

// IsList says whether r lists that resource.
func IsList(r *http.Request, resource string) bool {
	return r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/"+resource) && !r.URL.Query().Has("watch")
}

// Status is the JSON with which an API server explains an error.
func Status(code int, message string) string {
	return fmt.Sprintf(`{"apiVersion":"v1","kind":"Status","status":"Failure","code":%d,"message":%q}`, code, message)
}

// Reject answers as an API server that refuses a request.
func Reject(w http.ResponseWriter, code int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_, _ = io.WriteString(w, Status(code, message))
}
