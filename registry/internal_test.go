package registry

import (
	"context"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"
)

func TestTheRealDialerAppliesTheGuard(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	client, err := New(Options{Guard: &Guard{}})
	if err != nil {
		t.Fatal(err)
	}
	for _, transport := range []*http.Transport{client.network.transport(direct), client.network.transport(overLoopback)} {
		if _, err := transport.DialContext(t.Context(), "tcp", listener.Addr().String()); ReasonOf(err) != NotAllowed {
			t.Errorf("got %v", err)
		}
	}
}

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
	id := digest.FromString("")
	f.Add([]byte(`{"config":{"mediaType":"` + dockerConfig + `","digest":"` + id + `"},"layers":[]}`))
	f.Add([]byte(`{"manifests":[{"digest":"` + id + `","platform":{"os":"linux"}}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		parsed, err := parseManifest(id, data)
		if err == nil && !parsed.index() && parsed.artifact() == "" && parsed.Config.Digest.Validate() != nil {
			t.Error("an image has no valid config digest")
		}
	})
}

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o700); err != nil {
		t.Fatal(err)
	}
}

func TestUserLogin(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the helpers are shell scripts")
	}
	dir := t.TempDir()
	t.Setenv("DOCKER_CONFIG", dir)
	t.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
	writeFile(t, filepath.Join(dir, "config.json"), `{
		"auths": {"https://index.docker.io/v1/": {"auth": "aHViOnA6dw=="}, "empty.test": {},
		          "http://url.test:5000/v2/": {"username": "u", "password": "p"}, "acr.test": {"identitytoken": "id"}},
		"credHelpers": {"helped.test": "echo", "token.test": "token", "hung.test": "hung", "path.test": "../echo"},
		"credsStore": "absent"}`)
	for name, body := range map[string]string{
		"echo":  `echo >>"$0.calls"; printf '{"Username":"%s","Secret":"%s"}' "$(cat)" "$AWS_EC2_METADATA_DISABLED"`,
		"token": `echo '{"Username":"<token>","Secret":"id"}'`,
		"hung":  "sleep 600",
	} {
		writeFile(t, filepath.Join(dir, "docker-credential-"+name), "#!/bin/sh\n"+body+"\n")
	}
	login := NewUserLogin()
	login.timeout = time.Minute
	for host, want := range map[string]Credential{
		DockerHub: {Username: "hub", Password: "p:w"}, "url.test:5000": {Username: "u", Password: "p"},
		"helped.test": {Username: "helped.test", Password: "true"}, "token.test": {IdentityToken: "id"}, "acr.test": {IdentityToken: "id"},
		"url.test": {}, "empty.test": {}, "path.test": {},
	} {
		for range 2 {
			if got, ok := login.For(t.Context(), Reference{Host: host}); got != want || ok == want.Anonymous() {
				t.Errorf("%s: got user %q, %v", host, got.Username, ok)
			}
		}
	}
	if calls, _ := os.ReadFile(filepath.Join(dir, "docker-credential-echo.calls")); len(calls) != 1 {
		t.Errorf("the helper ran %d times", len(calls))
	}
	login.timeout = 50 * time.Millisecond
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if _, ok := login.For(ctx, Reference{Host: "hung.test"}); ok || ctx.Err() != nil {
		t.Error("the hung helper was not stopped")
	}
}

func TestTransportsDoNotOutliveThousandsOfHosts(t *testing.T) {
	t.Parallel()
	n, err := newNetwork(Options{PerHost: 1})
	if err != nil {
		t.Fatal(err)
	}
	first := n.transport(overLoopback)
	for i := range maxRecords {
		if n.transport(overLoopback) != first {
			t.Fatalf("connections were dropped after %d hosts", i)
		}
		n.host(&url.URL{Scheme: "https", Host: fmt.Sprintf("host-%d.invalid", i)})
	}
	if n.transport(overLoopback) == first {
		t.Error("the transport is kept, with its record of every host")
	}
}
