package remote

import (
	"archive/tar"
	"bytes"
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kcheck-dev/kcheck/internal/image/reach"
	"github.com/kcheck-dev/kcheck/internal/testkit/charttest"
	"github.com/kcheck-dev/kcheck/internal/testkit/registrytest"
)

var right = Login{Username: registrytest.Username, Password: registrytest.Password}

func web(version string) charttest.Chart { return charttest.Chart{Name: "web", Version: version} }

// start serves the chart web from charts.test and from every registry.
func start(t *testing.T) *registrytest.Server {
	t.Helper()
	t.Setenv("HELM_CONFIG_HOME", t.TempDir())
	server, err := registrytest.Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	charts := []charttest.Chart{web("1.0.0"), web("1.1.0"), web("1.2.0+b7"), web("2.0.0"), web("3.0.0-rc.1")}
	server.Handle("charts.test", http.StripPrefix("/stable", charttest.Repository(charts...)))
	for _, chart := range charts {
		if err := chart.Push(server, "stable"); err != nil {
			t.Fatal(err)
		}
	}
	return server
}

func fetcher(t *testing.T, server *registrytest.Server, cache string, mirrors map[string][]string) *Fetcher {
	t.Helper()
	options := server.Options()
	options.Mirrors = mirrors
	network, err := reach.New(options)
	if err != nil {
		t.Fatal(err)
	}
	f := New(Options{Network: network, CacheDir: cache})
	t.Cleanup(f.Close)
	t.Cleanup(network.CloseIdleConnections)
	return f
}

func outcome(fetched Fetched, failure *Failure) string {
	if failure != nil {
		return fmt.Sprintf("[%s] %s; %s", failure.Absent, failure.Cause, failure.Remedy)
	}
	if data, err := os.ReadFile(fetched.Path); err == nil && !bytes.Equal(data, web(fetched.Version).Archive()) {
		return "other content"
	}
	return fetched.Version
}

func TestVersionsOverBothProtocols(t *testing.T) {
	f := fetcher(t, start(t), "", nil)
	for _, repository := range []string{"https://charts.test/stable/", "oci://registry.test/stable"} {
		for version, want := range map[string]string{
			"1.1.0": "1.1.0", "1.2.0+b7": "1.2.0+b7", "": "2.0.0", "1.x": "1.2.0+b7", ">=3.0.0-0": "3.0.0-rc.1",
			"1.1.5": "has no version 1.1.5; the nearest are 1.0.0, 1.1.0, 1.2.0+b7, 2.0.0",
			"^7":    "has no version in the range ^7; the nearest are 1.2.0+b7, 2.0.0",
		} {
			fetched, failure := f.Chart(t.Context(), Chart{Repository: repository, Name: "web", Version: version})
			if got := outcome(fetched, failure); !strings.HasSuffix(got, want) || failure != nil && failure.Absent != VersionPart {
				t.Errorf("%s %q: got %s, want %s", repository, version, got, want)
			}
		}
	}
}

func TestOnlyASourceThatAnswersProvesAbsence(t *testing.T) {
	f := fetcher(t, start(t), "", nil)
	for chart, want := range map[Chart]string{
		{Repository: "https://charts.test/stable", Name: "wbe"}:                            `[name] charts.test/stable has no chart "wbe"; did you mean "web"?`,
		{Repository: "https://charts.test/other", Name: "web"}:                             "[] charts.test has no such source",
		{Repository: "https://nowhere.test", Name: "web"}:                                  "[] nowhere.test could not be found",
		{Repository: "http://charts.test/stable", Name: "web"}:                             "[] charts.test was not asked",
		{Repository: "s3://bucket", Name: "web"}:                                           "[] its repository has no http",
		{Repository: "oci://registry.test/other", Name: "web", Version: "1.0.0"}:           "[] registry.test has no such source",
		{Repository: "oci://private.registry.test/stable", Name: "web", Version: "9.0.0"}:  "[] private.registry.test refused access",
		{Repository: "oci://limited.registry.test/stable", Name: "web", Version: "1.0.0"}:  "[] limited.registry.test answered HTTP 429",
		{Repository: "oci://untrusted.registry.test/stable", Name: "web"}:                  "[] untrusted.registry.test has a certificate",
		{Repository: "oci://private.registry.test/stable", Name: "web", Login: right}:      "2.0.0",
		{Repository: "oci://registry.test/stable", Name: "web@sha256:" + hashOf([]byte{})}: "[version]",
	} {
		if got := outcome(f.Chart(t.Context(), chart)); !strings.HasPrefix(got, want) {
			t.Errorf("%s/%s: got %s, want %s", chart.Repository, chart.Name, got, want)
		}
	}
}

func TestCache(t *testing.T) {
	server, cache := start(t), t.TempDir()
	chart := Chart{Repository: "https://charts.test/stable", Name: "web", Version: "1.x"}
	offline := func() string { return outcome(New(Options{CacheDir: cache}).Chart(t.Context(), chart)) }
	if got := offline(); !strings.Contains(got, "--offline") {
		t.Errorf("an empty cache gave %s", got)
	}
	fetched, _ := fetcher(t, server, cache, nil).Chart(t.Context(), chart)
	server.ResetRequests()
	if got := outcome(fetcher(t, server, cache, nil).Chart(t.Context(), chart)); got != "1.2.0+b7" || offline() != got || len(server.Requests()) > 0 {
		t.Errorf("got %s after %d requests, and %s offline", got, len(server.Requests()), offline())
	}
	if err := os.WriteFile(fetched.Path, []byte("damaged"), 0o600); err != nil {
		t.Fatal(err)
	}
	if got := offline(); !strings.Contains(got, "--offline") {
		t.Errorf("a damaged entry gave %s", got)
	}
	if got := outcome(fetcher(t, server, cache, nil).Chart(t.Context(), chart)); got != "1.2.0+b7" {
		t.Errorf("it was not fetched again: %s", got)
	}
}

func TestStoreOfVersion1Opens(t *testing.T) {
	cache := t.TempDir()
	const content = "ed7002b439e9ac845f22357d822bac1444730fbdb6016d3ec9432297b9ec9f73.tgz"
	for name, text := range map[string]string{
		content: "content",
		recordName(`chart "https://charts.test" "web" "1.x"`): `{"entry":"` + content + `","version":"1.4.0","asked":"2020-01-02T03:04:05Z"}`,
	} {
		if _, err := newStore(cache).addFile(name, []byte(text)); err != nil {
			t.Fatal(err)
		}
	}
	// The answer is stale, and serves because the source is out of reach.
	fetched, failure := fetcher(t, start(t), cache, nil).Chart(t.Context(), Chart{Repository: "https://charts.test", Name: "web", Version: "1.x"})
	if failure != nil || fetched != (Fetched{Path: filepath.Join(cache, "sources-v1", content), Version: "1.4.0"}) {
		t.Errorf("got %v, %v", fetched, failure)
	}
}

func TestMirrors(t *testing.T) {
	f := fetcher(t, start(t), "", map[string][]string{"a.test": {"registry.test"}, "b.test": {"charts.test"}})
	for _, repository := range []string{"oci://a.test/stable", "https://a.test/stable", "https://b.test/stable"} {
		if got := outcome(f.Chart(t.Context(), Chart{Repository: repository, Name: "web", Version: "1.0.0"})); got != "1.0.0" {
			t.Errorf("%s: got %s", repository, got)
		}
		if got := outcome(f.Chart(t.Context(), Chart{Repository: repository, Name: "web", Version: "1.0.1"})); !strings.HasPrefix(got, "[] ") ||
			!strings.Contains(got, "nearest") {
			t.Errorf("%s: a mirror's lack gave %s", repository, got)
		}
	}
}

func TestLoginStaysWithItsHost(t *testing.T) {
	server := start(t)
	archive, told := web("1.0.0").Archive(), false
	listener := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		told = told || r.Header.Get("Authorization") != ""
		_, _ = w.Write(archive)
	})
	server.Handle("files.closed.test", listener)
	server.Handle("copy.test", listener)
	server.Handle("closed.test", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch _, password, _ := r.BasicAuth(); {
		case password != right.Password:
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/index.yaml":
			_, _ = fmt.Fprintf(w, "entries:\n  web:\n  - {version: 1.0.0, urls: [web.tgz]}\n  - {version: 2.0.0, urls: [web.tgz], digest: %s}\n", hashOf(nil))
		default:
			http.Redirect(w, r, "https://files.closed.test/web.tgz", http.StatusFound)
		}
	}))
	config := fmt.Sprintf("repositories: [{name: closed, url: 'https://closed.test/', username: a, password: %s}]", right.Password)
	if err := os.WriteFile(filepath.Join(os.Getenv("HELM_CONFIG_HOME"), "repositories.yaml"), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	f := fetcher(t, server, "", map[string][]string{"closed.test": {"copy.test"}})
	for _, login := range []Login{right, {}} {
		if got := outcome(f.Chart(t.Context(), Chart{Repository: "https://closed.test", Name: "web", Version: "1.0.0", Login: login})); got != "1.0.0" || told {
			t.Errorf("got %s; another host got the login: %v", got, told)
		}
	}
	if got := outcome(f.Chart(t.Context(), Chart{Repository: f.Alias("closed"), Name: "web", Version: "2.0.0"})); !strings.Contains(got, "digest") {
		t.Errorf("a wrong digest gave %s", got)
	}
}

func tarOf(headers ...tar.Header) *bytes.Buffer {
	var data bytes.Buffer
	writer := tar.NewWriter(&data)
	for _, header := range headers {
		_ = writer.WriteHeader(&header)
	}
	_ = writer.Close()
	return &data
}

func TestUnpackStaysInside(t *testing.T) {
	for want, header := range map[string]tar.Header{"outside": {Name: "../a"}, "limit of 1024 MiB": {Name: "a", Size: maxTreeBytes + 1}} {
		if err := unpack(tarOf(header), filepath.Join(t.TempDir(), "tree")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	link := func(name, target string) tar.Header {
		return tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}
	}
	dir := filepath.Join(t.TempDir(), "tree")
	if err := unpack(tarOf(tar.Header{Name: "file"}, link("good", "file"), link("up", ".."), link("here", "."), link("through", "here/..")), dir); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]bool{"good": true, "up": false, "through": false} {
		if _, err := os.Lstat(filepath.Join(dir, name)); (err == nil) != want {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestGit(t *testing.T) {
	program, err := exec.LookPath("git")
	if err != nil {
		t.Skip("git is not installed")
	}
	top := t.TempDir()
	git := func(arguments ...string) string {
		command := exec.Command(program, append([]string{"-C", top, "-c", "user.name=a", "-c", "user.email=a@example.com"}, arguments...)...)
		output, err := command.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		return strings.TrimSpace(string(output))
	}
	git("init", "--initial-branch=main")
	for _, version := range []string{"v1.0.0", "v1.1.0", "v2.0.0"} {
		if err := os.WriteFile(filepath.Join(top, "version"), []byte(version), 0o600); err != nil {
			t.Fatal(err)
		}
		git("add", ".")
		git("commit", "-m", version)
		git("tag", "-am", version, version)
	}
	host := httptest.NewServer(&cgi.Handler{Path: program, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + top, "GIT_HTTP_EXPORT_ALL=1"}})
	defer host.Close()
	f, first := fetcher(t, start(t), t.TempDir(), nil), git("rev-parse", "HEAD~2")
	for ref, want := range map[string]string{"": "v2.0.0", "main": "v2.0.0", "v1.0.0": "v1.0.0", "1.x": "v1.1.0", first: "v1.0.0", first[:8]: "v1.0.0"} {
		fetched, failure := f.Git(t.Context(), Revision{URL: host.URL + "/.git", Ref: ref})
		if got, _ := os.ReadFile(filepath.Join(fetched.Path, "version")); string(got) != want {
			t.Errorf("%q: got %q, %v", ref, got, failure)
		}
	}
	if got := outcome(f.Git(t.Context(), Revision{URL: host.URL + "/.git", Ref: "v1.2.0"})); !strings.HasPrefix(got, "[version]") {
		t.Errorf("a missing tag gave %s", got)
	}
	if got := outcome(f.Git(t.Context(), Revision{URL: "file://" + top})); !strings.Contains(got, "no https or ssh address") {
		t.Errorf("a local address gave %s", got)
	}
}

func FuzzIndex(f *testing.F) {
	f.Add("entries:\n  web:\n  - {version: 1.0.0, urls: [web.tgz]}\n", "1.x")
	f.Fuzz(func(t *testing.T, index, wanted string) {
		charts, _ := readIndex([]byte(index))
		for name, entries := range charts {
			if version, found := pick([]string{entries[0].version}, wanted); found && version != entries[0].version {
				t.Errorf("picked %q, which is not listed", version)
			}
			noSuchVersion(name, wanted, []string{entries[0].version})
		}
	})
}
