package registry_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kcheck-dev/kcheck/internal/testkit/registrytest"
	"github.com/kcheck-dev/kcheck/registry"
)

func answer(status int, contentType, body string) handler {
	return func(w http.ResponseWriter, _ *http.Request) bool {
		w.Header().Set("Content-Type", contentType)
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
		return true
	}
}

// on applies a handler only to requests whose "METHOD path" holds every fragment.
func on(fragments string, then handler) handler {
	return func(w http.ResponseWriter, r *http.Request) bool {
		for fragment := range strings.FieldsSeq(fragments) {
			if !strings.Contains(r.Method+" "+r.URL.Path, fragment) {
				return false
			}
		}
		return then(w, r)
	}
}

func either(first, second handler) handler {
	return func(w http.ResponseWriter, r *http.Request) bool { return first(w, r) || second(w, r) }
}

func asRegistry(then handler) handler {
	return func(w http.ResponseWriter, r *http.Request) bool {
		w.Header().Set("Docker-Distribution-Api-Version", "registry/2.0")
		return then(w, r)
	}
}

func once(then handler) handler {
	var done atomic.Bool
	return func(w http.ResponseWriter, r *http.Request) bool { return !done.Swap(true) && then(w, r) }
}

func redirect(prefix string) handler {
	return func(w http.ResponseWriter, r *http.Request) bool {
		http.Redirect(w, r, prefix+r.URL.RequestURI(), http.StatusTemporaryRedirect)
		return true
	}
}

func TestFaultyRegistries(t *testing.T) {
	t.Parallel()
	server := start(t)
	reset := func(http.ResponseWriter, *http.Request) bool { panic(http.ErrAbortHandler) }
	cutShort := func(w http.ResponseWriter, _ *http.Request) bool {
		w.Header().Set("Content-Length", "1000")
		_, _ = io.WriteString(w, "{")
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}
	noDigest := func(w http.ResponseWriter, r *http.Request) bool {
		stored := httptest.NewRecorder()
		server.Store().ServeHTTP(stored, r)
		return answer(stored.Code, stored.Header().Get("Content-Type"), stored.Body.String())(w, r)
	}
	const page, json = "<html>MARKER</html>", "application/json"
	coded := func(status int, code string) handler {
		return answer(status, json, `{"errors":[{"code":"`+code+`","message":"MARKER"}]}`)
	}
	for name, c := range map[string]struct {
		misbehave handler
		want      registry.Reason
		detail    string
	}{
		"reset":                  {reset, registry.Unreachable, "broke"},
		"reset once":             {once(reset), works, ""},
		"body cut short":         {on("GET", cutShort), registry.Unreachable, "broke"},
		"500":                    {answer(500, json, "MARKER"), registry.BadResponse, "HTTP 500"},
		"502 once":               {once(answer(502, json, "")), works, ""},
		"429 without a header":   {answer(429, json, "MARKER"), registry.RateLimited, "429"},
		"429 on GET only":        {on("GET", answer(429, json, "")), registry.RateLimited, "429"},
		"redirect loop":          {redirect(""), registry.BadResponse, "loop"},
		"redirect to nowhere":    {answer(302, json, ""), registry.BadResponse, "invalid address"},
		"redirect to a file":     {redirect("file://"), registry.BadResponse, "invalid address"},
		"redirect to a dead CDN": {on("/blobs/", redirect("https://nowhere.test")), registry.Unreachable, "nowhere.test"},
		"redirect to a refusal":  {redirect("https://private.registry.test"), registry.BadResponse, "401"},
		"redirect to plain HTTP": {redirect("http://registry.test"), registry.NotAllowed, "plain HTTP"},
		"redirect that works":    {redirect("https://registry.test"), works, ""},
		"redirect to a token":    {redirect("https://registry-1.docker.io"), works, ""},
		"login page":             {answer(200, "text/html; charset=utf-8", page), registry.BadResponse, "web page"},
		"mistyped login page":    {answer(200, "text/plain", page), registry.BadResponse, "not an image manifest"},
		"unrelated JSON":         {answer(200, json, `{"a":"MARKER"}`), registry.BadResponse, "not an image manifest"},
		"firewall page":          {answer(403, "text/html", page), registry.BadResponse, "web page"},
		"IP allow list":          {answer(403, "text/plain", "MARKER"), registry.Unreachable, "IP allow list"},
		"IP allow list on blobs": {on("/blobs/", answer(403, "", "")), registry.Unreachable, "IP allow list"},
		"nginx's deny":           {asRegistry(answer(403, "text/html", page)), registry.BadResponse, "web page"},
		"the registry's own 403": {asRegistry(coded(403, "DENIED")), registry.Denied, "403"},
		"web server":             {answer(404, "text/html", page), registry.BadResponse, "not as a registry"},
		"no digest header":       {noDigest, works, ""},
		"no HEAD":                {on("HEAD", answer(405, json, "")), works, ""},
		"wrong manifest":         {on("GET /manifests/", answer(200, json, "{}")), registry.BadResponse, "does not match"},
		"wrong config":           {on("/blobs/", answer(200, json, "{}")), registry.BadResponse, "does not match"},
		"lost config":            {on("/blobs/", coded(404, "BLOB_UNKNOWN")), registry.ChildMissing, "config"},
		"HEAD and GET disagree":  {on("GET", coded(404, "MANIFEST_UNKNOWN")), registry.BadResponse, "announced"},
		"huge manifest":          {on("GET", answer(200, json, strings.Repeat(" ", 5<<20))), registry.Unsupported, "4 MiB"},
		"manifest that swells":   {answer(200, json, `{"manifests":[`+strings.Repeat("{},", 200_000)+"{}]}"), registry.BadResponse, "not an image manifest"},
		"path in a digest":       {answer(200, json, `{"manifests":[{"digest":"sha256:../../MARKER"}]}`), registry.BadResponse, "invalid digest"},
		"schema 1":               {answer(200, "application/vnd.docker.distribution.manifest.v1+prettyjws", "{}"), registry.Unsupported, "schema 1"},
		"untyped schema 1":       {answer(200, json, `{"schemaVersion":1}`), registry.Unsupported, "schema 1"},
		"Harbor's policy":        {coded(412, "PROJECTPOLICYVIOLATION"), registry.Blocked, "policy"},
		"Harbor's tag":           {on("/manifests/", coded(404, "NOT_FOUND")), registry.TagMissing, ""},
		"Harbor's repository":    {coded(404, "NOT_FOUND"), registry.RepositoryMissing, ""},
		"Quay's expired tag":     {on("/manifests/", coded(404, "TAG_EXPIRED")), registry.TagMissing, ""},
		"Distribution's repository": {
			either(on("/tags/", coded(404, "NAME_UNKNOWN")), coded(404, "MANIFEST_UNKNOWN")), registry.RepositoryMissing, "",
		},
		"ECR without ListImages": {
			either(on("/tags/", coded(403, "DENIED")), coded(404, "NAME_UNKNOWN")), registry.RepositoryMissing, "",
		},
		"no tag list": {
			either(on("/tags/", answer(404, "text/plain", "")), coded(404, "MANIFEST_UNKNOWN")), registry.TagMissing, "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			intercept(server, "faulty.test", c.misbehave)
			_, err := pull(t.Context(), connect(t, server), "faulty.test/shop/web", anonymous)
			expect(t, err, c.want, c.detail)
		})
	}
}

func TestNestedAndUnlabelledChildren(t *testing.T) {
	t.Parallel()
	server := start(t)
	child := func(platform string) ocispec.Descriptor {
		return must(server.Push(registrytest.ImageSpec{Repository: "odd", Platforms: []string{platform}})).Descriptor
	}
	bare := func(entry ocispec.Descriptor) ocispec.Descriptor { entry.Platform = nil; return entry }
	index := func(tag string, children ...ocispec.Descriptor) ocispec.Descriptor {
		return must(server.PushIndex("odd", children, tag))
	}
	native, fallback, arm, lost := child("linux/amd64"), child("linux/386"), child("linux/arm64"), child("linux/s390x")
	chart := must(server.PushBlobs("odd", registrytest.Blob{MediaType: "application/vnd.cncf.helm.config.v1+json"}, nil))
	signature := registrytest.Blob{MediaType: "application/vnd.dev.cosign.simplesigning.v1+json"}
	must(server.PushBlobs("odd", registrytest.Blob{MediaType: ocispec.MediaTypeImageConfig}, []registrytest.Blob{signature}, "signature"))
	index("best", fallback, native)
	index("unlabelled", bare(arm), bare(native))
	index("labelled-first", bare(native), fallback)
	index("nested", arm, index("inner", native))
	index("lost-other", bare(lost), native)
	index("lost-only", bare(lost), arm)
	index("charts", chart)
	index("empty")
	deep := native
	for range 50 {
		deep = index("deep", deep)
	}
	if err := server.Delete("odd", lost.Digest.String()); err != nil {
		t.Fatal(err)
	}
	client := connect(t, server)
	for tag, want := range map[string]ocispec.Descriptor{
		"best": native, "unlabelled": native, "labelled-first": fallback, "nested": native, "lost-other": native,
	} {
		if got := must(pull(t.Context(), client, "registry.test/odd:"+tag, anonymous)); got.Digest != want.Digest.String() {
			t.Errorf("%s: chose %v", tag, got.Platform)
		}
	}
	for tag, want := range map[string]registry.Reason{
		"lost-only": registry.ChildMissing, "deep": registry.BadResponse, "empty": registry.NoPlatform,
	} {
		expectPull(t.Context(), t, client, "registry.test/odd:"+tag, anonymous, want)
	}
	for tag, want := range map[string]string{"charts": "a Helm chart", "signature": "a signature", "nested": ""} {
		if got := must(client.Resolve(t.Context(), ref("registry.test/odd:"+tag), anonymous)).Artifact; got != want {
			t.Errorf("%s is %q, want %q", tag, got, want)
		}
	}
}

func TestTagsThatPageWithoutEnd(t *testing.T) {
	t.Parallel()
	server := start(t)
	var pages atomic.Int32
	intercept(server, "endless.test", func(w http.ResponseWriter, r *http.Request) bool {
		page := pages.Add(1)
		w.Header().Set("Link", fmt.Sprintf(`</elsewhere>; rel="prev", <%s?last=%d>; rel="next"`, r.URL.Path, page))
		return answer(200, "application/json", fmt.Sprintf(`{"tags":["v%d","\u001b[31m",""]}`, page))(w, r)
	})
	client := connect(t, server, func(o *registry.Options) { o.Timeout = 1 << 40 })
	if tags := must(client.Tags(t.Context(), ref("endless.test/app"), anonymous)); len(tags) != 10 || pages.Load() != 10 {
		t.Errorf("got %q in %d pages", tags, pages.Load())
	}
}

func TestTheLastPullsAreLeftToNodes(t *testing.T) {
	t.Parallel()
	const images = 40
	server := start(t)
	pushMany(server, images)
	var left atomic.Int32
	left.Store(25)
	intercept(server, "registry-1.docker.io", func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodGet {
			left.Add(-1)
		}
		w.Header().Set("RateLimit-Limit", "100;w=21600")
		w.Header().Set("RateLimit-Remaining", fmt.Sprint(left.Load(), ";w=21600"))
		return false
	})
	client := connect(t, server)
	concurrently(images, func(n int) {
		if _, err := client.Resolve(t.Context(), ref(many("docker.io", n)), anonymous); err != nil {
			expect(t, err, registry.QuotaSpared, "")
		}
	})
	if got := left.Load(); got < 10 || got > 20 {
		t.Errorf("%d pulls are left", got)
	}
	expectPull(t.Context(), t, client, "shop/web:nope", anonymous, registry.TagMissing)
}

func TestAnUnwritableCacheCostsOnlyANote(t *testing.T) {
	t.Parallel()
	client := connect(t, start(t), func(o *registry.Options) { o.CacheDir = "fault_test.go" })
	expectPull(t.Context(), t, client, "registry.test/shop/web", anonymous, works)
	if err := client.CacheError(); err == nil || !strings.Contains(err.Error(), "cannot write to the cache folder") {
		t.Errorf("got %v", err)
	}
}
