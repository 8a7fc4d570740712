package lsp_test

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sourcegraph/jsonrpc2"
	protocol "github.com/tliron/glsp/protocol_3_16"

	"github.com/kcheck-dev/kcheck/internal/testkit/charttest"
	"github.com/kcheck-dev/kcheck/internal/testkit/registrytest"
)

//go:embed testdata/shop.txtar
var shop string

// fix applies the first quick fix of the line that holds some text.
func (e *editor) fix(name, text, changed string) {
	e.t.Helper()
	var actions []protocol.CodeAction
	if e.call("textDocument/codeAction", e.after(name, text), &actions); len(actions) != 1 || len(actions[0].Edit.Changes[e.uri(changed)]) == 0 {
		e.t.Fatalf("the actions are %+v", actions)
	}
	e.apply(changed, actions[0].Edit.Changes[e.uri(changed)]...)
}

func TestUnsavedTextIsCheckedAndMended(t *testing.T) {
	e := start(t, shop)
	for _, c := range []struct{ file, old, text, diagnostic, mended string }{
		{"plain/pod.yaml", "Always", "always", "invalid-pull-policy at always", ""},
		{"plain/pod.yaml", `{name: MOOD, value: "🙂 é"}`, `{value: "🙂 é", name: 8080}`, "wrong-type at 8080", `{value: "🙂 é", name: "8080"}`},
		{"plain/pod.yaml", "web:1.4.2", "web:v1.4.2", "image-not-found at registry.test/shop/web:v1.4.2", ""},
		{"base/pod.yaml", "Always", "always", "invalid-pull-policy at always", ""},
		{"prod/kustomization.yaml", `"1.9"`, `"v1.9"`, `image-not-found at "v1.9"`, ""},
		{"chart/values.yaml", "Always", "always", "invalid-pull-policy at always", ""},
		{"chart/values.yaml", `"1.0"`, `1.0`, "image-not-found at 1.0", ""},
	} {
		for _, lineEnd := range []string{"\n", "\r\n"} {
			saved := e.text(c.file)
			whole := strings.ReplaceAll(saved, "\n", lineEnd)
			e.put(c.file, strings.Replace(whole, c.old, c.text, 1))
			e.expect(c.file, c.diagnostic)
			// A guess at a tag needs a second answer from the registry.
			e.await("true", func() string {
				return fmt.Sprint(!strings.Contains(e.shown[e.uri(c.file)].Diagnostics[0].Message, "help: push this"))
			})
			e.fix(c.file, c.text, c.file)
			if c.mended != "" {
				whole = strings.Replace(whole, c.old, c.mended, 1)
			}
			if e.text(c.file) != whole {
				t.Errorf("the fix of %s gave\n%s", c.diagnostic, e.text(c.file))
			}
			e.put(c.file, saved)
			e.expect(c.file)
		}
	}
}

func TestATemplateShowsTheValueThatItUses(t *testing.T) {
	e := start(t, shop, "--offline")
	e.open("chart/templates/pod.yaml")
	e.replace("chart/values.yaml", "Always", "always")
	set := e.expect("chart/values.yaml", "invalid-pull-policy at always")[0]
	used := e.expect("chart/templates/pod.yaml", "invalid-pull-policy at imagePullPolicy: {{ .Values.policy }}")[0]
	if set.RelatedInformation[0].Location.Range != used.Range || strings.Contains(set.Message, e.root) || !strings.Contains(set.Message, "\nin chart\n") {
		t.Errorf("the value has %+v", set)
	}
	e.fix("chart/templates/pod.yaml", "imagePullPolicy", "chart/values.yaml")
	e.expect("chart/templates/pod.yaml")
	e.replace("chart/templates/pod.yaml", ".Release.Name", "nosuch")
	e.expect("chart/templates/pod.yaml", "invalid-manifest at name: {{ nosuch }}")
}

func TestAnEditMarksWhatItBreaksElsewhere(t *testing.T) {
	const job = "{apiVersion: batch/v1, kind: Job, metadata: {name: j, namespace: plain}, spec: {template: {spec: {restartPolicy: Never,\n" +
		"  containers: [{name: j, image: j, env: [{name: A, valueFrom: {configMapKeyRef: {name: settings, key: level}}}]}]}}}}\n"
	e := start(t, shop+"-- other/kustomization.yaml --\nresources: [job.yaml]\n-- other/job.yaml --\n"+job, "--offline")
	e.open("plain/settings.yaml")
	e.expect("plain/settings.yaml")
	e.replace("plain/settings.yaml", "level", "verbosity")
	e.expect("plain/pod.yaml", "key-not-found at level")
	e.expect("other/job.yaml", "key-not-found at level")

	// Closing it without saving takes the edit back.
	e.notify("textDocument/didClose", e.about("plain/settings.yaml"))
	e.expect("plain/pod.yaml")
	e.expect("other/job.yaml")

	must(t, os.WriteFile(filepath.Join(e.root, "base/pod.yaml"), []byte(strings.Replace(e.text("base/pod.yaml"), "key: colour", "key: taste", 1)), 0o600))
	e.notify("workspace/didChangeWatchedFiles", map[string]any{"changes": []any{}})
	e.expect("base/pod.yaml", "key-not-found at taste")
}

func TestFilesThatWereNeverSavedOrLieOutside(t *testing.T) {
	e := start(t, shop, "--offline")
	broken := strings.NewReplacer("Always", "always", "name: web,", "name: new,").Replace(e.text("plain/pod.yaml"))
	for _, name := range []string{"plain/new.yaml", "chart/templates/new.yaml", "../outside.yaml"} {
		e.put(name, strings.ReplaceAll(strings.Split(broken, "    env:")[0], "name: new", fmt.Sprint("name: new-", len(name))))
		e.await("invalid-pull-policy", func() string {
			if shown := e.shown[e.uri(name)].Diagnostics; len(shown) == 1 {
				return shown[0].Code
			}
			return fmt.Sprint(e.shown[e.uri(name)])
		})
	}
	e.put("chart/values-prod.yaml", "policy: never\n")
	e.expect("chart/values-prod.yaml", "invalid-pull-policy at never")
}

func TestConfigurationAndSuppressionsApply(t *testing.T) {
	e := start(t, shop, "--offline")
	e.replace("plain/pod.yaml", "Always", "always # kcheck:ignore invalid-pull-policy a test")
	e.replace("base/pod.yaml", "Always", "always")
	e.expect("base/pod.yaml", "invalid-pull-policy at always")
	e.expect("plain/pod.yaml")
	configure := func(text string) {
		must(t, os.WriteFile(filepath.Join(e.root, ".kcheck.yaml"), []byte(text), 0o600))
		e.notify("textDocument/didSave", e.about(".kcheck.yaml"))
	}
	configure("rules: {invalid-pull-policy: off}\n")
	e.expect("base/pod.yaml")
	configure("rulez: {}\n")
	e.await("true", func() string { return fmt.Sprint(len(e.messages) == 1 && strings.Contains(e.messages[0], "rulez")) })
	configure("")
	e.expect("base/pod.yaml", "invalid-pull-policy at always")
}

// holdBack has a host answer only once the function that it gives is called.
func (e *editor) holdBack(host string, handler http.Handler) (release func()) {
	released := make(chan struct{})
	e.registry.Handle(host, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-released:
			handler.ServeHTTP(w, r)
		case <-r.Context().Done():
		}
	}))
	return func() { close(released) }
}

func TestNothingWaitsForARegistry(t *testing.T) {
	e := start(t, shop, "--registry-timeout", "1h", "--deep")
	release := e.holdBack("slow.registry.test", e.registry.Store())
	e.replace("plain/pod.yaml", "registry.test/shop/web:1.4.2", "slow.registry.test/shop/web:next")
	e.replace("plain/pod.yaml", "key: password", "key: pin")
	e.expect("plain/pod.yaml", "key-not-found at pin")
	release()
	e.expect("plain/pod.yaml", "image-not-found at slow.registry.test/shop/web:next", "key-not-found at pin")

	_, err := e.registry.Push(registrytest.ImageSpec{Repository: "shop/web", Tags: []string{"next"}, Config: registrytest.WebConfig()})
	must(t, err)
	e.notify("textDocument/didSave", e.about("plain/pod.yaml"))
	e.expect("plain/pod.yaml", "key-not-found at pin")

	e.replace("plain/pod.yaml", "key: pin", "key: password")
	e.replace("plain/pod.yaml", "imagePullPolicy: Always", "command: [htpd]")
	e.expect("plain/pod.yaml", "command-not-found at htpd")
}

func TestNothingWaitsForAChart(t *testing.T) {
	e := start(t, shop, "--registry-timeout", "1h")
	release := e.holdBack("charts.registry.test", charttest.Repository(charttest.Chart{Name: "db", Version: "1.0.0", Files: map[string]string{
		"templates/pod.yaml": "{apiVersion: v1, kind: Pod, metadata: {name: db}, spec: {containers: [\n" +
			"  {name: db, image: registry.test/pause:1, imagePullPolicy: {{ .Values.policy }} }]}}\n",
	}}))
	e.replace("plain/pod.yaml", "Always", "always")
	e.replace("chart/values.yaml", "policy: Always", "db: {policy: never}")
	e.put("chart/Chart.yaml", e.text("chart/Chart.yaml")+"dependencies: [{name: db, version: 1.0.0, repository: 'https://charts.registry.test'}]\n")
	e.expect("plain/pod.yaml", "invalid-pull-policy at always")
	e.expect("chart/Chart.yaml", "not-rendered at 1.0.0")
	release()
	e.expect("chart/values.yaml", "invalid-pull-policy at never")
	e.expect("chart/Chart.yaml")
}

func TestANewEditEndsAnEndlessRender(t *testing.T) {
	e := start(t, shop, "--offline")
	const template = "chart/templates/pod.yaml"
	e.open(template)
	e.expect(template)
	saved := e.text(template)
	e.put(template, "{{ range until 100000 }}{{ range until 100000 }}{{ end }}{{ end }}")
	time.Sleep(200 * time.Millisecond) // For it to start.
	started := time.Now()
	e.put(template, saved)
	if e.expect(template); time.Since(started) > 25*time.Second {
		t.Error("the edit waited for the render's limit of 30 seconds")
	}
}

func TestHover(t *testing.T) {
	e := start(t, shop)
	for _, c := range []struct{ file, at, repository, tag, rest string }{
		{"plain/pod.yaml", "image: regis", "shop/web", "1.4.2", "Platforms: linux/amd64, linux/arm64\nUser: root, as the image names none"},
		{"prod/kustomization.yaml", `newTag: "1`, "acme/billing", "1.9", "Platforms: linux/amd64, linux/arm64\nUser: root, as the image names none"},
		{"chart/values.yaml", "repository: u", "uid", "1.0", "Platforms: linux/amd64\nUser: 1000"},
		{"chart/templates/pod.yaml", "image: {{ .Val", "uid", "1.0", "Platforms: linux/amd64\nUser: 1000"},
		{file: "plain/pod.yaml", at: "- name: w"},
	} {
		e.open(c.file)
		var hover struct{ Contents protocol.MarkupContent }
		e.call("textDocument/hover", e.after(c.file, c.at), &hover)
		wanted := ""
		if c.repository != "" {
			digest, err := e.registry.Digest(c.repository, c.tag)
			must(t, err)
			wanted = fmt.Sprintf("registry.test/%s:%s\nDigest: %s\n%s", c.repository, c.tag, digest, c.rest)
		}
		if hover.Contents.Value != wanted {
			t.Errorf("%s at %q gives\n%s", c.file, c.at, hover.Contents.Value)
		}
	}
}

func TestCompletion(t *testing.T) {
	const class = "-- plain/class.yaml --\n{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: fast}, provisioner: example.com/fast}\n"
	e := start(t, shop+class, "--profile", "minikube")
	// The cursor stands at the end of typed. The first choice is taken.
	for _, c := range []struct{ file, old, typed, rest, choices, line string }{
		{"plain/pod.yaml", "web:1.4.2", "web:", "", "2.0.0-rc.1 1.4.3 1.4.2 latest", "web:2.0.0-rc.1\n"},
		{"plain/pod.yaml", "registry.test/shop/web:1.4.2", `"registry.test/shop/web:1.`, "", "2.0.0-rc.1 1.4.3 1.4.2 latest", "web:2.0.0-rc.1\n"},
		{"plain/pod.yaml", "registry.test/shop/web:1.4.2", "registry.test:", "", "", ""},
		{"plain/pod.yaml", "key: password", "key: pa", "ss", "password user", "key: password\n"},
		{"plain/pod.yaml", "settings, key: level", "settings, key: ", "", "8080 level", `key: "8080"}`},
		{"base/pod.yaml", "key: colour", "key: ", "", "colour size", "key: colour\n"},
		{"prod/kustomization.yaml", `newTag: "1.9"`, "newTag: ", "", "1.59 1.58 1.57 1.56", `newTag: "1.59"`},
		{"chart/values.yaml", `tag: "1.0"`, `tag: "`, `"`, "1.0", "tag: \"1.0\"\n"},
		{"chart/values.yaml", `storageClass: ""`, "storageClass: ", "", "standard fast", "storageClass: standard\n"},
	} {
		e.open(c.file)
		e.expect(c.file)
		saved := e.text(c.file)
		e.replace(c.file, c.old, c.typed+c.rest)
		var raw json.RawMessage
		var list struct {
			Items []struct {
				Label    string
				TextEdit protocol.TextEdit
			}
		}
		before, _, _ := strings.Cut(saved, c.old)
		e.call("textDocument/completion", e.after(c.file, before+c.typed), &raw)
		must(t, json.Unmarshal(raw, &list))
		var labels []string
		for _, item := range list.Items[:min(len(list.Items), 4)] {
			labels = append(labels, item.Label)
		}
		if len(labels) > 0 {
			e.apply(c.file, list.Items[0].TextEdit)
		}
		if strings.Join(labels, " ") != c.choices || !strings.Contains(e.text(c.file), c.line) || strings.Contains(string(raw), "MARKER") {
			t.Errorf("after %q the choices are %v, and the first gives\n%s", c.typed, labels, e.text(c.file))
		}
		e.put(c.file, saved)
	}
}

func TestBadRequestsAndTheEnd(t *testing.T) {
	e := start(t, shop, "--offline")
	e.open("plain/pod.yaml")
	for _, c := range []struct {
		method string
		params any
		code   int64
	}{{"textDocument/rename", e.about("a"), jsonrpc2.CodeMethodNotFound}, {"textDocument/hover", []int{1}, jsonrpc2.CodeInvalidParams}} {
		if failure, _ := errors.AsType[*jsonrpc2.Error](e.conn.Call(t.Context(), c.method, c.params, nil)); failure == nil || failure.Code != c.code {
			t.Errorf("%s gave %v", c.method, failure)
		}
	}
	e.notify("textDocument/didOpen", map[string]any{"textDocument": map[string]any{"uri": "untitled:1", "text": "a: ["}})
	for _, method := range []string{"textDocument/hover", "textDocument/completion", "textDocument/codeAction"} {
		beyond := e.about("plain/pod.yaml")
		beyond["position"] = map[string]int{"line": 999, "character": 999}
		e.call(method, beyond, nil)
		e.call(method, e.about("closed.yaml"), nil)
	}
	e.call("shutdown", nil, nil)
	if e.notify("exit", nil); <-e.exitCode != 0 {
		t.Error("it did not end with 0")
	}
}
