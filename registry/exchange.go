package registry

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/kcheck-dev/kcheck/internal/base/egress"
)

const (
	maxErrorBytes = 64 << 10
	// A server buffers bodies beyond their first chunk up to maxBuffered in all.
	chunkBytes, maxBuffered = 64 << 10, 24 << 20
	// retryPause is short: a second failure is reported, not waited out.
	retryPause = 100 * time.Millisecond
)

type request struct {
	kind   Kind
	method string
	url    *url.URL
	accept string
	// limit bounds the body of a success. If it is 0, the body is streamed.
	limit         int64
	authorization string
	// form is a URL-encoded body.
	form string
}

type response struct {
	status int
	header http.Header
	// url is the one that answered.
	url *url.URL
	// challenged is set when the request followed a demand for a login.
	challenged bool
	body       []byte
	tooLarge   bool
	stream     io.ReadCloser
}

// send makes a request, and once more after a fault that often passes. The
// retries of transport.NewRetry ignore Retry-After, and outlast an admission request.
func (n *network) send(ctx context.Context, req request) (*response, error) {
	resp, err := n.exchange(ctx, req)
	if !transient(resp, err) {
		return resp, err
	}
	select {
	case <-time.After(retryPause):
		return n.exchange(ctx, req)
	case <-ctx.Done():
		return resp, err
	}
}

func transient(resp *response, err error) bool {
	if err != nil {
		return ReasonOf(err) == Unreachable
	}
	switch resp.status {
	case http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusInternalServerError,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return resp.header.Get("Retry-After") == ""
	}
	return false
}

// exchange makes one request, under its host's breaker and deadline.
func (n *network) exchange(ctx context.Context, req request) (*response, error) {
	server := n.host(req.url)
	defer server.greet(ctx)()
	if err := server.admit(isFresh(ctx)); err != nil {
		return nil, err
	}
	mayFallBack := req.url.Scheme == "https" && egress.Loopback(req.url.Host)
	plain := req
	plain.url = new(*req.url)
	plain.url.Scheme = "http"
	if mayFallBack && server.plain.Load() {
		req, mayFallBack = plain, false
	}
	resp, err := n.roundTrip(ctx, server, req)
	if err != nil && mayFallBack {
		// containerd falls back to plain HTTP on loopback, and only there.
		if reason := ReasonOf(classify(err)); reason == PlainHTTP || reason == Unreachable {
			if second, plainErr := n.roundTrip(ctx, server, plain); plainErr == nil && second.status != http.StatusBadRequest {
				server.plain.Store(true)
				resp, err = second, nil
			} else if reason == PlainHTTP {
				resp, err = second, plainErr
			}
		}
	}
	if err == nil {
		server.succeeded()
		return resp, nil
	}
	failed := classify(err)
	if reason := ReasonOf(failed); reason == Untrusted || reason == PlainHTTP || dialFailed(err) {
		server.failedToConnect(failed)
	}
	return nil, failed
}

func dialFailed(err error) bool {
	operation, ok := errors.AsType[*net.OpError](err)
	return ok && (operation.Op == "dial" || operation.Op == "proxyconnect")
}

func (n *network) roundTrip(ctx context.Context, server *host, req request) (resp *response, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer func() {
		if resp == nil || resp.stream == nil {
			cancel(nil)
		}
	}()
	outgoing, err := req.build(ctx, n.options.UserAgent)
	if err != nil {
		return nil, err
	}
	transport, err := n.Route(outgoing)
	if err != nil {
		return nil, err
	}
	started := time.Now()
	deadline := server.watch(cancel)
	incoming, err := transport.RoundTrip(outgoing)
	if err == nil {
		resp = &response{status: incoming.StatusCode, header: incoming.Header, url: req.url, challenged: req.authorization != "" || req.kind == KindToken}
		if req.limit == 0 && resp.status == http.StatusOK {
			resp.stream = &stream{ctx: ctx, cancel: cancel, host: server, body: incoming.Body}
		} else {
			err = n.read(resp, incoming.Body, req.limit)
			_ = incoming.Body.Close() // it has been read as far as it matters
		}
	}
	deadline.stop()

	event := Event{Kind: req.kind, Host: req.url.Host, Duration: time.Since(started)}
	if err == nil {
		event.Status = resp.status
	} else {
		if resp = nil; ctx.Err() != nil {
			err = abandoned(ctx)
		}
		event.Reason = ReasonOf(classify(err))
	}
	n.options.Observe(event)
	return resp, err
}

func (r request) build(ctx context.Context, userAgent string) (*http.Request, error) {
	outgoing, err := http.NewRequestWithContext(ctx, r.method, r.url.String(), strings.NewReader(r.form))
	if err != nil {
		return nil, failure(BadResponse, "its address is not a valid URL")
	}
	outgoing.Header.Set("User-Agent", userAgent)
	if r.accept != "" {
		outgoing.Header.Set("Accept", r.accept)
	}
	if r.authorization != "" {
		outgoing.Header.Set("Authorization", r.authorization)
	}
	if r.form != "" {
		outgoing.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	return outgoing, nil
}

func (n *network) read(resp *response, body io.Reader, limit int64) error {
	if resp.status != http.StatusOK {
		limit = maxErrorBytes
	}
	var buffer bytes.Buffer
	var reserved int64
	defer func() { n.buffered.Add(-reserved) }()
	for {
		_, err := io.CopyN(&buffer, body, chunkBytes)
		resp.body, resp.tooLarge = buffer.Bytes(), int64(buffer.Len()) > limit
		switch {
		case resp.tooLarge || errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
		reserved += chunkBytes
		if n.buffered.Add(chunkBytes) > maxBuffered && n.options.longLived() {
			return failure(Timeout, "too many large answers are being read at once")
		}
	}
}

// stream is a body of any length, with a deadline on each read instead of on the whole.
type stream struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	host   *host
	body   io.ReadCloser
}

func (s *stream) Read(buffer []byte) (int, error) {
	deadline := s.host.watch(s.cancel)
	count, err := s.body.Read(buffer)
	deadline.stop()
	switch {
	case err == nil || errors.Is(err, io.EOF):
		return count, err
	case s.ctx.Err() != nil:
		return count, abandoned(s.ctx)
	}
	return count, classify(err)
}

func (s *stream) Close() error {
	defer s.cancel(nil)
	return s.body.Close()
}
