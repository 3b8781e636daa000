package kubeconfig

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"net"
	"slices"
	"time"
)

// certificate is one that a test has designed, with its key.
type certificate struct {
	*x509.Certificate
	key crypto.Signer
}

// A draft is a certificate before it is signed. The functions that take one are its options.
type draft = certificate

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// issue makes a self-signed certificate if there is no issuer.
func issue(issuer *certificate, name string, options ...func(*draft)) *certificate {
	d := &draft{
		Certificate: &x509.Certificate{Subject: pkix.Name{CommonName: name},
			NotBefore: time.Now().Add(-2 * time.Hour), NotAfter: time.Now().Add(time.Hour)},
		key: must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)),
	}
	for _, option := range options {
		option(d)
	}
	if issuer == nil {
		issuer = d
	}
	der := must(x509.CreateCertificate(rand.Reader, d.Certificate, issuer.Certificate, d.key.Public(), issuer.key))
	return &certificate{must(x509.ParseCertificate(der)), d.key}
}

func asCA(d *draft) {
	d.IsCA, d.BasicConstraintsValid, d.KeyUsage = true, true, x509.KeyUsageCertSign
}

// asOldCA leaves out the key identifier, as kubeadm did before Go 1.15.
func asOldCA(d *draft) {
	d.ExtraExtensions = []pkix.Extension{
		{Id: asn1.ObjectIdentifier{2, 5, 29, 19}, Critical: true, Value: must(asn1.Marshal(struct{ IsCA bool }{true}))}}
}

func asServer(d *draft) {
	d.IPAddresses, d.ExtKeyUsage = []net.IP{net.IPv4(127, 0, 0, 1)}, []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
}

func asAdmin(d *draft) {
	d.Subject.Organization, d.ExtKeyUsage = []string{"system:masters"}, []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}
}

func expired(d *draft)     { d.NotAfter = time.Now().Add(-time.Hour) }
func notYetValid(d *draft) { d.NotBefore = time.Now().Add(time.Hour / 2) }

func withKey(key crypto.Signer) func(*draft) { return func(d *draft) { d.key = key } }

func withNames(names ...string) func(*draft) {
	return func(d *draft) { d.IPAddresses, d.DNSNames = nil, names }
}

func newRSAKey(bits int) *rsa.PrivateKey { return must(rsa.GenerateKey(rand.Reader, bits)) }

func block(label string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: label, Bytes: der})
}

func (c *certificate) pem() []byte   { return block("CERTIFICATE", c.Raw) }
func (c *certificate) pkcs8() []byte { return must(x509.MarshalPKCS8PrivateKey(c.key)) }

func (c *certificate) with(intermediates ...*certificate) tls.Certificate {
	chain := tls.Certificate{Certificate: [][]byte{c.Raw}, PrivateKey: c.key}
	for _, intermediate := range intermediates {
		chain.Certificate = append(chain.Certificate, intermediate.Raw)
	}
	return chain
}

func bundle(certificates ...*certificate) (text []byte) {
	for _, c := range certificates {
		text = slices.Concat(text, c.pem())
	}
	return text
}

func replaced(text []byte, old, new string) []byte {
	return bytes.ReplaceAll(text, []byte(old), []byte(new))
}
