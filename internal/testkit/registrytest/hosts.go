package registrytest

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/kcheck-dev/kcheck/registry"
)

const (
	slowDelay                   = 50 * time.Millisecond
	anonymousToken, memberToken = "anonymous", "member"
)

func (s *Server) route(w http.ResponseWriter, r *http.Request) {
	handler := s.personality(hostname(r.Host))
	if handler == nil {
		handler = http.NotFoundHandler()
	}
	handler.ServeHTTP(w, r)
}

// personality is the handler for a host, or nil if there is no such host.
func (s *Server) personality(host string) http.Handler {
	s.mu.Lock()
	custom := s.custom[host]
	s.mu.Unlock()
	switch {
	case custom != nil:
		return custom
	case host == "registry.test", host == "untrusted.registry.test", host == "plain.registry.test", strings.HasSuffix(host, ".mirror.test"):
		return s.store
	case host == "private.registry.test":
		return http.HandlerFunc(s.servePrivate)
	case host == "slow.registry.test":
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(slowDelay)
			s.store.ServeHTTP(w, r)
		})
	case host == "limited.registry.test":
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "3600")
			Refuse(w, http.StatusTooManyRequests, "TOOMANYREQUESTS")
		})
	case host == "hung.registry.test":
		return http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	case host == "docker.io", host == "index.docker.io", host == "registry-1.docker.io", host == "auth.docker.io":
		return http.HandlerFunc(s.serveHub)
	case strings.Contains(host, ".dkr.ecr") && strings.Contains(host, ".amazonaws.com"),
		strings.Contains(host, ".dkr-ecr") && strings.HasSuffix(host, ".on.aws"):
		return http.HandlerFunc(s.serveECR)
	case strings.Contains(host, ".azurecr."):
		return s.cloud(http.StatusUnauthorized, "UNAUTHORIZED")
	case host == "gcr.io", strings.HasSuffix(host, ".gcr.io"), strings.HasSuffix(host, ".pkg.dev"):
		return s.cloud(http.StatusForbidden, "DENIED")
	}
	return nil
}

// Refuse writes an error as the distribution specification has it.
func Refuse(w http.ResponseWriter, status int, code string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, `{"errors":[{"code":%q,"message":"refused by the test registry"}]}`, code)
}

func challenge(w http.ResponseWriter, header string) {
	w.Header().Set("WWW-Authenticate", header)
	Refuse(w, http.StatusUnauthorized, "UNAUTHORIZED")
}

func credentials(r *http.Request) (offered, right bool) {
	username, password, offered := r.BasicAuth()
	return offered, username == Username && password == Password
}

func (s *Server) servePrivate(w http.ResponseWriter, r *http.Request) {
	if _, right := credentials(r); !right {
		challenge(w, `Basic realm="private"`)
		return
	}
	s.store.ServeHTTP(w, r)
}

func (s *Server) serveECR(w http.ResponseWriter, r *http.Request) {
	if offered, right := credentials(r); offered && !right {
		Refuse(w, http.StatusForbidden, "DENIED")
		return
	}
	s.servePrivate(w, r)
}

func (s *Server) serveHub(w http.ResponseWriter, r *http.Request) {
	repository, kind := parsePath(r.URL.Path)
	if kind == registry.KindToken {
		issueToken(w, r)
		return
	}
	header := bearerChallenge("auth.docker.io", repository)
	switch token := bearer(r); {
	case token != anonymousToken && token != memberToken:
		challenge(w, header)
	case repository != "" && (!s.exists(repository) || token != memberToken && strings.HasPrefix(repository, "acme/")):
		challenge(w, header+`,error="insufficient_scope"`)
	default:
		s.store.ServeHTTP(w, r)
	}
}

// cloud is a private registry whose token service refuses anonymous callers with the given status.
func (s *Server) cloud(status int, code string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		repository, kind := parsePath(r.URL.Path)
		switch offered, _ := credentials(r); {
		case kind == registry.KindToken && !offered:
			Refuse(w, status, code)
		case kind == registry.KindToken:
			issueToken(w, r)
		case bearer(r) != memberToken:
			challenge(w, bearerChallenge(r.Host, repository))
		default:
			s.store.ServeHTTP(w, r)
		}
	})
}

func issueToken(w http.ResponseWriter, r *http.Request) {
	token := anonymousToken
	switch offered, right := credentials(r); {
	case right:
		token = memberToken
	case offered:
		Refuse(w, http.StatusUnauthorized, "UNAUTHORIZED")
		return
	}
	_, _ = fmt.Fprintf(w, `{"token":%q,"expires_in":300}`, token)
}

func bearer(r *http.Request) string {
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}

func bearerChallenge(host, repository string) string {
	return fmt.Sprintf(`Bearer realm="https://%s/token",service="registry",scope="repository:%s:pull"`, host, repository)
}

func (s *Server) exists(repository string) bool {
	return s.call(http.MethodGet, "/v2/"+repository+"/tags/list", "", nil) == nil
}

func parsePath(path string) (repository string, kind registry.Kind) {
	parts := strings.Split(path, "/")
	if path == "/token" {
		return "", registry.KindToken
	}
	if len(parts) < 5 {
		return "", registry.KindPing
	}
	switch parts[len(parts)-2] {
	case "manifests":
		kind = registry.KindManifest
	case "tags":
		kind = registry.KindTags
	default:
		kind = registry.KindBlob
	}
	return strings.Join(parts[2:len(parts)-2], "/"), kind
}
