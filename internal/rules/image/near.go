package image

import (
	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/registry"
)

// Docker Hub cannot be listed, so a typo is told from a local image by these.
var popularImages = []string{
	"alpine", "busybox", "caddy", "cassandra", "debian", "elasticsearch", "golang", "haproxy", "httpd", "mariadb", "memcached",
	"mongo", "mysql", "nginx", "node", "postgres", "python", "rabbitmq", "redis", "registry", "traefik", "ubuntu", "wordpress",
}

func nearOfficial(ref registry.Reference) string {
	return suggest.Nearest(ref.Familiar(), popularImages)
}

var popularRegistries = []string{"docker.io", "gcr.io", "ghcr.io", "mcr.microsoft.com", "public.ecr.aws", "quay.io", "registry.gitlab.com", "registry.k8s.io"}
