package registry

import (
	_ "crypto/sha256" // go-digest accepts only the algorithms that are linked in
	_ "crypto/sha512"
	"strings"

	"github.com/distribution/reference"

	"github.com/kcheck-dev/kcheck/internal/base/egress"
	"github.com/kcheck-dev/kcheck/registry/internal/imagename"
)

// DockerHub is the Host of every Docker Hub reference.
const DockerHub = "docker.io"

// NameError is an image name that the kubelet refuses as InvalidImageName.
type NameError struct {
	// Cause is a plain lower-case clause.
	Cause string
	// Suggestion is a valid name, where one is evident.
	Suggestion string
}

func (e *NameError) Error() string { return e.Cause }

// ParseReference validates and normalises an image name as the kubelet does.
// The error is a *NameError.
func ParseReference(name string) (Reference, error) {
	// The kubelet's own parser: go-containerregistry's accepts other names, such as the tag ".1".
	named, err := reference.ParseNormalizedNamed(name)
	if err != nil {
		cause, suggestion := imagename.Explain(name)
		return Reference{}, &NameError{Cause: cause, Suggestion: suggestion}
	}
	ref := Reference{Host: reference.Domain(named), Repository: reference.Path(named)}
	if ref.Host == "" {
		// "my_host.io/app" is no host to the grammar, but runtimes dial it.
		ref.Host, ref.Repository, _ = strings.Cut(ref.Repository, "/")
	}
	if tagged, ok := named.(reference.Tagged); ok {
		ref.Tag = tagged.Tag()
	}
	if digested, ok := named.(reference.Digested); ok {
		ref.Digest = digested.Digest().String()
	} else if ref.Tag == "" {
		ref.Tag = "latest"
	}
	return ref, nil
}

// Name is the full repository name, such as "docker.io/library/nginx".
func (r Reference) Name() string { return r.Host + "/" + r.Repository }

// Familiar is the repository name as people write it, such as "nginx".
func (r Reference) Familiar() string {
	if r.Host != DockerHub {
		return r.Name()
	}
	if r.Official() {
		return strings.TrimPrefix(r.Repository, "library/")
	}
	if first, _, _ := strings.Cut(r.Repository, "/"); first == "localhost" || strings.Contains(first, ".") {
		return r.Name() // the short form would read as another host
	}
	return r.Repository
}

// String is the normalised name with its tag, digest or both.
func (r Reference) String() string {
	name := r.Name()
	if r.Tag != "" {
		name += ":" + r.Tag
	}
	if r.Digest != "" {
		name += "@" + r.Digest
	}
	return name
}

// Loopback reports whether the host means "this machine", which to a pod is its node.
func (r Reference) Loopback() bool { return egress.Loopback(r.Host) }

// Official reports whether this is in Docker Hub's library, where nothing is private.
func (r Reference) Official() bool {
	rest, ok := strings.CutPrefix(r.Repository, "library/")
	return r.Host == DockerHub && ok && !strings.Contains(rest, "/")
}
