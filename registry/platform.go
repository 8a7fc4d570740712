package registry

import (
	"fmt"
	"slices"
	"strings"

	"github.com/containerd/platforms"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kcheck-dev/kcheck/internal/base/cache"
)

var (
	knownSystems       = []string{"linux", "windows", "freebsd", "darwin", "wasi", "wasip1", "illumos", "solaris"}
	knownArchitectures = []string{
		"amd64", "arm64", "arm", "386", "ppc64le", "ppc64", "s390x", "riscv64", "loong64",
		"mips64le", "mips64", "mipsle", "mips", "wasm",
	}
)

// ParseNode reads "OS/ARCH[/VARIANT]". A Windows build follows the OS in
// parentheses, as in "windows(10.0.20348)/amd64".
func ParseNode(text string) (Node, error) {
	// Given one word, containerd would fill in the rest from this machine.
	platform, err := platforms.Parse(text)
	if err != nil || !strings.Contains(text, "/") {
		return Node{}, fmt.Errorf("platform %q is not OS/ARCH, such as linux/amd64 or linux/arm/v7", text)
	}
	platform = normalize(platform)
	if !slices.Contains(knownSystems, platform.OS) {
		return Node{}, fmt.Errorf("platform %q has an unknown operating system: use linux or windows", text)
	}
	if !slices.Contains(knownArchitectures, platform.Architecture) {
		return Node{}, fmt.Errorf("platform %q has an unknown architecture: use one of %s",
			text, strings.Join(knownArchitectures, ", "))
	}
	return Node{OS: platform.OS, Architecture: platform.Architecture, Variant: platform.Variant, OSVersion: platform.OSVersion}, nil
}

// FormatPlatform writes a platform in the form that ParseNode reads.
func FormatPlatform(platform ocispec.Platform) string {
	platform = normalize(platform)
	text := platform.OS
	if build := strings.SplitN(platform.OSVersion, ".", 4); platform.OS == "windows" && len(build) >= 3 {
		text += "(" + strings.Join(build[:3], ".") + ")"
	}
	text += "/" + platform.Architecture
	if platform.Variant != "" {
		text += "/" + platform.Variant
	}
	return text
}

func (n Node) String() string { return FormatPlatform(n.platform()) }

// Runs reports whether the node's runtime would pick an image for this platform.
func (n Node) Runs(platform ocispec.Platform) bool {
	if n.Strict || n.OS == "windows" {
		return n.Native(platform)
	}
	return n.matcher().Match(normalize(platform))
}

// Native is Runs without the fallback to 386 or 32-bit Arm, which a CPU may lack.
func (n Node) Native(platform ocispec.Platform) bool {
	platform = normalize(platform)
	return platform.Architecture == normalize(n.platform()).Architecture && n.matcher().Match(platform)
}

// prefers reports whether the node ranks a above b, both of which it runs.
func (n Node) prefers(a, b ocispec.Platform) bool {
	a, b = normalize(a), normalize(b)
	if n.OS == "windows" && a.OSVersion != b.OSVersion {
		return a.OSVersion > b.OSVersion
	}
	return n.matcher().Less(a, b)
}

func (n Node) platform() ocispec.Platform {
	return ocispec.Platform{OS: n.OS, Architecture: n.Architecture, Variant: n.Variant, OSVersion: n.OSVersion}
}

// matchers is bounded because a Node may come from a pod's selector.
var matchers = cache.NewMemory[Node, platforms.MatchComparer](256)

func (n Node) matcher() platforms.MatchComparer {
	return matchers.Ensure(n, func() platforms.MatchComparer { return platforms.Only(normalize(n.platform())) })
}

// normalize resolves aliases. containerd reads an empty OS as its own, which
// for such an image is Linux wherever kcheck runs.
func normalize(platform ocispec.Platform) ocispec.Platform {
	if platform.OS == "" {
		platform.OS = "linux"
	}
	return platforms.Normalize(platform)
}

// fromDescriptor gives the type of containerd's matcher. v1.Platform.Satisfies knows no fallback to older variants.
func fromDescriptor(p *v1.Platform) ocispec.Platform {
	return normalize(ocispec.Platform{OS: p.OS, Architecture: p.Architecture, Variant: p.Variant, OSVersion: p.OSVersion, OSFeatures: p.OSFeatures})
}
