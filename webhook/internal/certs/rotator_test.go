package certs

import (
	"context"
	"crypto/x509"
	"log/slog"
	"math/rand/v2"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	admissionclient "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	certutil "k8s.io/client-go/util/cert"
)

const host = "kcheck.kcheck.svc"

// world holds the two objects in memory, so that a test can run hours of
// rotations on its own clock. The e2e tests use a real API server.
type world struct {
	secret        *corev1.Secret
	configuration *admissionv1.ValidatingWebhookConfiguration
}

type secrets struct {
	coreclient.SecretInterface
	*world
}

func (s secrets) Get(_ context.Context, name string, _ metav1.GetOptions) (*corev1.Secret, error) {
	if s.secret == nil {
		return nil, apierrors.NewNotFound(corev1.Resource("secrets"), name)
	}
	return s.secret.DeepCopy(), nil
}

func (s secrets) Apply(context.Context, *applycorev1.SecretApplyConfiguration, metav1.ApplyOptions) (*corev1.Secret, error) {
	s.secret = &corev1.Secret{}
	return s.secret.DeepCopy(), nil
}

func (s secrets) Update(_ context.Context, secret *corev1.Secret, _ metav1.UpdateOptions) (*corev1.Secret, error) {
	s.secret = secret
	return secret, nil
}

type configurations struct {
	admissionclient.ValidatingWebhookConfigurationInterface
	*world
}

func (c configurations) Get(_ context.Context, name string, _ metav1.GetOptions) (*admissionv1.ValidatingWebhookConfiguration, error) {
	if c.configuration == nil {
		return nil, apierrors.NewNotFound(admissionv1.Resource("validatingwebhookconfigurations"), name)
	}
	return c.configuration.DeepCopy(), nil
}

func (c configurations) Update(
	_ context.Context, value *admissionv1.ValidatingWebhookConfiguration, _ metav1.UpdateOptions,
) (*admissionv1.ValidatingWebhookConfiguration, error) {
	c.configuration = value
	return value, nil
}

func newWorld() *world {
	return &world{configuration: &admissionv1.ValidatingWebhookConfiguration{Webhooks: make([]admissionv1.ValidatingWebhook, 1)}}
}

func (w *world) replica(lifetime time.Duration) *Rotator {
	return &Rotator{
		options: Options{Host: host, Lifetime: lifetime}, log: slog.New(slog.DiscardHandler),
		secrets: secrets{world: w}, configurations: configurations{world: w},
	}
}

func (w *world) bundle() []byte { return w.configuration.Webhooks[0].ClientConfig.CABundle }

func verify(r *Rotator, bundle []byte, now time.Time) error {
	certificate, err := r.GetCertificate(nil)
	if err != nil {
		return err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(bundle)
	_, err = certificate.Leaf.Verify(x509.VerifyOptions{DNSName: host, Roots: roots, CurrentTime: now})
	return err
}

func TestEveryServedCertificateIsTrustedEvenByAnAPIServerThatLags(t *testing.T) {
	const lifetime, lag = 2 * time.Minute, 3
	for seed := range uint64(4) {
		random, w, now := rand.New(rand.NewPCG(seed, 0)), newWorld(), time.Now()
		replicas := []*Rotator{w.replica(lifetime), w.replica(lifetime)}
		var bundles [][]byte
		served := map[string]bool{}
		for step := range 400 {
			now = now.Add(replicas[0].pollEvery())
			switch event := random.IntN(60); {
			case event < 4:
				replicas[event%2] = w.replica(lifetime)
			case event == 4 && step > lag && replicas[0].serving.Load() != nil:
				w.secret = nil
			}
			for _, r := range replicas {
				if err := r.reconcile(t.Context(), now); err != nil {
					t.Fatal(err)
				}
			}
			bundles = append(bundles, w.bundle())
			for _, r := range replicas {
				served[r.serving.Load().Leaf.SerialNumber.String()] = true
				for _, bundle := range bundles[max(0, step-lag):] {
					if err := verify(r, bundle, now); err != nil {
						t.Fatalf("seed %d, step %d: %v", seed, step, err)
					}
				}
			}
		}
		if len(served) < 8 {
			t.Errorf("seed %d: only %d certificates were served", seed, len(served))
		}
	}
}

func TestAReplacedCertificateIsForgottenAndDistrusted(t *testing.T) {
	w, now := newWorld(), time.Now()
	r := w.replica(365 * 24 * time.Hour)
	run := func(period time.Duration) {
		for end := now.Add(period); now.Before(end); now = now.Add(r.pollEvery()) {
			if err := r.reconcile(t.Context(), now); err != nil {
				t.Fatal(err)
			}
		}
	}
	run(time.Minute)
	first := r.serving.Load()
	w.secret.Data[corev1.TLSCertKey] = []byte("damaged")
	run(11 * time.Minute)
	trusted, err := certutil.ParseCertsPEM(w.bundle())
	if err != nil || len(trusted) != 1 || trusted[0].Equal(first.Leaf) || len(w.secret.Data) != 2 {
		t.Errorf("%d certificates are trusted and the Secret has %d keys: %v", len(trusted), len(w.secret.Data), err)
	}
	w.configuration.Webhooks[0].ClientConfig.CABundle = nil
	run(time.Second)
	if err := verify(r, w.bundle(), now); err != nil {
		t.Errorf("an emptied caBundle was not restored: %v", err)
	}
}

func TestNothingIsMadeOrServedWithoutTheConfiguration(t *testing.T) {
	w := &world{}
	r := w.replica(time.Hour)
	if err := r.reconcile(t.Context(), time.Now()); !apierrors.IsNotFound(err) {
		t.Errorf("got %v", err)
	}
	if _, err := r.GetCertificate(nil); err == nil || w.secret != nil {
		t.Error("a certificate was issued")
	}
}
