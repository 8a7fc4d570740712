package registry

import (
	"context"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/kcheck-dev/kcheck/internal/base/egress"
)

const maxRedirects = 10

// session is one look-up at one endpoint.
type session struct {
	client *Client
	lookup
	endpoint egress.Endpoint
	started  time.Time
}

// url is the address of something in the repository, such as "tags/list".
func (s *session) url(below string, query url.Values) *url.URL {
	target := s.endpoint.Root
	target.Path += "/" + s.ref.Repository + "/" + below
	if s.endpoint.Mirror {
		if query == nil {
			query = url.Values{}
		}
		query.Set("ns", s.ref.Host)
	}
	target.RawQuery = query.Encode()
	return &target
}

// fetch makes a request, with whatever logins and redirects it takes.
func (s *session) fetch(ctx context.Context, req request) (*response, error) {
	allowance := s.allowance()
	if err := allowance.check(req); err != nil {
		return nil, err
	}
	resp, err := follow(req, func(hop request) (*response, error) {
		resp, err := s.authorized(ctx, hop)
		if err != nil && !s.atEndpoint(hop.url) {
			err = failure(elsewhere(ReasonOf(err)), "it redirects to %s: %s", displayHost(hop.url), err)
		}
		return resp, err
	})
	if err != nil {
		return nil, err
	}
	if err := allowance.note(req, resp, s.client.options.Cooldown); err != nil {
		return nil, err
	}
	denied := resp.status == http.StatusUnauthorized || resp.status == http.StatusForbidden
	if denied && !s.atEndpoint(resp.url) {
		// The login stayed behind, and nodes may be let in where kcheck is not.
		return nil, failure(BadResponse, "it redirects to %s, which answered %s", displayHost(resp.url), egress.StatusName(resp.status))
	}
	return resp, nil
}

// follow sends a request to wherever it is redirected. http.Client would pass a login on to subdomains and other ports.
func follow(req request, send func(request) (*response, error)) (*response, error) {
	for range maxRedirects {
		resp, err := send(req)
		if err != nil {
			return nil, err
		}
		switch resp.status {
		case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther,
			http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		default:
			return resp, nil
		}
		location := resp.header.Get("Location")
		next, err := req.url.Parse(location)
		if err != nil || location == "" || !egress.WebURL(next) {
			return nil, failure(BadResponse, "it redirects to an invalid address")
		}
		next.User = nil
		req.url = next
	}
	return nil, failure(BadResponse, "it redirects in a loop")
}

// elsewhere is the reason to give for a failure at a host that the image does
// not name, which says nothing of the name or of the login.
func elsewhere(reason Reason) Reason {
	switch {
	case reason == NoSuchHost:
		return Unreachable
	case reason.Conclusive():
		return BadResponse
	}
	return reason
}

func (s *session) atEndpoint(target *url.URL) bool { return sameHost(target, &s.endpoint.Root) }

func sameHost(a, b *url.URL) bool {
	return strings.EqualFold(strings.TrimSuffix(a.Host, ":443"), strings.TrimSuffix(b.Host, ":443"))
}

var harmlessHost = regexp.MustCompile(`^[][\w.:-]+$`).MatchString

// displayHost names a host that a registry chose, if it is a harmless name.
func displayHost(target *url.URL) string {
	if len(target.Host) > 100 || !harmlessHost(target.Host) {
		return "another host"
	}
	return target.Host
}
