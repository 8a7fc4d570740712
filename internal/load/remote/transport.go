package remote

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"
)

// route sends the requests for one source through the guarded network.
type route struct {
	fetcher *Fetcher
	// host is the only one that gets the login, and that is told which registry it mirrors.
	host     string
	login    Login
	mirrorOf string
}

// RoundTrip implements http.RoundTripper.
func (r route) RoundTrip(request *http.Request) (*http.Response, error) {
	server := request.URL.Scheme + "://" + request.URL.Host
	if earlier, down := r.fetcher.down.Load(server); down {
		err, _ := earlier.(error)
		return nil, err
	}
	ctx, cancel := context.WithCancelCause(request.Context())
	timer := time.AfterFunc(r.fetcher.options.Timeout, func() { cancel(context.DeadlineExceeded) })
	defer timer.Stop()
	sent := request.Clone(ctx)
	sent.Header.Set("User-Agent", r.fetcher.options.UserAgent)
	if sent.URL.Host == r.host {
		r.address(sent)
	}
	response, err := r.fetcher.options.Network.RoundTrip(sent)
	if err == nil {
		response.Body = releasing{response.Body, cancel}
		return response, nil
	}
	if cause := context.Cause(ctx); cause != nil {
		err = cause
	}
	cancel(nil)
	if _, network := errors.AsType[net.Error](err); network && request.Context().Err() == nil {
		r.fetcher.down.Store(server, err)
	}
	return nil, err
}

func (r route) address(request *http.Request) {
	if r.login.Username != "" || r.login.Password != "" {
		request.SetBasicAuth(r.login.Username, r.login.Password)
	}
	if r.mirrorOf != "" {
		query := request.URL.Query()
		query.Set("ns", r.mirrorOf)
		request.URL.RawQuery = query.Encode()
	}
}

type releasing struct {
	io.ReadCloser
	release context.CancelCauseFunc
}

func (r releasing) Close() error {
	defer r.release(nil)
	return r.ReadCloser.Close()
}

// get reads a whole answer, which an error calls by what.
func (r route) get(ctx context.Context, address *url.URL, what string, limit int64) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	response, err := (&http.Client{Transport: r}).Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, statusError(response.StatusCode)
	}
	if response.ContentLength > limit {
		return nil, tooLarge(what, limit)
	}
	return readAtMost(response.Body, what, limit)
}

func readAtMost(from io.Reader, what string, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(from, limit+1))
	if int64(len(data)) > limit {
		return nil, tooLarge(what, limit)
	}
	return data, err
}
