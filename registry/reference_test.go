package registry_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/containerd/platforms"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kcheck-dev/kcheck/registry"
)

var hex64 = strings.Repeat("ab", 32)

func TestValidNames(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, full, familiar string
		official, loopback   bool
	}{
		{"nginx", "docker.io/library/nginx:latest", "nginx", true, false},
		{"index.docker.io/acme/app:1", "docker.io/acme/app:1", "acme/app", false, false},
		{"reg.io:5000", "docker.io/library/reg.io:5000", "reg.io", true, false},
		{"registry-1.docker.io/nginx", "registry-1.docker.io/nginx:latest", "registry-1.docker.io/nginx", false, false},
		{"MyOrg/app", "MyOrg/app:latest", "MyOrg/app", false, false},
		{"my_host.io/app", "my_host.io/app:latest", "my_host.io/app", false, false},
		{"localhost/a@sha256:" + hex64, "localhost/a@sha256:" + hex64, "localhost/a", false, true},
		{"[::1]:5000/a:1@sha256:" + hex64, "[::1]:5000/a:1@sha256:" + hex64, "[::1]:5000/a", false, true},
	} {
		got := ref(c.name)
		if got.String() != c.full || got.Familiar() != c.familiar || got.Official() != c.official || got.Loopback() != c.loopback {
			t.Errorf("%s: got %#v", c.name, got)
		}
	}
}

func TestInvalidNames(t *testing.T) {
	t.Parallel()
	for _, c := range [][3]string{
		{"", "empty", ""},
		{"${IMG}", "placeholder", ""},
		{"app:1\n", "whitespace", "app:1"},
		{"app: 1", "whitespace", "app:1"},
		{`"app"`, "quotation", "app"},
		{"https://Reg.io/Shop/App:V1", "scheme", "Reg.io/shop/app:V1"},
		{"myorg/App", "upper-case", "myorg/app"},
		{"reg.io/Shop/web", "upper-case", "reg.io/shop/web"},
		{"MyOrg/app:", "tag is empty", ""},
		{"app:1.0+b", `"+"`, "app:1.0_b"},
		{"reg.io/app:feature/x", `"/"`, "reg.io/app:feature-x"},
		{"app:-x", "starts with", ""},
		{"app:1:1", "more than one tag", "app:1"},
		{"app:" + strings.Repeat("x", 129), "128", ""},
		{"app:sha256:" + hex64, `follow "@"`, "app@sha256:" + hex64},
		{"app@" + hex64, "prefix", "app@sha256:" + hex64},
		{"app@1.2", `follow ":"`, "app:1.2"},
		{"app@sha256:abc", "3 digits", ""},
		{"app@md5:abc", "sha256:", ""},
		{hex64, "image ID", ""},
		{"/app", "slash", ""},
		{"reg.io//app/", "slash", "reg.io/app"},
		{"app-", "letter or digit", ""},
		{"reg.io/a___b", "separators", ""},
		{"reg.io/café", `"é"`, ""},
		{"my_host:5000/app", "host name", ""},
		{"reg.io:port/app", "port", ""},
	} {
		_, err := registry.ParseReference(c[0])
		if got, ok := errors.AsType[*registry.NameError](err); !ok || !strings.Contains(got.Cause, c[1]) || got.Suggestion != c[2] {
			t.Errorf("%q: got %#v, want %q and %q", c[0], err, c[1], c[2])
		}
	}
}

func FuzzParseReference(f *testing.F) {
	f.Add("https://Reg.io:1/A//b:1+2@sha256:" + hex64)
	f.Add("docker.io/a.b/c:1")
	f.Fuzz(func(t *testing.T, name string) {
		parsed, err := registry.ParseReference(name)
		if invalid, ok := errors.AsType[*registry.NameError](err); ok {
			if _, err := registry.ParseReference(invalid.Suggestion); invalid.Cause == "" || invalid.Suggestion != "" && err != nil {
				t.Errorf("got %#v", invalid)
			}
		} else if again, err := registry.ParseReference(parsed.String()); err != nil || again != parsed {
			t.Errorf("%#v came back as %#v (%v)", parsed, again, err)
		}
	})
}

func TestWhatNodesRun(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ node, native, fallback, foreign string }{
		{"linux/x86_64", "linux/amd64 linux/amd64/v1", "linux/i386", "linux/amd64/v3 linux/arm64 windows/amd64 unknown/unknown"},
		{"linux/arm64/v8", "linux/aarch64 linux/arm64/v8", "linux/arm linux/arm/v8 linux/armel", "linux/arm64/v9 linux/amd64"},
		{"linux/arm/v6", "linux/arm/v6 linux/arm/v5", "", "linux/arm linux/arm64"},
		{"windows/amd64", "windows(10.0.17763.1)/amd64 windows(10.0.26100.1)/amd64", "", "linux/amd64 windows/386"},
		{"windows(10.0.17763)/amd64", "windows(10.0.17763.9)/amd64 windows/amd64", "", "windows(10.0.20348.1)/amd64"},
		{"windows(10.0.26100)/amd64", "windows(10.0.20348.1)/amd64", "", "windows(10.0.17763.1)/amd64"},
	} {
		node := must(registry.ParseNode(c.node))
		strict := node
		strict.Strict = true
		for rank, names := range []string{c.native, c.fallback, c.foreign} {
			for name := range strings.FieldsSeq(names) {
				p := platforms.MustParse(name)
				if node.Native(p) != (rank == 0) || strict.Runs(p) != (rank == 0) || node.Runs(p) != (rank < 2) {
					t.Errorf("%s misjudges %s", node, name)
				}
			}
		}
		if again := must(registry.ParseNode(node.String())); again != node {
			t.Errorf("%#v came back as %#v", node, again)
		}
	}
	if !amd64.Runs(ocispec.Platform{Architecture: "amd64"}) {
		t.Error("an empty OS is not taken for Linux")
	}
	for _, text := range []string{"", "arm64", "linux", "linux/amd46", "amd64/linux", "linux/*", "a/b/c/d"} {
		if node, err := registry.ParseNode(text); err == nil {
			t.Errorf("%q parsed as %s", text, node)
		}
	}
}
