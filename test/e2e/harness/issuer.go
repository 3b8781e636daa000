package harness

import (
	"crypto"
	"crypto/x509"
)

// Issuer is what a test needs to issue certificates of its own design.
func (ca *CA) Issuer() (*x509.Certificate, crypto.Signer) { return ca.cert, ca.key }
