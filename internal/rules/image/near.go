package image

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/registry"
)

const otherTagsShown = 4

// nearTags finds the tag that was probably meant, and the next closest.
func nearTags(wanted string, tags []string) (near string, others []string) {
	type ranked struct {
		tag              string
		distance, shared int
	}
	bare := func(tag string) string { return strings.TrimPrefix(tag, "v") }
	var all []ranked
	for _, tag := range tags {
		// Signatures and attestations are stored under tags too.
		if tag != wanted && !strings.HasPrefix(tag, "sha256-") {
			all = append(all, ranked{tag, suggest.Distance(bare(wanted), bare(tag)), sharedPrefix(bare(wanted), bare(tag))})
		}
	}
	slices.SortFunc(all, func(a, b ranked) int {
		return cmp.Or(a.distance-b.distance, b.shared-a.shared, strings.Compare(b.tag, a.tag))
	})
	for i, candidate := range all[:min(len(all), otherTagsShown+1)] {
		slip := candidate.distance == 0 || suggest.Nearest(bare(wanted), []string{bare(candidate.tag)}) != ""
		if i == 0 && (slip || len(all) == 1 && wanted == "latest") {
			near = candidate.tag
		} else {
			others = append(others, candidate.tag)
		}
	}
	return near, others
}

func sharedPrefix(a, b string) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

// Docker Hub cannot be listed, so a typo is told from a local image by these.
var popularImages = []string{
	"alpine", "busybox", "caddy", "cassandra", "debian", "elasticsearch", "golang", "haproxy", "httpd", "mariadb", "memcached",
	"mongo", "mysql", "nginx", "node", "postgres", "python", "rabbitmq", "redis", "registry", "traefik", "ubuntu", "wordpress",
}

func nearOfficial(ref registry.Reference) string {
	return suggest.Nearest(ref.Familiar(), popularImages)
}

var popularRegistries = []string{"docker.io", "gcr.io", "ghcr.io", "mcr.microsoft.com", "public.ecr.aws", "quay.io", "registry.gitlab.com", "registry.k8s.io"}
