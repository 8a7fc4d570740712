package standin

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"sync"
	"time"

	"github.com/kcheck-dev/kcheck/internal/rehearse/plan"
)

// Identity is how the API server proves itself, and the authority that pods are given to trust it.
type Identity struct {
	TLS *tls.Config
	// Authority is in PEM.
	Authority []byte
}

// The clock of an engine's virtual machine may be far off.
const slack = 30 * 24 * time.Hour

type authority struct {
	certificate *x509.Certificate
	key         crypto.Signer
}

// NewIdentity makes one that lasts for a run.
func NewIdentity() (*Identity, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "kcheck rehearsal"}, NotBefore: time.Now().Add(-slack), NotAfter: time.Now().Add(slack),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	raw, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	own := authority{key: key}
	own.certificate, err = x509.ParseCertificate(raw)
	if err != nil {
		return nil, err
	}
	config, err := own.configFor(key)
	if err != nil {
		return nil, err
	}
	// BusyBox's wget lists no signature algorithms. Go no longer signs for such a client, and the RSA key exchange needs no signature.
	legacy := sync.OnceValues(own.legacyConfig)
	config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if len(hello.SignatureSchemes) == 0 {
			return legacy()
		}
		return nil, nil
	}
	return &Identity{TLS: config, Authority: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: raw})}, nil
}

func (a authority) configFor(key crypto.Signer) (*tls.Config, error) {
	raw, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: pkix.Name{CommonName: "kube-apiserver"}, NotBefore: a.certificate.NotBefore, NotAfter: a.certificate.NotAfter,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}, IPAddresses: []net.IP{plan.APIServer.AsSlice()},
		DNSNames: []string{"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default." + plan.Domain},
	}, a.certificate, key.Public(), a.key)
	return &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{raw}, PrivateKey: key}}}, err
}

func (a authority) legacyConfig() (*tls.Config, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return nil, err
	}
	config, err := a.configFor(key)
	config.CipherSuites = []uint16{tls.TLS_RSA_WITH_AES_128_GCM_SHA256, tls.TLS_RSA_WITH_AES_128_CBC_SHA256, tls.TLS_RSA_WITH_AES_128_CBC_SHA}
	return config, err
}
