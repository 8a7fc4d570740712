package registry

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"
)

const (
	defaultMirror = "_default"
	hubEndpoint   = "registry-1.docker.io"
	// lookupTimeouts bounds a look-up whose requests each answer just in time.
	lookupTimeouts = 4
	// No real host or login is longer, and both end up in the keys of caches.
	maxHostBytes, maxLoginBytes = 260, 16 << 10
)

// endpoint is a server that may hold an image: a mirror, or the registry itself.
type endpoint struct {
	// root ends in "/v2", or in a path below it.
	root   url.URL
	mirror bool
}

// parseMirrors also returns the hosts that an "http://" declares as plain.
func parseMirrors(mirrors map[string][]string) (map[string][]endpoint, []string, error) {
	parsed := map[string][]endpoint{}
	var plain []string
	for _, host := range slices.Sorted(maps.Keys(mirrors)) {
		key := host
		switch {
		case host == "*" || host == defaultMirror:
			key = defaultMirror
		case host == "index.docker.io":
			key = DockerHub
		case strings.Contains(host, "/") || !validName(host+"/a"):
			return nil, nil, errors.New("a mirror must be for a registry host, such as docker.io, with no scheme or path")
		}
		for _, address := range mirrors[host] {
			if !strings.Contains(address, "://") {
				address = "https://" + address
			}
			// The address is not quoted, since it may hold a password.
			root, err := url.Parse(address)
			if err != nil || !webURL(root) || root.User != nil || root.RawQuery != "" {
				return nil, nil, fmt.Errorf("a mirror for %s is not of the form [http[s]://]HOST[:PORT][/PATH]", host)
			}
			if root.Path = strings.TrimSuffix(root.Path, "/"); !strings.Contains(root.Path+"/", "/v2/") {
				root.Path += "/v2"
			}
			if root.Scheme == "http" {
				plain = append(plain, root.Host)
			}
			parsed[key] = append(parsed[key], endpoint{root: *root, mirror: true})
		}
	}
	return parsed, plain, nil
}

func webURL(target *url.URL) bool {
	return (target.Scheme == "https" || target.Scheme == "http") && target.Hostname() != "" && len(target.Host) <= maxHostBytes
}

func (c *Client) endpoints(host string) []endpoint {
	mirrors, ok := c.mirrors[host]
	if !ok {
		mirrors = c.mirrors[defaultMirror]
	}
	origin := endpoint{root: url.URL{Scheme: "https", Host: host, Path: "/v2"}}
	if host == DockerHub {
		origin.root.Host = hubEndpoint
	}
	if matchesHost(c.options.PlainHTTP, origin.root.Host) {
		origin.root.Scheme = "http"
	}
	return append(slices.Clip(mirrors), origin)
}

// ask puts a question to each endpoint in turn, within that host's concurrency bound.
func ask[T any](ctx context.Context, c *Client, key lookup, question func(*session, context.Context) (T, error)) (T, error) {
	return firstAnswer(c, key, func(s *session) (none T, err error) {
		server := c.network.host(&s.endpoint.root)
		if err := server.acquire(ctx); err != nil {
			return none, err
		}
		defer server.release()
		ctx, cancel := context.WithTimeout(ctx, lookupTimeouts*c.options.Timeout)
		defer cancel()
		return question(s, ctx)
	})
}

// firstAnswer tries mirrors and then the registry, as containerd does. A
// failure is conclusive only if it is so everywhere.
func firstAnswer[T any](c *Client, key lookup, try func(*session) (T, error)) (none T, err error) {
	if err := c.options.Guard.checkRegistry(key.ref.Host); err != nil {
		return none, err
	}
	switch {
	case len(key.ref.Host) > maxHostBytes:
		return none, failure(NoSuchHost, "the host name is too long for DNS")
	case len(key.credential.Username)+len(key.credential.Password) > maxLoginBytes:
		return none, failure(NotAllowed, "the login is longer than the 16 KiB that kcheck sends")
	}
	endpoints := c.endpoints(key.ref.Host)
	var doubt error
	for _, endpoint := range endpoints {
		var value T
		if value, err = try(&session{client: c, lookup: key, endpoint: endpoint, started: time.Now()}); err == nil {
			return value, nil
		}
		if endpoint.mirror && doubt == nil && !conclusive(err) {
			doubt = failure(ReasonOf(err), "mirror %s: %s", endpoint.root.Host, err)
		}
	}
	if len(endpoints) == 1 {
		return none, err
	}
	if doubt != nil {
		err = doubt
	}
	return none, &Error{Reason: ReasonOf(err), Detail: err.Error(), Mirrored: true}
}
