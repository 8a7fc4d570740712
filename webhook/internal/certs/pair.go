package certs

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"slices"
	"time"

	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// clockSkew backdates certificates, for API servers whose clocks run behind.
const clockSkew = time.Hour

// pair is a self-signed serving certificate with its key. Each is its own
// trust anchor, so there is no long-lived CA key to guard or to outlive.
type pair struct {
	tls.Certificate
	certPEM, keyPEM []byte
}

func issue(host string, now time.Time, lifetime time.Duration) (*pair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "kcheck-webhook"}, DNSNames: []string{host},
		NotBefore: now.Add(-clockSkew), NotAfter: now.Add(lifetime),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	if err != nil {
		return nil, err
	}
	return parse(encode(der), keyPEM)
}

func parse(certPEM, keyPEM []byte) (*pair, error) {
	certificate, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return nil, err
	}
	return &pair{certificate, certPEM, keyPEM}, nil
}

func encode(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: certutil.CertificateBlockType, Bytes: der})
}

// usable is false for a nil pair.
func (p *pair) usable(host string, now time.Time) bool {
	return p != nil && now.Before(p.Leaf.NotAfter) && p.Leaf.VerifyHostname(host) == nil
}

// due goes by the certificate's own lifetime, so that replicas with different
// settings agree during an upgrade.
func (p *pair) due(now time.Time) bool {
	lifetime := p.Leaf.NotAfter.Sub(p.Leaf.NotBefore) - clockSkew
	return p.Leaf.NotAfter.Sub(now) < lifetime/3
}

func (p *pair) same(other *pair) bool { return p != nil && other != nil && p.Leaf.Equal(other.Leaf) }

// bundle gives the unexpired certificates of a PEM bundle and of the pairs, in
// an order on which all replicas agree.
func bundle(existing []byte, now time.Time, pairs ...*pair) []byte {
	certificates, _ := certutil.ParseCertsPEM(existing) // A damaged bundle holds nothing worth keeping.
	for _, p := range pairs {
		if p != nil {
			certificates = append(certificates, p.Leaf)
		}
	}
	slices.SortFunc(certificates, func(a, b *x509.Certificate) int { return bytes.Compare(a.Raw, b.Raw) })
	var out []byte
	for _, certificate := range slices.CompactFunc(certificates, (*x509.Certificate).Equal) {
		if now.Before(certificate.NotAfter) {
			out = append(out, encode(certificate.Raw)...)
		}
	}
	return out
}
