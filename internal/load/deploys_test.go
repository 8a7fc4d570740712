package load

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/kcheck-dev/kcheck/internal/image/reach"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/load/remote"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/testkit/charttest"
	"github.com/kcheck-dev/kcheck/internal/testkit/registrytest"
)

var update = flag.Bool("update", false, "rewrite what the files in testdata/deploys expect")

const podTemplate = `apiVersion: v1
kind: Pod
metadata: {name: {{ .Release.Name }}}
spec:
  containers:
  - name: app
    image: web:{{ .Values.image.tag }}
`

// serveCharts has the chart web at charts.test and in the registries below charts, and a folder of manifests as an artifact.
func serveCharts(t *testing.T) (*registrytest.Server, *remote.Fetcher) {
	t.Helper()
	t.Setenv("HELM_CONFIG_HOME", t.TempDir())
	server, err := registrytest.Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	var charts []charttest.Chart
	for _, version := range []string{"1.0.0", "1.1.0", "2.0.0"} {
		charts = append(charts, charttest.Chart{Name: "web", Version: version, Files: map[string]string{
			"values.yaml": "image:\n  tag: default-" + version + "\n", "values-big.yaml": "image: {tag: big}\n", "templates/pod.yaml": podTemplate,
		}})
		err = errors.Join(err, charts[len(charts)-1].Push(server, "charts"))
	}
	server.Handle("charts.test", charttest.Repository(charts...))
	pod := named("Pod", "fetched", "spec: {containers: [{name: app, image: 'web:fetched'}]}")
	server.Handle("files.test", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(pod)) }))
	layer := registrytest.Blob{MediaType: "application/vnd.cncf.flux.content.v1.tar+gzip", Data: charttest.Pack(map[string]string{"far/pod.yaml": pod})}
	_, failure := server.PushBlobs("manifests", registrytest.Blob{MediaType: "application/vnd.cncf.flux.config.v1+json", Data: []byte("{}")},
		[]registrytest.Blob{layer}, "v1")
	network, unusable := reach.New(server.Options())
	if err := errors.Join(err, failure, unusable); err != nil {
		t.Fatal(err)
	}
	fetcher := remote.New(remote.Options{Network: network})
	t.Cleanup(fetcher.Close)
	t.Cleanup(network.CloseIdleConnections)
	return server, fetcher
}

// TestDeploys loads each repository in testdata/deploys, with the files of common.txtar. The text above its first file has
// lines of the form "$ PATH... [env=NAME] [changed=FILE] [remote-bases]", each followed by the units and pods that it gives.
func TestDeploys(t *testing.T) {
	_, fetcher := serveCharts(t)
	common := fixture(t, "common")
	files, _ := filepath.Glob("testdata/deploys/*.txtar")
	for _, name := range files {
		path, _ := filepath.Abs(name)
		t.Run(filepath.Base(name), func(t *testing.T) {
			archive, err := txtar.ParseFile(path)
			if err != nil {
				t.Fatal(err)
			}
			checkout(t, common+string(txtar.Format(&txtar.Archive{Files: archive.Files})))
			var got strings.Builder
			for line := range strings.Lines(string(archive.Comment)) {
				if strings.HasPrefix(line, "#") || strings.HasPrefix(line, "$") {
					got.WriteString(line)
				}
				if command, found := strings.CutPrefix(line, "$ "); found {
					got.WriteString(describe(t, loadAs(t, command, fetcher)) + "\n")
				}
			}
			if diff := cmp.Diff(strings.Split(string(archive.Comment), "\n"), strings.Split(got.String(), "\n")); *update {
				archive.Comment = []byte(got.String())
				write(t, path, string(txtar.Format(archive)))
			} else if diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func loadAs(t *testing.T, command string, fetcher *remote.Fetcher) *Result {
	t.Helper()
	options := Options{Namespace: "default", Fetcher: fetcher}
	var paths []string
	for word := range strings.FieldsSeq(command) {
		switch key, value, _ := strings.Cut(word, "="); key {
		case "env":
			options.Only = append(options.Only, value)
		case "changed":
			options.Changed = append(options.Changed, value)
		case "remote-bases":
			options.RemoteBases = true
		default:
			paths = append(paths, word)
		}
	}
	return load(t, options, paths...)
}

// describe leaves out the units that have neither a pod nor a problem.
func describe(t *testing.T, result *Result) string {
	wantNoSecret(t, result)
	var text strings.Builder
	for _, scope := range result.Scopes {
		var lines []string
		problems := scope.Problems
		for _, o := range scope.Objects {
			if problems = slices.Concat(problems, o.Problems); o.GVK.Kind == "Pod" {
				const image = "spec.containers[0].image"
				trail, _ := manifest.Documents("", o.JSON)[0].Value().Follow(object.Path(image).Steps())
				lines = append(lines, fmt.Sprintf("%s/%s %s from %s", o.Namespace(), o.Name(), trail[len(trail)-1].Value, lineAt(o.Source.Locate(image))))
			}
		}
		for _, problem := range problems {
			kind := kindNames[problem.Kind]
			if problem.Doubt != "" {
				kind += "?"
			}
			lines = append(lines, fmt.Sprintf("%s at %s: %s", kind, lineAt(problem.Position), problem.Message))
		}
		if scope.Doubt != "" {
			lines = append(lines, "doubt: "+scope.Doubt)
		}
		if len(lines) > 0 {
			fmt.Fprintf(&text, "[%s]\n  %s\n", filepath.ToSlash(scope.Name), strings.Join(lines, "\n  "))
		}
	}
	for _, noun := range slices.Sorted(maps.Keys(result.Coverage)) {
		fmt.Fprintf(&text, "%s: %d of %d\n", noun, result.Coverage[noun].Checked, result.Coverage[noun].Total)
	}
	if len(result.LeftOut)+len(result.UnusedValues) > 0 {
		fmt.Fprintf(&text, "left out: %v, unused: %s\n", result.LeftOut, filepath.ToSlash(fmt.Sprint(result.UnusedValues)))
	}
	return text.String()
}

// lineAt gives the file and the word at a position, which is easier to verify than a number.
func lineAt(position object.Position) string {
	data, _ := os.ReadFile(position.File)
	lines := strings.Split(string(data), "\n")
	if position.Line < 1 || position.Line > len(lines) || position.Column < 1 || position.Column > len(lines[position.Line-1]) {
		return place(position)
	}
	word, _, _ := strings.Cut(lines[position.Line-1][position.Column-1:], " ")
	return fmt.Sprintf("%s <%s>", filepath.ToSlash(position.File), strings.Trim(word, `,}]'"`))
}
