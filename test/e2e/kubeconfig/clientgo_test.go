package kubeconfig

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"sharder/test/e2e/harness"
)

// trial is a kubeconfig and the server that it is for. Both start out sound.
type trial struct {
	*api.Cluster
	*api.AuthInfo
	shown tls.Certificate
	// token is what the server wants in place of a client certificate.
	token string
}

func (c *trial) trust(anchors ...*certificate) { c.CertificateAuthorityData = bundle(anchors...) }

func (c *trial) use(user *certificate, key ...[]byte) {
	c.ClientCertificateData, c.ClientKeyData = user.pem(), slices.Concat(key...)
}

// pki has what most trials need.
type pki struct{ root, intermediate, server, user *certificate }

func newPKI() pki {
	root := issue(nil, "kubernetes", asCA)
	return pki{root, issue(root, "intermediate", asCA), issue(root, "api", asServer), issue(root, "admin", asAdmin)}
}

// compare gives each kubeconfig to client-go and to the sharder, and checks who gets in. Both must
// also ask for the same paths.
func (p pki) compare(t *testing.T, clientGoGetsIn, sharderGetsIn bool, trials map[string]func(*trial)) {
	for name, edit := range trials {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewUnstartedServer(nil)
			c := &trial{shown: p.server.with(), AuthInfo: &api.AuthInfo{},
				Cluster: &api.Cluster{Server: "https://" + server.Listener.Addr().String()}}
			c.trust(p.root)
			c.use(p.user, block("PRIVATE KEY", p.user.pkcs8()))
			edit(c)

			var prefix atomic.Pointer[string] // Of the last request that got in.
			server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if len(r.TLS.VerifiedChains) > 0 || r.Header.Get("Authorization") == "Bearer "+c.token {
					before, _, _ := strings.Cut(r.URL.EscapedPath(), "/apis/")
					prefix.Store(&before)
				}
				harness.Reject(w, http.StatusForbidden, "this is no API server")
			})
			server.Config.ErrorLog = log.New(io.Discard, "", 0)
			server.TLS = &tls.Config{Certificates: []tls.Certificate{c.shown}, ClientCAs: x509.NewCertPool(), ClientAuth: tls.VerifyClientCertIfGiven}
			server.TLS.ClientCAs.AddCert(p.root.Certificate)
			server.StartTLS()
			t.Cleanup(server.Close)
			config := &api.Config{CurrentContext: "c", Contexts: map[string]*api.Context{"c": {Cluster: "c", AuthInfo: "c"}},
				Clusters: map[string]*api.Cluster{"c": c.Cluster}, AuthInfos: map[string]*api.AuthInfo{"c": c.AuthInfo}}

			err := askWithClientGo(t, config)
			wanted := prefix.Swap(nil)
			if (wanted != nil) != clientGoGetsIn {
				t.Fatalf("client-go got in: %v (%v)", wanted != nil, err)
			}

			sharder := (&folder{T: t, dir: harness.TempDir(t), config: config, save: slices.Clone[[]byte]}).launchSharder()
			harness.Eventually(t, "the sharder has tried", func() error {
				if sharder.Running() && !strings.Contains(sharder.Log(), `"error"`) {
					return errors.New("it has said nothing")
				}
				return nil
			})
			got := prefix.Load()
			if (got != nil) != sharderGetsIn {
				t.Fatalf("the sharder got in: %v", got != nil)
			}
			if got != nil && wanted != nil {
				harness.Must(t, harness.Equal(*got, *wanted))
			}
		})
	}
}

func askWithClientGo(t *testing.T, config *api.Config) error {
	rest, err := clientcmd.NewDefaultClientConfig(*config, nil).ClientConfig()
	if err != nil {
		return err
	}
	clientset, err := kubernetes.NewForConfig(rest)
	if err != nil {
		return err
	}
	return clientset.AppsV1().RESTClient().Get().Resource("deployments").Do(t.Context()).Error()
}

// broken are blocks that a reader has to get past.
func (p pki) broken() map[string][]byte {
	other := issue(nil, "other", asCA).pem()
	return map[string][]byte{
		"text":                   []byte("Bag Attributes\n    localKeyID: 01\nsubject=CN = caf\xe9\n# note\n\n"),
		"a block with no end":    slices.Concat(other[:200], []byte("\n")),
		"a block with no start":  other[200:],
		"a block of bad base64":  slices.Concat(other[:100], []byte("!"), other[100:]),
		"a block of two labels":  replaced(other, "END CERTIFICATE", "END PRIVATE KEY"),
		"a block of other kinds": slices.Concat(block("X509 CRL", []byte("junk")), block("PUBLIC KEY", p.user.RawSubjectPublicKeyInfo)),
	}
}

func TestKeysAndClientCertificatesAreReadAsByClientGo(t *testing.T) {
	t.Parallel()
	p := newPKI()
	rsaKey := newRSAKey(2048)
	rsaUser := issue(p.root, "rsa", asAdmin, withKey(rsaKey))
	sec1 := must(x509.MarshalECPrivateKey(p.user.key.(*ecdsa.PrivateKey)))
	_, edKey, err := ed25519.GenerateKey(rand.Reader)
	harness.Must(t, err)

	accepted := map[string]func(*trial){
		"EC parameters first": func(c *trial) {
			c.use(p.user, block("EC PARAMETERS", must(asn1.Marshal(asn1.ObjectIdentifier{1, 2, 840, 10045, 3, 1, 7}))), block("EC PRIVATE KEY", sec1))
		},
		"one file for both": func(c *trial) {
			c.ClientKeyData = slices.Concat(c.ClientKeyData, c.ClientCertificateData)
			c.ClientCertificateData = c.ClientKeyData
		},
		"a key with a header": func(c *trial) {
			c.use(p.user, pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Headers: map[string]string{"Comment": "ops"}, Bytes: sec1}))
		},
		"a chain with its root": func(c *trial) {
			user := issue(p.intermediate, "admin", asAdmin)
			c.ClientCertificateData, c.ClientKeyData = bundle(user, p.intermediate, p.root), block("PRIVATE KEY", user.pkcs8())
		},
		"a key that is left over beside a token": func(c *trial) { c.ClientCertificateData, c.Token, c.token = nil, "t", "t" },
	}
	edUser := issue(p.root, "ed25519", asAdmin, withKey(edKey))
	p521User := issue(p.root, "p521", asAdmin, withKey(must(ecdsa.GenerateKey(elliptic.P521(), rand.Reader))))
	for format, key := range map[string]struct {
		user *certificate
		der  []byte
	}{
		"PKCS 1": {rsaUser, x509.MarshalPKCS1PrivateKey(rsaKey)}, "SEC 1": {p.user, sec1},
		"RSA in PKCS 8": {rsaUser, rsaUser.pkcs8()}, "P-521 in PKCS 8": {p521User, p521User.pkcs8()}, "Ed25519": {edUser, edUser.pkcs8()},
	} {
		for _, label := range []string{"PRIVATE KEY", "RSA PRIVATE KEY", "EC PRIVATE KEY", "ECDSA PRIVATE KEY"} {
			accepted[format+" under "+label] = func(c *trial) { c.use(key.user, block(label, key.der)) }
		}
	}
	for name, junk := range p.broken() {
		accepted["around "+name] = func(c *trial) {
			c.ClientCertificateData = slices.Concat(junk, c.ClientCertificateData, junk)
			c.ClientKeyData = slices.Concat(junk, c.ClientKeyData, junk)
		}
	}
	p.compare(t, true, true, accepted)

	p.compare(t, false, false, map[string]func(*trial){
		"another key":      func(c *trial) { c.use(p.user, block("PRIVATE KEY", rsaUser.pkcs8())) },
		"a key cut short":  func(c *trial) { c.use(p.user, block("PRIVATE KEY", sec1[:50])) },
		"the issuer first": func(c *trial) { c.ClientCertificateData = bundle(p.root, p.user) },
		"a key alone":      func(c *trial) { c.ClientCertificateData = nil },
	})
}

func TestServersAreTrustedAsByClientGo(t *testing.T) {
	t.Parallel()
	p := newPKI()
	old := issue(nil, "kubernetes", asOldCA)
	sameKey := withKey(p.root.key)
	below := issue(p.intermediate, "api", asServer)
	otherRoot := issue(nil, "other", asCA)
	crossSigned := issue(otherRoot, "intermediate", asCA, withKey(p.intermediate.key))
	lapsed := issue(p.root, "intermediate", asCA, withKey(p.intermediate.key), expired)
	elsewhereOnly := func(d *draft) { d.PermittedDNSDomains = []string{"example.com"} }

	accepted := map[string]func(*trial){
		"a CA that was renewed with another key identifier": func(c *trial) {
			c.trust(issue(nil, "kubernetes", asCA, sameKey, func(d *draft) { d.SubjectKeyId = []byte("new") }))
		},
		"an intermediate as the anchor":  func(c *trial) { c.shown = below.with(); c.trust(p.intermediate) },
		"the server's own as the anchor": func(c *trial) { c.trust(old, p.server) },
		"a self-signed server": func(c *trial) {
			server := issue(nil, "api", asServer)
			c.shown = server.with()
			c.trust(issue(nil, "api", asServer), server)
		},
		"an intermediate beside its expired root": func(c *trial) {
			c.shown = below.with()
			c.trust(issue(nil, "kubernetes", asCA, sameKey, expired), p.intermediate)
		},
		"an expired intermediate in the bundle":   func(c *trial) { c.shown = below.with(p.intermediate); c.trust(lapsed, p.root) },
		"a chain that first leads elsewhere":      func(c *trial) { c.shown = below.with(crossSigned, otherRoot, p.intermediate) },
		"a chain with an expired link, and twice": func(c *trial) { c.shown = below.with(lapsed, p.root, p.intermediate, p.intermediate) },
		"a new CA that the old one has signed": func(c *trial) {
			c.shown = p.server.with(issue(old, "kubernetes", asCA, sameKey, func(d *draft) { d.AuthorityKeyId = []byte("old") }))
			c.trust(old)
		},
		"a wildcard, and a name in capitals with a dot": func(c *trial) {
			c.shown, c.TLSServerName = issue(p.root, "api", asServer, withNames("*.eu.test")).with(), "API.eu.test."
		},
		"one long line, and no last newline": func(c *trial) {
			c.CertificateAuthorityData = replaced(replaced(replaced(p.root.pem(), "\n", ""), "BEGIN CERTIFICATE-----", "BEGIN CERTIFICATE-----\n"), "-----END", "\n-----END")
		},
	}
	for name, namesake := range map[string]*certificate{
		"with no key identifier": old,
		"with another key":       issue(nil, "kubernetes", asCA),
		"that has expired":       issue(nil, "kubernetes", asCA, sameKey, expired),
		"that is not yet valid":  issue(nil, "kubernetes", asCA, sameKey, notYetValid),
		"that is no CA":          issue(nil, "kubernetes", sameKey),
	} {
		accepted["after a namesake "+name] = func(c *trial) { c.trust(namesake, p.root) }
		accepted["before a namesake "+name] = func(c *trial) { c.trust(p.root, namesake) }
	}
	junk := p.broken()
	junk["a certificate cut short"] = block("CERTIFICATE", p.root.Raw[:100])
	junk["the CA's key"] = block("PRIVATE KEY", p.root.pkcs8())
	for name, junk := range junk {
		accepted["around "+name] = func(c *trial) { c.CertificateAuthorityData = slices.Concat(old.pem(), junk, p.root.pem(), junk) }
	}
	p.compare(t, true, true, accepted)

	// A namesake comes first in each bundle, so that the search for another chain has its turn.
	refused := map[string]func(*trial){}
	for name, edit := range map[string]func(*trial){
		"only namesakes":    func(c *trial) { c.trust(issue(nil, "kubernetes", asOldCA)) },
		"an expired CA":     func(c *trial) { c.trust(issue(nil, "kubernetes", asCA, sameKey, expired)) },
		"an anchor, no CA":  func(c *trial) { c.trust(issue(nil, "kubernetes", sameKey)) },
		"an expired server": func(c *trial) { c.shown = issue(p.root, "api", asServer, expired).with() },
		"an expired link":   func(c *trial) { c.shown = below.with(lapsed) },
		"a missing link":    func(c *trial) { c.shown = below.with() },
		"another address":   func(c *trial) { c.TLSServerName = "127.0.0.2" },
		"another name":      func(c *trial) { c.TLSServerName = "other.test" },
		"a common name":     func(c *trial) { c.TLSServerName = "api" },
		"a partial wildcard": func(c *trial) {
			c.shown, c.TLSServerName = issue(p.root, "api", asServer, withNames("a*.eu.test")).with(), "api.eu.test"
		},
		"a client as the server": func(c *trial) { c.shown = issue(p.root, "api", asServer, asAdmin).with() },
		"a server as a CA":       func(c *trial) { c.shown = issue(p.server, "forged", asServer).with(p.server) },
		"a root that the server brings": func(c *trial) {
			c.shown = issue(otherRoot, "api", asServer).with(otherRoot)
		},
		"a CA for other names": func(c *trial) {
			c.shown, c.TLSServerName = issue(p.root, "api", asServer, withNames("api.test")).with(), "api.test"
			c.trust(issue(nil, "kubernetes", asCA, sameKey, elsewhereOnly))
		},
		"a chain that is too long": func(c *trial) {
			c.shown = below.with(p.intermediate)
			c.trust(issue(nil, "kubernetes", asCA, sameKey, func(d *draft) { d.MaxPathLenZero = true }))
		},
		"a maze of intermediates": func(c *trial) {
			maze := issue(nil, "maze", asCA)
			var links []*certificate
			for range 30 {
				links = append(links, issue(maze, "maze", asCA, withKey(maze.key)))
			}
			c.shown = issue(maze, "api", asServer).with(links...)
		},
		"a CA under another label": func(c *trial) { c.CertificateAuthorityData = block("TRUSTED CERTIFICATE", p.root.Raw) },
	} {
		refused[name] = func(c *trial) {
			edit(c)
			c.CertificateAuthorityData = slices.Concat(old.pem(), c.CertificateAuthorityData)
		}
	}
	p.compare(t, false, false, refused)
}

func TestServerURLsAreReadAsByClientGo(t *testing.T) {
	t.Parallel()
	accepted := map[string]func(*trial){
		"a scheme in capitals": func(c *trial) { c.Server = strings.ToUpper(c.Server) },
	}
	for i, end := range []string{"//", "/k8s/c-1/", "?timeout=32s", "/k8s?a=b#c", "/a b/café/[1]", "/a%20b", "//a/./b/../c", "/clusters/root:org"} {
		accepted[fmt.Sprint("path ", i)] = func(c *trial) { c.Server += end }
	}
	p := newPKI()
	p.compare(t, true, true, accepted)
	p.compare(t, false, false, map[string]func(*trial){
		"a bad escape":   func(c *trial) { c.Server += "/%zz" },
		"another scheme": func(c *trial) { c.Server = strings.Replace(c.Server, "https", "tcp", 1) },
	})
}

// docs/configuration.md lists each of these.
func TestTheDifferencesFromClientGo(t *testing.T) {
	t.Parallel()
	p := newPKI()
	show := func(options ...func(*draft)) func(*trial) {
		return func(c *trial) { c.shown = issue(p.root, "api", append([]func(*draft){asServer}, options...)...).with() }
	}
	p.compare(t, true, false, map[string]func(*trial){
		"a user in the URL":           func(c *trial) { c.Server = strings.Replace(c.Server, "//", "//me@", 1) },
		"a server for any usage":      show(func(d *draft) { d.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageAny} }),
		"a server that may not sign":  show(func(d *draft) { d.KeyUsage = x509.KeyUsageCertSign }),
		"a server with its CA's name": show(func(d *draft) { d.Subject = p.root.Subject }),
		"a wildcard with one dot": func(c *trial) {
			show(withNames("*.test"))(c)
			c.TLSServerName = "api.test"
		},
	})
	p.compare(t, false, true, map[string]func(*trial){
		"no scheme":                func(c *trial) { c.Server = strings.TrimPrefix(c.Server, "https://") },
		"a newline after the URL":  func(c *trial) { c.Server += "\r\n" },
		"indented PEM":             func(c *trial) { c.CertificateAuthorityData = replaced(p.root.pem(), "\n", "\n  ") },
		"the old label of OpenSSL": func(c *trial) { c.CertificateAuthorityData = block("X509 CERTIFICATE", p.root.Raw) },
	})
}
