package registry

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/kcheck-dev/kcheck/internal/base/egress"
)

const maxTokenBytes = 64 << 10

func (s *session) fetchToken(ctx context.Context, credential Credential, offered challenge) (string, error) {
	if credential.RegistryToken != "" {
		return credential.RegistryToken, nil
	}
	realm, err := url.Parse(offered.parameters["realm"])
	if err != nil || !egress.WebURL(realm) {
		return "", failure(BadResponse, "it names no valid token service")
	}
	realm.User = nil
	scopes := append(realm.Query()["scope"], strings.Fields(offered.parameters["scope"])...)
	if own := "repository:" + s.ref.Repository + ":pull"; !slices.Contains(scopes, own) {
		scopes = append(scopes, own)
	}
	// Exchange refuses a private address other than the registry's, and containerd does not.
	// So the realm stands in for the registry, and the network decides what may be reached.
	host, _ := name.NewRegistry(realm.Host) // a name that it refuses is no address
	issued, err := transport.Exchange(ctx, host, credential, tokenService{s}, scopes, &transport.Challenge{
		Scheme: offered.scheme, Insecure: true,
		Parameters: map[string]string{"realm": realm.String(), "service": cmp.Or(offered.parameters["service"], realm.Query().Get("service"))},
	})
	if failed, ok := errors.AsType[*Error](err); ok {
		return "", failed
	}
	if err == nil {
		token := cmp.Or(issued.AccessToken, issued.Token)
		if !strings.ContainsFunc(token, func(r rune) bool { return r < ' ' || r > '~' }) {
			return token, nil
		}
	}
	return "", failure(BadResponse, "token service %s gave no token", displayHost(realm))
}

// tokenService sends the request of transport.Exchange under the client's
// deadlines. It fails with an *Error, since Exchange's own quote the answer.
type tokenService struct{ *session }

func (s tokenService) RoundTrip(outgoing *http.Request) (*http.Response, error) {
	realm := outgoing.URL
	req := request{kind: KindToken, method: outgoing.Method, url: realm, limit: maxTokenBytes, authorization: outgoing.Header.Get("Authorization")}
	if outgoing.Body != nil {
		form, _ := io.ReadAll(outgoing.Body) // it is in memory
		req.form = string(form)
	}
	secret := req.authorization != "" || req.form != ""
	resp, err := follow(req, func(hop request) (*response, error) {
		switch {
		case secret && !egress.Confidential(hop.url):
			return nil, errClearText
		case secret && !sameHost(hop.url, realm):
			return nil, failure(NotAllowed, "it redirects to %s, and kcheck does not pass a login on", displayHost(hop.url))
		}
		return s.client.network.send(outgoing.Context(), hop)
	})
	if err != nil {
		return nil, failure(elsewhere(ReasonOf(err)), "token service %s: %s", displayHost(realm), err)
	}
	// A limit on tokens stops every look-up, as one on HEAD does.
	if err := s.allowance().note(request{method: http.MethodHead}, resp, s.client.options.Cooldown); err != nil {
		return nil, err
	}
	switch {
	case resp.status == http.StatusOK:
		return &http.Response{StatusCode: resp.status, Header: resp.header, Body: io.NopCloser(bytes.NewReader(resp.body))}, nil
	case resp.status == http.StatusNotFound && resp.code() == transport.NameUnknownErrorCode:
		return nil, errRepositoryMissing
	case resp.status == http.StatusBadRequest && req.form != "":
		return nil, failure(Denied, "access denied (HTTP 400)") // OAuth's answer to a bad grant
	}
	if err = resp.refusal(); conclusive(err) {
		return nil, err
	}
	return nil, failure(ReasonOf(err), "token service %s: %s", displayHost(resp.url), err)
}
