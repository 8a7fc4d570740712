package keyring

import (
	"net"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/kcheck-dev/kcheck/registry"
)

// Difference says why an entry does not apply to an image.
type Difference int

// The differences, from the farthest miss to the nearest. The zero value means none.
const (
	OtherHost Difference = iota + 1
	OtherPort
	OtherPath
	// HubAlias is a key that means Docker Hub to people, but not to the kubelet.
	HubAlias
)

// hubFallback is the key that serves Docker Hub when no other matches.
const hubFallback = "index.docker.io"

// Registry is the key as it is safe to print: without any login, query or fragment.
func (e Entry) Registry() string {
	scheme, rest := "", e.Key
	for _, prefix := range []string{"https://", "http://"} {
		if after, ok := strings.CutPrefix(e.Key, prefix); ok {
			scheme, rest = prefix, after
		}
	}
	rest = rest[strings.LastIndex(rest, "@")+1:]
	if end := strings.IndexAny(rest, "?#"); end >= 0 {
		rest = rest[:end]
	}
	return scheme + rest
}

// String keeps a password in the key out of logs.
func (e Entry) String() string { return e.Registry() }

// location is the key as the kubelet files it: host, port and path.
func (e Entry) location() (string, bool) {
	key := e.Key
	if !strings.HasPrefix(key, "https://") && !strings.HasPrefix(key, "http://") {
		key = "https://" + key
	}
	parsed, err := url.Parse(key)
	if err != nil {
		return "", false
	}
	below := parsed.Path
	if strings.HasPrefix(below, "/v1/") || strings.HasPrefix(below, "/v2/") {
		below = below[len("/v1"):]
	}
	if below == "/" {
		below = ""
	}
	return parsed.Host + below, true
}

// Lookup returns the entries that the kubelet would try, in its order. Pass
// the entries in the order of the pod's secrets.
func Lookup(entries []Entry, ref registry.Reference) []Entry {
	var matches, fallbacks []Entry
	for _, entry := range entries {
		switch location, ok := entry.location(); {
		case !ok:
		case compare(location, ref) == 0:
			matches = append(matches, entry)
		case location == hubFallback && fallsBack(ref):
			fallbacks = append(fallbacks, entry)
		}
	}
	if len(matches) == 0 {
		return fallbacks
	}
	slices.SortStableFunc(matches, func(a, b Entry) int {
		first, _ := a.location()
		second, _ := b.location()
		return strings.Compare(second, first)
	})
	return matches
}

// fallsBack is true of Docker Hub. The kubelet also takes a host with no dot
// or port for Hub, and so hands it the Hub login; kcheck does not.
func fallsBack(ref registry.Reference) bool { return ref.Host == registry.DockerHub }

// Mismatch says why the entry does not apply to the image, or 0 if it does.
func Mismatch(entry Entry, ref registry.Reference) Difference {
	location, ok := entry.location()
	if !ok {
		return OtherHost
	}
	if location == hubFallback && fallsBack(ref) {
		return 0
	}
	difference := compare(location, ref)
	host, _, _ := strings.Cut(location, "/")
	if difference == OtherHost && ref.Host == registry.DockerHub &&
		(strings.HasSuffix(host, ".docker.io") || strings.HasSuffix(host, "hub.docker.com") || host == "docker.com") {
		return HubAlias
	}
	return difference
}

func compare(location string, ref registry.Reference) Difference {
	key, err := url.Parse("https://" + location)
	if err != nil {
		return OtherHost
	}
	globs, keyPort := splitHost(key.Host)
	labels, port := splitHost(ref.Host)
	switch {
	case !slices.EqualFunc(globs, labels, matchLabel):
		return OtherHost
	case keyPort != port:
		return OtherPort
	case !strings.HasPrefix("/"+ref.Repository, key.Path):
		return OtherPath
	}
	return 0
}

func matchLabel(glob, label string) bool {
	matched, _ := path.Match(glob, label) // a malformed glob matches nothing
	return matched
}

func splitHost(hostPort string) (labels []string, port string) {
	host, port, err := net.SplitHostPort(hostPort)
	if err != nil {
		host = hostPort
	}
	return strings.Split(host, "."), port
}
