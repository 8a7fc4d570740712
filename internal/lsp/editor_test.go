package lsp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/sourcegraph/jsonrpc2"
	protocol "github.com/tliron/glsp/protocol_3_16"

	"github.com/kcheck-dev/kcheck/internal/cli"
	"github.com/kcheck-dev/kcheck/internal/testkit/registrytest"
	"github.com/kcheck-dev/kcheck/registry"
)

// patience only ends a test that would hang.
const patience = time.Minute

// Under the name kcheck, the test program is the command.
func TestMain(m *testing.M) {
	if cli.ServeIfChild(); filepath.Base(os.Args[0]) == "kcheck" {
		app := sealedApp(seededRegistry())
		app.Stdin, app.Stdout = os.Stdin, os.Stdout
		os.Exit(app.Run(context.Background(), os.Args[1:]))
	}
	os.Exit(m.Run())
}

func seededRegistry() *registrytest.Server {
	server, err := registrytest.Start()
	if err == nil {
		err = server.Seed()
	}
	if err != nil {
		panic(err)
	}
	return server
}

// sealedApp can reach the server's registries, and nothing else.
func sealedApp(server *registrytest.Server) *cli.App {
	return &cli.App{Stderr: os.Stderr, RendersInChildren: true, Network: func(options *registry.Options) {
		sealed := server.Options()
		options.DialContext, options.Proxy, options.LookupHost, options.CABundle = sealed.DialContext, sealed.Proxy, sealed.LookupHost, sealed.CABundle
	}}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// checkout writes an archive's files into a new repository, whose path needs escaping in a URI.
func checkout(t testing.TB, archive string) string {
	root := filepath.Join(t.TempDir(), "my shöp")
	must(t, os.MkdirAll(filepath.Join(root, ".git"), 0o700))
	for _, file := range txtar.Parse([]byte(archive)).Files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(root, file.Name)), 0o700))
		must(t, os.WriteFile(filepath.Join(root, file.Name), file.Data, 0o600))
	}
	// What was written a moment ago is not remembered.
	old := time.Now().Add(-time.Hour)
	must(t, filepath.Walk(root, func(path string, _ os.FileInfo, _ error) error { return os.Chtimes(path, old, old) }))
	t.Setenv("KCHECK_CACHE_DIR", t.TempDir())
	t.Setenv("KUBECONFIG", os.DevNull)
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	return root
}

// The library's own type loses a diagnostic's code when it is decoded.
type diagnostic struct {
	protocol.Diagnostic
	Code string `json:"code"`
}

type published struct {
	URI         string
	Version     *protocol.UInteger
	Diagnostics []diagnostic
}

// editor is a client of a whole kcheck lsp command.
type editor struct {
	t        testing.TB
	root     string
	registry *registrytest.Server
	conn     *jsonrpc2.Conn
	exitCode chan int
	texts    map[string]string
	version  protocol.UInteger
	versions map[string]protocol.UInteger

	mutex    sync.Mutex
	news     chan struct{}
	shown    map[string]published
	messages []string
}

func start(t testing.TB, archive string, flags ...string) *editor {
	e := &editor{
		t: t, root: checkout(t, archive), registry: seededRegistry(), exitCode: make(chan int, 1), news: make(chan struct{}, 1),
		texts: map[string]string{}, versions: map[string]protocol.UInteger{}, shown: map[string]published{},
	}
	near, far := net.Pipe()
	app := sealedApp(e.registry)
	app.Stdin, app.Stdout, app.Stderr = far, far, io.Discard
	var running sync.WaitGroup
	running.Go(func() { e.exitCode <- app.Run(t.Context(), append([]string{"lsp"}, flags...)) })
	e.conn = jsonrpc2.NewConn(t.Context(), jsonrpc2.NewBufferedStream(near, jsonrpc2.VSCodeObjectCodec{}), e)
	t.Cleanup(func() {
		_ = e.conn.Close()
		running.Wait()
		e.registry.Close()
	})
	e.call("initialize", map[string]any{"rootUri": e.uri("")}, nil)
	e.notify("initialized", struct{}{})
	return e
}

func (e *editor) Handle(_ context.Context, _ *jsonrpc2.Conn, request *jsonrpc2.Request) {
	var params struct {
		published
		Message string
	}
	_ = json.Unmarshal(*request.Params, &params)
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if params.Message != "" {
		e.messages = append(e.messages, params.Message)
	} else {
		e.shown[params.URI] = params.published
	}
	select {
	case e.news <- struct{}{}:
	default:
	}
}

func (e *editor) uri(name string) string {
	return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(filepath.Join(e.root, name)), "/")}).String()
}

func (e *editor) call(method string, params, result any) {
	e.t.Helper()
	ctx, cancel := context.WithTimeout(e.t.Context(), patience)
	defer cancel()
	must(e.t, e.conn.Call(ctx, method, params, result))
}

func (e *editor) notify(method string, params any) {
	must(e.t, e.conn.Notify(e.t.Context(), method, params))
}

func (e *editor) text(name string) string {
	if text, open := e.texts[name]; open {
		return text
	}
	text, _ := os.ReadFile(filepath.Join(e.root, name))
	return string(text)
}

// put opens a file if need be, and gives it a text.
func (e *editor) put(name, text string) {
	_, open := e.texts[name]
	e.version++
	e.texts[name], e.versions[name] = text, e.version
	document := map[string]any{"uri": e.uri(name), "version": e.version}
	if open {
		e.notify("textDocument/didChange", map[string]any{"textDocument": document, "contentChanges": []map[string]string{{"text": text}}})
		return
	}
	document["text"] = text
	e.notify("textDocument/didOpen", map[string]any{"textDocument": document})
}

func (e *editor) open(name string) { e.put(name, e.text(name)) }

func (e *editor) replace(name, old, text string) {
	e.t.Helper()
	if !strings.Contains(e.text(name), old) {
		e.t.Fatalf("%s lacks %q", name, old)
	}
	e.put(name, strings.Replace(e.text(name), old, text, 1))
}

func (e *editor) about(name string) map[string]any {
	return map[string]any{"textDocument": map[string]string{"uri": e.uri(name)}}
}

// after gives a request for the place just past some text.
func (e *editor) after(name, text string) map[string]any {
	e.t.Helper()
	before, _, found := strings.Cut(e.text(name), text)
	if !found {
		e.t.Fatalf("%s lacks %q", name, text)
	}
	lines := strings.Split(before+text, "\n")
	params, at := e.about(name), map[string]int{"line": len(lines) - 1, "character": len(utf16.Encode([]rune(lines[len(lines)-1])))}
	params["position"], params["range"] = at, map[string]any{"start": at, "end": at}
	return params
}

func offset(text string, at protocol.Position) int {
	lines := strings.SplitAfter(text, "\n")
	units := utf16.Encode([]rune(lines[at.Line]))
	return len(strings.Join(lines[:at.Line], "")) + len(string(utf16.Decode(units[:at.Character])))
}

func (e *editor) apply(name string, edits ...protocol.TextEdit) {
	text := e.text(name)
	for _, edit := range slices.Backward(edits) {
		text = text[:offset(text, edit.Range.Start)] + edit.NewText + text[offset(text, edit.Range.End):]
	}
	e.put(name, text)
}

// await gives up if what a test is waiting for does not come about.
func (e *editor) await(wanted string, state func() string) {
	e.t.Helper()
	for timeout := time.After(patience); ; {
		e.mutex.Lock()
		got, messages := state(), e.messages
		e.mutex.Unlock()
		if got == wanted {
			return
		}
		select {
		case <-e.news:
		case <-timeout:
			e.t.Fatalf("got %q, want %q; the server said %q", got, wanted, messages)
		}
	}
}

// expect waits until a file's present text has these diagnostics, each as "RULE at TEXT".
func (e *editor) expect(name string, wanted ...string) (diagnostics []diagnostic) {
	e.t.Helper()
	e.await(strings.Join(wanted, "; "), func() string {
		shown, text := e.shown[e.uri(name)], e.text(name)
		if version, open := e.versions[name]; open && (shown.Version == nil || *shown.Version != version) {
			return "no answer"
		}
		var all []string
		for _, d := range shown.Diagnostics {
			all = append(all, fmt.Sprint(d.Code, " at ", text[offset(text, d.Range.Start):offset(text, d.Range.End)]))
		}
		diagnostics = shown.Diagnostics
		return strings.Join(all, "; ")
	})
	return diagnostics
}
