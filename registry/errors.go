package registry

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/kcheck-dev/kcheck/internal/base/egress"
)

var reasonNames = [...]string{
	TagMissing: "tag-missing", RepositoryMissing: "repository-missing", DigestMissing: "digest-missing",
	ChildMissing: "child-missing", NoPlatform: "no-platform", Unsupported: "unsupported", Blocked: "blocked",
	Denied: "denied", Unreachable: "unreachable", NoSuchHost: "no-such-host", Timeout: "timeout",
	Untrusted: "untrusted", PlainHTTP: "plain-http", RateLimited: "rate-limited", QuotaSpared: "quota-spared",
	BadResponse: "bad-response", NotAllowed: "not-allowed",
}

// String is a name fit for logs and metric labels, and "none" for the zero value.
func (r Reason) String() string {
	if r <= 0 || int(r) >= len(reasonNames) {
		return "none"
	}
	return reasonNames[r]
}

// ReasonOf is the Reason of a look-up's error, and 0 for nil or any other error.
func ReasonOf(err error) Reason {
	if failed, ok := errors.AsType[*Error](err); ok {
		return failed.Reason
	}
	return 0
}

func failure(reason Reason, format string, args ...any) error {
	return &Error{Reason: reason, Detail: fmt.Sprintf(format, args...)}
}

func conclusive(err error) bool { return ReasonOf(err) != 0 && ReasonOf(err).Conclusive() }

// abandoned is the error of a look-up whose context has ended.
func abandoned(ctx context.Context) error {
	if failed, ok := errors.AsType[*Error](context.Cause(ctx)); ok {
		return failed
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return failure(Timeout, "no answer in the time allowed")
	}
	return failure(Timeout, "the look-up was cancelled")
}

// classify words a transport error afresh, since its own text may quote the
// peer or a signed URL.
func classify(err error) error {
	if failed, ok := errors.AsType[*Error](err); ok {
		return failed
	}
	if refusal, ok := errors.AsType[egress.Refusal](err); ok {
		return failure(NotAllowed, "%s", refusal)
	}
	if proxy, ok := errors.AsType[egress.ProxyError](err); ok {
		return failure(Unreachable, "%s", proxy)
	}
	operation, _ := errors.AsType[*net.OpError](err)
	if operation != nil && operation.Op == "proxyconnect" {
		return failure(Unreachable, "the proxy cannot be reached")
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		if dns.IsNotFound {
			return failure(NoSuchHost, "the host name does not resolve")
		}
		return failure(Timeout, "DNS gives no answer")
	}
	if unverified, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return failure(Untrusted, "its TLS certificate %s", certificateFault(unverified.Err))
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return failure(PlainHTTP, "it does not speak TLS")
	}
	timeout, _ := errors.AsType[net.Error](err)
	switch {
	case timeout != nil && timeout.Timeout():
		return failure(Timeout, "the connection timed out")
	case errors.Is(err, syscall.ECONNREFUSED):
		return failure(Unreachable, "the connection was refused")
	case operation != nil && operation.Op == "dial":
		return failure(Unreachable, "no connection could be made")
	case operation != nil && operation.Op == "remote error":
		return failure(Unreachable, "it refused the TLS handshake, and may want a client certificate")
	case errors.Is(err, io.ErrUnexpectedEOF):
		return failure(Unreachable, "the connection broke before the answer was complete")
	}
	return failure(Unreachable, "the connection broke")
}

func certificateFault(err error) string {
	if _, ok := errors.AsType[x509.HostnameError](err); ok {
		return "is for another name"
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return "has expired or is not yet valid"
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return "is signed by an unknown authority"
	}
	return "does not verify"
}

// refusal explains any status but 200 and 404, whose meaning depends on the request.
func (r *response) refusal() error {
	switch r.status {
	case http.StatusUnauthorized, http.StatusForbidden:
		// A firewall that stops kcheck may well let nodes through.
		switch {
		case r.webPage() && (r.fenced() || r.header.Get("WWW-Authenticate") == "" && !r.fromRegistry()):
			return failure(BadResponse, "a web page, not a registry, answered %s", egress.StatusName(r.status))
		case r.fenced():
			return failure(Unreachable, "it answered HTTP 403 without asking for a login, as an IP allow list does")
		}
		return failure(Denied, "access denied (HTTP %d)", r.status)
	case http.StatusPreconditionFailed:
		return failure(Blocked, "the registry's policy withholds it (HTTP 412), as for an unsigned or vulnerable image")
	case http.StatusTooManyRequests:
		return failure(RateLimited, "too many requests (HTTP 429)")
	}
	return failure(BadResponse, "it answered %s", egress.StatusName(r.status))
}

// fenced is a 403 from something that stands before the registry. No login can
// mend it, since a node sends one only when challenged.
func (r *response) fenced() bool {
	unasked := r.status == http.StatusForbidden && !r.challenged && r.header.Get("WWW-Authenticate") == ""
	// The usual nginx set-up adds the registry's header to its own pages too.
	return unasked && r.code() == "" && (r.webPage() || !r.fromRegistry())
}

func (r *response) mediaType() types.MediaType {
	mediaType, _, _ := strings.Cut(r.header.Get("Content-Type"), ";")
	return types.MediaType(strings.ToLower(strings.TrimSpace(mediaType)))
}

func (r *response) webPage() bool { return r.mediaType() == "text/html" }

func (r *response) fromRegistry() bool { return r.header.Get("Docker-Distribution-Api-Version") != "" }

// code is the first error code of the distribution specification in the body, or "".
// Nothing else of a transport.Error is kept, since its text quotes the body.
func (r *response) code() transport.ErrorCode {
	var body transport.Error
	_ = decodeJSON(r.body, &body) // what could be read is enough
	if len(body.Errors) == 0 {
		return ""
	}
	return body.Errors[0].Code
}
