package registry

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"
)

func TestAServerBoundsWhatItBuffers(t *testing.T) {
	t.Parallel()
	client, err := New(Options{Reuse: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	client.network.buffered.Store(maxBuffered)
	for size, want := range map[int]Reason{100: 0, 2 * chunkBytes: Timeout} {
		err := client.network.read(&response{status: http.StatusOK}, strings.NewReader(strings.Repeat("x", size)), maxConfigBytes)
		if ReasonOf(err) != want || client.network.buffered.Load() != maxBuffered {
			t.Errorf("%d bytes: got %v", size, err)
		}
	}
}

func TestChallenges(t *testing.T) {
	t.Parallel()
	for header, want := range map[string]string{
		`Bearer realm="https://a/t",service="s",scope="repository:r:pull,push"`: "{bearer map[realm:https://a/t scope:repository:r:pull,push service:s]}",
		`Basic realm="a, Bearer b", BEARER Realm = "x\"y"`:                      `{bearer map[realm:x"y]}`,
		`Negotiate abc==, Basic`:                                                "{basic map[]}",
		`Bearer realm=https://a/t?x=1,service=s`:                                "{bearer map[realm:https://a/t?x=1 service:s]}",
		`Bearer realm="unclosed`:                                                "{bearer map[realm:unclosed]}",
		`realm="no scheme"`:                                                     "{ map[]}",
	} {
		if got, _ := bestChallenge([]string{header}); fmt.Sprint(got) != want {
			t.Errorf("%s: got %v, want %s", header, got, want)
		}
	}
}

func FuzzChallenge(f *testing.F) {
	f.Add(`Basic realm="a\"b", Bearer x=y`)
	f.Fuzz(func(t *testing.T, text string) {
		parseChallenges(text)
		quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text)
		got, _ := bestChallenge([]string{`Bearer realm="` + quoted + `",service=s`})
		if !maps.Equal(got.parameters, map[string]string{"realm": text, "service": "s"}) {
			t.Errorf("%q came back as %q", text, got.parameters)
		}
	})
}

func FuzzManifest(f *testing.F) {
	id := v1.Hash{Algorithm: "sha256", Hex: strings.Repeat("0", 64)}
	f.Add([]byte(`{"config":{"mediaType":"` + string(types.DockerConfigJSON) + `","digest":"` + id.String() + `"},"layers":[]}`))
	f.Add([]byte(`{"manifests":[{"digest":"` + id.String() + `","platform":{"os":"linux"}}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		parsed, err := parseManifest(id, data)
		if err == nil && !parsed.index() && parsed.artifact() == "" && digest.Digest(parsed.Config.Digest.String()).Validate() != nil {
			t.Error("an image has no valid config digest")
		}
	})
}

func TestTransportsDoNotOutliveThousandsOfHosts(t *testing.T) {
	t.Parallel()
	n, err := newNetwork(Options{PerHost: 1})
	if err != nil {
		t.Fatal(err)
	}
	current := func() *http.Transport {
		transport, _ := n.Route(&http.Request{URL: &url.URL{Host: "localhost"}})
		return transport
	}
	first := current()
	for i := range maxRecords {
		if current() != first {
			t.Fatalf("connections were dropped after %d hosts", i)
		}
		n.host(&url.URL{Scheme: "https", Host: fmt.Sprintf("host-%d.invalid", i)})
	}
	if current() == first {
		t.Error("the transport is kept, with its record of every host")
	}
}
