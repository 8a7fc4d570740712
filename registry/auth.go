package registry

import (
	"context"
	"encoding/base64"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/kcheck-dev/kcheck/internal/base/egress"
)

// tokenLifetime is the least that the token specification promises. A token
// that ends sooner is replaced when it is refused.
const tokenLifetime = time.Minute

// grantKey includes the repository, because a registry may ask for a login on
// some and not on others, and a stale login harms only where it asks.
type grantKey struct {
	access
	host, repository string
}

// grant holds the Authorization header that answered a challenge.
type grant struct {
	// turn lets one look-up at a time fetch a token.
	turn    chan struct{}
	current atomic.Pointer[authorization]
}

type authorization struct {
	header   string
	obtained time.Time
}

// authorized makes one hop of a request, and logs in only if it is challenged,
// as containerd does. transport.New would log in first, and so fail on a stale login.
func (s *session) authorized(ctx context.Context, req request) (*response, error) {
	key := grantKey{s.access, req.url.Scheme + "://" + req.url.Host, s.ref.Repository}
	if s.endpoint.Mirror || !s.atEndpoint(req.url) {
		key.credential = Credential{} // a login goes only to the registry that it matched
	}
	var held *authorization
	if known, ok := s.client.grants.Get(key); ok {
		if held = known.current.Load(); held != nil && s.usable(ctx, held) {
			req.authorization = held.header
		} else {
			held = nil
		}
	}
	asked := time.Now()
	resp, err := s.client.network.send(ctx, req)
	if err == nil && held != nil && mayBeExpiry(resp) {
		req.authorization = ""
		resp, err = s.client.network.send(ctx, req)
	}
	if err != nil || resp.status != http.StatusUnauthorized {
		return resp, err
	}
	offered, ok := bestChallenge(resp.header.Values("WWW-Authenticate"))
	if !ok || offered.scheme == "basic" && !key.credential.hasPassword() {
		return resp, nil
	}
	if !key.credential.Anonymous() && !egress.Confidential(req.url) {
		return nil, errClearText
	}
	if req.authorization, err = s.login(ctx, key, offered, asked); err != nil {
		return nil, err
	}
	return s.client.network.send(ctx, req)
}

var errClearText = &Error{Reason: NotAllowed, Detail: egress.ErrClearText.Error()}

// mayBeExpiry is a refusal with no new challenge. ECR Public answers an expired token with 400.
func mayBeExpiry(resp *response) bool {
	return resp.status == http.StatusBadRequest || resp.status == http.StatusForbidden ||
		resp.status == http.StatusUnauthorized && resp.header.Get("WWW-Authenticate") == ""
}

// usable keeps a token from vouching for a login for long after it was checked.
func (s *session) usable(ctx context.Context, held *authorization) bool {
	if isFresh(ctx) {
		return held.obtained.After(s.started)
	}
	lifetime := tokenLifetime
	if options := s.client.options; options.longLived() {
		lifetime = min(lifetime, options.Reuse/4)
	}
	return held.obtained.After(s.started.Add(-lifetime))
}

// login answers a challenge, unless another look-up has done so since this one asked.
func (s *session) login(ctx context.Context, key grantKey, offered challenge, asked time.Time) (string, error) {
	shared := s.client.grants.Ensure(key, func() *grant { return &grant{turn: make(chan struct{}, 1)} })
	select {
	case shared.turn <- struct{}{}:
		defer func() { <-shared.turn }()
	case <-ctx.Done():
		return "", abandoned(ctx)
	}
	if held := shared.current.Load(); held != nil && held.obtained.After(asked) {
		return held.header, nil
	}
	header := key.credential.basic()
	if offered.scheme == "bearer" {
		token, err := s.fetchToken(ctx, key.credential, offered)
		if err != nil {
			return "", err
		}
		header = "Bearer " + token
	}
	shared.current.Store(&authorization{header: header, obtained: time.Now()})
	s.client.grants.Put(key, shared, 1+int64(len(header)/recordBytes), 0)
	return header, nil
}

// hasPassword is false for half a login, with which containerd pulls anonymously.
func (c Credential) hasPassword() bool { return c.Username != "" && c.Password != "" }

func (c Credential) basic() string {
	if !c.hasPassword() {
		return ""
	}
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(c.Username+":"+c.Password))
}
