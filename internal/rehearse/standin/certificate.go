package standin

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"

	"github.com/kcheck-dev/kcheck/internal/rehearse/plan"
)

// Identity is the API server's certificate, and the authority that pods are given to trust it.
type Identity struct {
	Certificate tls.Certificate
	// Authority is in PEM.
	Authority []byte
}

// NewIdentity makes one that lasts for a run.
func NewIdentity() (*Identity, error) {
	// The clock of an engine's virtual machine may be far off.
	const slack = 30 * 24 * time.Hour
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	signed, err := issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: "kcheck rehearsal"}, NotBefore: now.Add(-slack), NotAfter: now.Add(slack),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil, key)
	if err != nil {
		return nil, err
	}
	leaf, err := issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: "kube-apiserver"}, NotBefore: now.Add(-slack), NotAfter: now.Add(slack),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		DNSNames:    []string{"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default." + plan.Domain},
		IPAddresses: []net.IP{plan.APIServer.AsSlice()},
	}, signed, key)
	if err != nil {
		return nil, err
	}
	return &Identity{
		Certificate: tls.Certificate{Certificate: [][]byte{leaf.Raw}, PrivateKey: key},
		Authority:   pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed.Raw}),
	}, nil
}

func issue(template, issuer *x509.Certificate, key *ecdsa.PrivateKey) (*x509.Certificate, error) {
	if issuer == nil {
		issuer = template
	}
	raw, err := x509.CreateCertificate(rand.Reader, template, issuer, key.Public(), key)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(raw)
}
