// Package certs issues the webhook's certificate and replaces it with no
// failed request: a certificate is trusted well before any replica serves it,
// and stays trusted well after the last one has stopped.
//
// Replicas need no leader. They share one Secret, write it with optimistic
// concurrency, and time each step from what they saw themselves.
package certs

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	admissionclient "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
)

// The Secret's keys for the certificate that is being replaced. A replica that
// starts during a rotation serves it until the new one has settled.
const (
	previousCertKey = "previous.crt"
	previousKeyKey  = "previous.key"
)

const fieldManager = "kcheck-webhook"

// MinLifetime leaves each step of a rotation some seconds.
const MinLifetime = time.Minute

// Options say where the certificate lives and whom it is for.
type Options struct {
	// Namespace and Secret name the Secret that replicas share.
	Namespace, Secret string
	// Host is the name that the API server verifies.
	Host string
	// Configuration is the ValidatingWebhookConfiguration whose caBundle is kept.
	Configuration string
	Lifetime      time.Duration
}

// Rotator keeps one replica's certificate.
type Rotator struct {
	options        Options
	secrets        coreclient.SecretInterface
	configurations admissionclient.ValidatingWebhookConfigurationInterface
	log            *slog.Logger

	serving atomic.Pointer[pair]
	// newest is the Secret's certificate, which every caBundle has held since trustedAt.
	newest    *pair
	trustedAt time.Time
}

// NewRotator returns a rotator that has no certificate until it runs.
func NewRotator(options Options, core coreclient.SecretsGetter, admission admissionclient.ValidatingWebhookConfigurationsGetter, log *slog.Logger) *Rotator {
	return &Rotator{options: options, secrets: core.Secrets(options.Namespace), configurations: admission.ValidatingWebhookConfigurations(), log: log}
}

// The steps of a rotation, counted from when the new certificate is trusted.
// With a short lifetime they shrink, so as to end before the next rotation.
func (r *Rotator) pollEvery() time.Duration     { return min(5*time.Second, r.options.Lifetime/60) }
func (r *Rotator) serveAfter() time.Duration    { return min(30*time.Second, r.options.Lifetime/12) }
func (r *Rotator) forgetAfter() time.Duration   { return min(5*time.Minute, r.options.Lifetime/6) }
func (r *Rotator) distrustAfter() time.Duration { return 2 * r.forgetAfter() }

// GetCertificate serves tls.Config. It fails until the API server trusts a
// certificate.
func (r *Rotator) GetCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	if serving := r.serving.Load(); serving != nil {
		return &serving.Certificate, nil
	}
	return nil, errors.New("no certificate is trusted yet")
}

// Run keeps the certificate until the context ends.
func (r *Rotator) Run(ctx context.Context) {
	const patience = 10 * time.Second
	for {
		step, cancel := context.WithTimeout(ctx, patience)
		err := r.reconcile(step, time.Now())
		cancel()
		pause := r.pollEvery()
		switch {
		case apierrors.IsConflict(err): // Another replica took the same step first.
			pause /= 10
		case err != nil && ctx.Err() == nil:
			r.log.Warn("cannot keep the certificate", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

func (r *Rotator) reconcile(ctx context.Context, now time.Time) error {
	// This is read first, so that no Secret is made anew during an uninstall.
	configuration, err := r.configurations.Get(ctx, r.options.Configuration, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("read the webhook configuration: %w", err)
	}
	newest, previous, err := r.keepSecret(ctx, now)
	if err != nil {
		return fmt.Errorf("keep the Secret %s/%s: %w", r.options.Namespace, r.options.Secret, err)
	}

	changed, wasTrusted := false, true
	for i := range configuration.Webhooks {
		trusted := &configuration.Webhooks[i].ClientConfig.CABundle
		wanted := bundle(*trusted, now, newest, previous, r.serving.Load())
		if r.trustedFor(newest, now) >= r.distrustAfter() && newest.same(r.serving.Load()) {
			wanted = bundle(nil, now, newest)
		}
		wasTrusted = wasTrusted && bytes.Contains(*trusted, bundle(nil, now, newest))
		changed = changed || !bytes.Equal(wanted, *trusted)
		*trusted = wanted
	}
	if changed {
		if _, err := r.configurations.Update(ctx, configuration, metav1.UpdateOptions{FieldManager: fieldManager}); err != nil {
			return fmt.Errorf("write the webhook configuration: %w", err)
		}
	}
	if !wasTrusted || !newest.same(r.newest) {
		r.newest, r.trustedAt = newest, now
	}

	switch serving := r.serving.Load(); {
	case r.trustedFor(newest, now) >= r.serveAfter():
		r.serve(newest)
	case serving.usable(r.options.Host, now):
	case previous != nil:
		r.serve(previous)
	default:
		r.serve(newest)
	}
	return nil
}

func (r *Rotator) trustedFor(p *pair, now time.Time) time.Duration {
	if !p.same(r.newest) {
		return 0
	}
	return now.Sub(r.trustedAt)
}

func (r *Rotator) serve(p *pair) {
	if !p.same(r.serving.Swap(p)) {
		r.log.Info("serving a certificate", "serial", p.Leaf.SerialNumber.Text(16), "expires", p.Leaf.NotAfter)
	}
}

// keepSecret returns the shared certificates, after issuing one if it is due.
// The previous one is nil outside a rotation.
func (r *Rotator) keepSecret(ctx context.Context, now time.Time) (newest, previous *pair, err error) {
	secret, err := r.secrets.Get(ctx, r.options.Secret, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		// Unlike a plain create, an apply can be granted for one name only.
		secret, err = r.secrets.Apply(ctx, applycorev1.Secret(r.options.Secret, r.options.Namespace), metav1.ApplyOptions{FieldManager: fieldManager})
	}
	if err != nil {
		return nil, nil, err
	}
	stored := func(certKey, keyKey string) *pair {
		if p, _ := parse(secret.Data[certKey], secret.Data[keyKey]); p.usable(r.options.Host, now) {
			return p
		}
		return nil
	}
	newest, previous = stored(corev1.TLSCertKey, corev1.TLSPrivateKeyKey), stored(previousCertKey, previousKeyKey)
	switch {
	case newest == nil || newest.due(now):
		previous = newest
		if serving := r.serving.Load(); serving.usable(r.options.Host, now) {
			previous = serving
		}
		if newest, err = issue(r.options.Host, now, r.options.Lifetime); err != nil {
			return nil, nil, err
		}
	case previous != nil && r.trustedFor(newest, now) >= r.forgetAfter():
		previous = nil
	default:
		return newest, previous, nil
	}
	secret.Data = map[string][]byte{corev1.TLSCertKey: newest.certPEM, corev1.TLSPrivateKeyKey: newest.keyPEM}
	if previous != nil {
		secret.Data[previousCertKey], secret.Data[previousKeyKey] = previous.certPEM, previous.keyPEM
	}
	_, err = r.secrets.Update(ctx, secret, metav1.UpdateOptions{FieldManager: fieldManager})
	return newest, previous, err
}
