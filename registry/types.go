// Package registry asks registries about images the way a node pulls them, and
// tells a failure that a node would share from one that proves nothing.
//
// Make a [Client] with [New]. [Client.Resolve] finds what a name points at, and
// [Client.Select] reads the manifest that one kind of [Node] would run.
//
// Manifests, configs, digests, logins, token exchange and error codes are those
// of go-containerregistry. Names and platforms come from the libraries that nodes
// use. Requests do not go through go-containerregistry's remote package, since
// verdicts depend on where it differs from containerd: it pings /v2/ and logs in
// before a repository asks, races plain HTTP against TLS on private addresses,
// knows no mirrors, and hides rate-limit headers.
package registry

import (
	v1 "github.com/google/go-containerregistry/pkg/v1"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// Reference is an image name, normalised as the kubelet does.
type Reference struct {
	// Host is "docker.io" for Docker Hub, and includes any port.
	Host string
	// Repository is the path below the host, such as "library/nginx".
	Repository string
	// Tag is "latest" where the name has neither tag nor digest.
	Tag string
	// Digest, if set, is all that a node asks for.
	Digest string
}

// Credential is a login, and an authn.Authenticator. Unlike an authn.AuthConfig,
// it prints as a placeholder in every format.
type Credential struct {
	Username, Password string
	// IdentityToken and RegistryToken come only from the user's Docker login;
	// the kubelet ignores them.
	IdentityToken, RegistryToken string
}

// Image is what a reference resolved to.
type Image struct {
	Reference Reference
	// Credential is the access that resolved it.
	Credential Credential
	Digest     string
	// Index is false for a single manifest.
	Index bool
	// Platforms are those that the image offers, normalised, without
	// attestations. For a single manifest, that of its config.
	Platforms []ocispec.Platform
	// Artifact is empty for a runnable image. Otherwise it says what this is,
	// in words such as "a Helm chart".
	Artifact string

	tenant string
	// single is the content of a single manifest; children are those of an index.
	single   *runnable
	children []child
	// incomplete is set when the registry has lost a child of unknown platform.
	incomplete bool
	// weight is roughly the memory that the image holds, in bytes.
	weight int64
}

// Node is what decides which manifest a node picks. It is comparable.
type Node struct {
	OS, Architecture, Variant string
	// OSVersion is the Windows build, such as "10.0.20348", if known.
	OSVersion string
	// Strict is set for CRI-O, which has no fallback to other architectures.
	Strict bool
}

// Variant is the manifest that one kind of node runs.
type Variant struct {
	Image    *Image
	Digest   string
	Platform ocispec.Platform
	Config   v1.Config
	// Layers run from the base up.
	Layers []v1.Descriptor
}

// Reason classifies a failed look-up.
type Reason int

// The reasons from Unreachable on prove nothing about the image.
const (
	// TagMissing also covers a 404 that does not tell tag from repository.
	TagMissing Reason = iota + 1
	RepositoryMissing
	DigestMissing
	// ChildMissing: the index lists a manifest that the registry has lost.
	ChildMissing
	// NoPlatform: the index has nothing for this node.
	NoPlatform
	// Unsupported: a format that runtimes refuse, such as schema 1.
	Unsupported
	// Blocked: the image exists, and the registry's policy withholds it.
	Blocked
	// Denied is a 401 or 403, which may also hide a missing repository.
	Denied

	// Unreachable: the connection was refused or broke, or an IP allow list answered.
	Unreachable
	// NoSuchHost: DNS says that the name does not exist.
	NoSuchHost
	// Timeout includes DNS that gives no answer.
	Timeout
	// Untrusted: the TLS certificate does not verify.
	Untrusted
	// PlainHTTP: the registry does not speak TLS.
	PlainHTTP
	// RateLimited: the registry answered 429.
	RateLimited
	// QuotaSpared: kcheck stopped so as to leave the remaining pulls to nodes.
	QuotaSpared
	// BadResponse: a 5xx, a login page, a wrong digest, a redirect loop.
	BadResponse
	// NotAllowed: kcheck's own settings forbid the connection.
	NotAllowed
)

// Conclusive reports whether a node would get the same answer.
func (r Reason) Conclusive() bool { return r < Unreachable }

// Error is a failed look-up.
type Error struct {
	Reason Reason
	// Detail is a short lower-case clause in kcheck's own words, such as
	// "no answer within 8s". It never quotes a response body or a credential.
	Detail string
	// Mirrored is set when the answer came through a configured mirror.
	Mirrored bool
}

func (e *Error) Error() string { return e.Detail }
