package harness

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

// KeyPair is a certificate and its private key, both in PEM.
type KeyPair struct{ Cert, Key []byte }

// Files writes the pair to disk for as long as t lasts.
func (k KeyPair) Files(t T) (certFile, keyFile string) {
	t.Helper()
	return WriteFile(t, "tls.crt", k.Cert), WriteFile(t, "tls.key", k.Key)
}

// CA is a throwaway certificate authority.
type CA struct {
	// PEM is the CA's own certificate.
	PEM []byte

	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

// NewCA makes a self-signed authority.
func NewCA(t T) *CA {
	t.Helper()
	ca := &CA{key: newKey(t), cert: &x509.Certificate{
		Subject:               pkix.Name{CommonName: "test CA " + rand.Text()},
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign,
	}}
	ca.PEM = ca.sign(t, ca.cert, ca.key).Cert
	return ca
}

// ServerCert issues a certificate for 127.0.0.1, localhost and the given names.
func (ca *CA) ServerCert(t T, names ...string) KeyPair {
	t.Helper()
	return ca.sign(t, &x509.Certificate{
		Subject:     pkix.Name{CommonName: "localhost"},
		DNSNames:    append([]string{"localhost"}, names...),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, newKey(t))
}

// ClientCert issues a certificate that Kubernetes takes as user, in groups.
func (ca *CA) ClientCert(t T, user string, groups ...string) KeyPair {
	t.Helper()
	return ca.sign(t, &x509.Certificate{
		Subject:     pkix.Name{CommonName: user, Organization: groups},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, newKey(t))
}

func (ca *CA) sign(t T, template *x509.Certificate, key *ecdsa.PrivateKey) KeyPair {
	t.Helper()
	template.NotBefore = time.Now().Add(-time.Hour)
	template.NotAfter = time.Now().AddDate(1, 0, 0)
	cert, err := x509.CreateCertificate(rand.Reader, template, ca.cert, key.Public(), ca.key)
	Must(t, err)
	der, err := x509.MarshalECPrivateKey(key)
	Must(t, err)
	return KeyPair{
		Cert: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}),
		Key:  pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}),
	}
}

func newKey(t T) *ecdsa.PrivateKey {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Must(t, err)
	return key
}

// Pool trusts this authority alone.
func (ca *CA) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(ca.PEM)
	return pool
}
