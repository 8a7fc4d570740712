// Package webhook runs kcheck as a validating admission webhook. [Run] wires the
// cluster's caches, the checker and a certificate to a TLS server. The chart in
// charts/kcheck shows the rights and the registration that it needs.
package webhook

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	admissionclient "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"
	ctrlwebhook "sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/kcheck-dev/kcheck/internal/base/version"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/live"
	"github.com/kcheck-dev/kcheck/webhook/internal/admit"
	"github.com/kcheck-dev/kcheck/webhook/internal/certs"
	"github.com/kcheck-dev/kcheck/webhook/internal/watch"
)

// server is one replica.
type server struct {
	config   *Config
	observer *observer
	// unready says why the replica should get no requests. It is nil when ready.
	unready  atomic.Pointer[string]
	draining atomic.Bool
}

// Run serves until the context ends, and then drains.
func Run(ctx context.Context, config *Config, cluster *rest.Config, log *slog.Logger) error {
	if err := config.Validate(); err != nil {
		return err
	}
	s := &server{config: config, observer: newObserver(log)}
	s.unready.Store(new("starting"))
	log.Info("starting", "version", version.String())

	listener, err := net.Listen("tcp", config.StatusListen)
	if err != nil {
		return err
	}
	status := &http.Server{Handler: s.statusHandler(), ReadHeaderTimeout: 10 * time.Second}
	var group errgroup.Group
	group.Go(func() error {
		defer status.Close()
		if config.AuditEvery > 0 {
			return s.auditOnSchedule(ctx, cluster)
		}
		return s.serve(ctx, cluster)
	})
	group.Go(func() error {
		if err := status.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	return group.Wait()
}

func (s *server) statusHandler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(s.observer.metrics, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if why := s.unready.Load(); why != nil {
			http.Error(w, *why, http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	return mux
}

func (s *server) serve(ctx context.Context, cluster *rest.Config) error {
	// The caches outlive ctx, since requests go on through the drain.
	serving, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()

	checker, closeChecker, err := s.startChecker()
	if err != nil {
		return err
	}
	defer closeChecker()
	client, err := live.NewClient(cluster)
	if err != nil {
		return err
	}
	certificate, err := s.certificate(ctx, cluster)
	if err != nil {
		return err
	}
	s.observer.followCertificate(certificate)
	admission, err := newTLSServer(s.config.Listen, certificate, s.config.ClientCA)
	if err != nil {
		return err
	}
	source := watch.Start(serving, watch.Connect(client), s.observer.log)

	minor := 0
	ready := s.await(ctx, source.Ready) &&
		s.await(ctx, func() (err error) { minor, err = client.Minor(ctx); return err }) &&
		s.await(ctx, func() (err error) { _, err = certificate(nil); return err })
	if !ready {
		return nil
	}
	admission.Register(validatePath, s.handler(source, checker, minor))
	return s.listen(ctx, admission)
}

// certificate keeps a certificate up to date until the context ends.
func (s *server) certificate(ctx context.Context, cluster *rest.Config) (certificateFunc, error) {
	if folder := s.config.CertDir; folder != "" {
		watcher, err := certwatcher.New(filepath.Join(folder, corev1.TLSCertKey), filepath.Join(folder, corev1.TLSPrivateKeyKey))
		if err != nil {
			return nil, fmt.Errorf("read the certificate: %w", err)
		}
		go func() {
			if err := watcher.Start(ctx); err != nil {
				s.observer.log.Error("cannot watch the certificate's files", "error", err)
			}
		}()
		return watcher.GetCertificate, nil
	}
	core, err := coreclient.NewForConfig(cluster)
	if err != nil {
		return nil, err
	}
	admission, err := admissionclient.NewForConfig(cluster)
	if err != nil {
		return nil, err
	}
	rotator := certs.NewRotator(certs.Options(s.config.Certificate), core, admission, s.observer.log)
	go rotator.Run(ctx)
	return rotator.GetCertificate, nil
}

// await shows on /readyz why a condition does not hold yet. It is false if the
// context ends first.
func (s *server) await(ctx context.Context, condition func() error) bool {
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		err := condition()
		if err == nil {
			return true
		}
		if before := s.unready.Swap(new(err.Error())); *before != err.Error() {
			s.observer.log.Info("not ready yet", "reason", err.Error())
		}
		select {
		case <-ctx.Done():
			return false
		case <-time.After(pause):
		}
	}
}

func (s *server) handler(source *watch.Source, checker *check.Checker, minor int) http.Handler {
	source.OnRead = s.observer.clusterRead
	handler := reviews(decide(admit.New(admit.Options{
		Policy: s.config.Policy.internal(), Checker: *checker, Cluster: source, Minor: minor, MaxInFlight: s.config.MaxInFlight,
	}), s.observer), s.config.Deadline)
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		// The API server keeps connections to a replica that has left the Service.
		// Closing one while it is idle could cross with its next request.
		if s.draining.Load() {
			w.Header().Set("Connection", "close")
		}
		handler.ServeHTTP(w, request)
	})
}

// listen serves until the context ends, and for as long after that as the
// Service may still route to this replica.
func (s *server) listen(ctx context.Context, admission ctrlwebhook.Server) error {
	listening, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return admission.Start(listening) })

	// In TLS 1.3 this probe succeeds even where callers need a certificate.
	started := admission.StartedChecker()
	if s.await(running, func() error { return started(nil) }) {
		s.unready.Store(nil)
		s.observer.log.Info("ready", "address", s.config.Listen)
	}
	if <-running.Done(); ctx.Err() != nil {
		s.unready.Store(new("draining"))
		s.draining.Store(true)
		s.observer.log.Info("draining", "seconds", s.config.DrainDelay.Seconds())
		time.Sleep(s.config.DrainDelay)
	}
	stop()
	return group.Wait()
}
