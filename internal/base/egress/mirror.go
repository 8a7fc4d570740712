package egress

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/distribution/reference"
)

const (
	// HubEndpoint is the host that serves "docker.io".
	HubEndpoint = "registry-1.docker.io"
	// MaxHostBytes is more than any real host and port take.
	MaxHostBytes = 260

	dockerHub     = "docker.io"
	defaultMirror = "_default"
)

// Endpoint is a server that may hold an image: a mirror, or the registry itself.
type Endpoint struct {
	// Root ends in "/v2", or in a path below it.
	Root url.URL
	// Mirror is set for a server that must be told the registry's name, as "?ns=HOST".
	Mirror bool
}

// parseMirrors also returns the hosts that an "http://" declares as plain.
func parseMirrors(mirrors map[string][]string) (map[string][]Endpoint, []string, error) {
	parsed := map[string][]Endpoint{}
	var plain []string
	for _, host := range slices.Sorted(maps.Keys(mirrors)) {
		key := host
		switch {
		case host == "*" || host == defaultMirror:
			key = defaultMirror
		case host == "index.docker.io":
			key = dockerHub
		case strings.Contains(host, "/") || !validHost(host):
			return nil, nil, errors.New("a mirror must be for a registry host, such as docker.io, with no scheme or path")
		}
		for _, address := range mirrors[host] {
			if !strings.Contains(address, "://") {
				address = "https://" + address
			}
			// The address is not quoted, since it may hold a password.
			root, err := url.Parse(address)
			if err != nil || !WebURL(root) || root.User != nil || root.RawQuery != "" {
				return nil, nil, fmt.Errorf("a mirror for %s is not of the form [http[s]://]HOST[:PORT][/PATH]", host)
			}
			if root.Path = strings.TrimSuffix(root.Path, "/"); !strings.Contains(root.Path+"/", "/v2/") {
				root.Path += "/v2"
			}
			if root.Scheme == "http" {
				plain = append(plain, root.Host)
			}
			parsed[key] = append(parsed[key], Endpoint{Root: *root, Mirror: true})
		}
	}
	return parsed, plain, nil
}

// WebURL reports whether a request can be made for the URL.
func WebURL(target *url.URL) bool {
	return (target.Scheme == "https" || target.Scheme == "http") && target.Hostname() != "" && len(target.Host) <= MaxHostBytes
}

// Endpoints lists the mirrors of a registry in order, and then the registry itself.
func (n *Network) Endpoints(host string) []Endpoint {
	if host == "index.docker.io" {
		host = dockerHub
	}
	mirrors, ok := n.mirrors[host]
	if !ok {
		mirrors = n.mirrors[defaultMirror]
	}
	origin := Endpoint{Root: url.URL{Scheme: "https", Host: host, Path: "/v2"}}
	if host == dockerHub {
		origin.Root.Host = HubEndpoint
	}
	if matchesHost(n.options.PlainHTTP, origin.Root.Host) {
		origin.Root.Scheme = "http"
	}
	return append(slices.Clip(mirrors), origin)
}

func validHost(host string) bool {
	_, err := reference.ParseNormalizedNamed(host + "/a")
	return err == nil
}
