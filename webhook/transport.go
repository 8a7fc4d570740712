package webhook

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/go-logr/logr"
	ctrlwebhook "sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/kcheck-dev/kcheck/webhook/internal/admit"
)

// validatePath is where the API server sends its reviews.
const validatePath = "/validate"

type certificateFunc = func(*tls.ClientHelloInfo) (*tls.Certificate, error)

type deadlineKey struct{}

// reviews serves admission reviews with the handler, each within the limit.
func reviews(handler admission.HandlerFunc, limit time.Duration) http.Handler {
	return &admission.Webhook{
		Handler: handler,
		WithContextFunc: func(ctx context.Context, request *http.Request) context.Context {
			return context.WithValue(ctx, deadlineKey{}, time.Now().Add(budget(request.URL.Query().Get("timeout"), limit)))
		},
		// The default gives every request a logger with its fields, which nothing reads.
		LogConstructor: func(base logr.Logger, _ *admission.Request) logr.Logger { return base },
	}
}

// budget stays well inside the time that the API server has left, which it
// rounds up to whole seconds.
func budget(timeout string, limit time.Duration) time.Duration {
	left, err := time.ParseDuration(timeout)
	if err != nil || left <= 0 {
		return limit
	}
	return min(limit, max(left/4*3-time.Second/2, left/2))
}

// decide answers with the handler, and tells the observer.
func decide(handler *admit.Handler, observer *observer) admission.HandlerFunc {
	return func(ctx context.Context, request admission.Request) admission.Response {
		start := time.Now()
		deadline, _ := ctx.Value(deadlineKey{}).(time.Time)
		decision := handler.Decide(ctx, &request.AdmissionRequest, deadline)
		observer.decided(ctx, &request.AdmissionRequest, &decision, time.Since(start))
		return admission.Response{AdmissionResponse: decision.Response()}
	}
}

// newTLSServer returns a server that has not started.
func newTLSServer(address string, certificate certificateFunc, clientCA []byte) (ctrlwebhook.Server, error) {
	host, portText, _ := net.SplitHostPort(address)
	port, err := strconv.Atoi(portText)
	if err != nil || port <= 0 {
		return nil, fmt.Errorf("cannot listen on %q: write it as host:port or :port", address)
	}
	callers := x509.NewCertPool()
	if clientCA != nil && !callers.AppendCertsFromPEM(clientCA) {
		return nil, errors.New("the client CA file holds no PEM certificate")
	}
	return ctrlwebhook.NewServer(ctrlwebhook.Options{Host: host, Port: port, TLSOpts: []func(*tls.Config){func(config *tls.Config) {
		// The API server speaks only HTTP/1.1 to a Service, so HTTP/2 would serve only attacks on it.
		config.GetCertificate, config.NextProtos = certificate, []string{"http/1.1"}
		if clientCA != nil {
			config.ClientCAs, config.ClientAuth = callers, tls.RequireAndVerifyClientCert
		}
	}}}), nil
}
