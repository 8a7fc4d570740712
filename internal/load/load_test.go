package load

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/kcheck-dev/kcheck/internal/base/files/ignore"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// checkout unpacks a txtar archive into a repository, and enters it.
func checkout(tb testing.TB, archive string) {
	tb.Helper()
	tb.Chdir(tb.TempDir())
	for _, file := range txtar.Parse([]byte("-- .git/HEAD --\n" + archive)).Files {
		write(tb, file.Name, string(file.Data))
	}
}

func write(tb testing.TB, name, text string) {
	tb.Helper()
	if err := os.MkdirAll(filepath.Dir(name), 0o750); err != nil {
		tb.Fatal(err)
	}
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		tb.Fatal(err)
	}
}

func fixture(tb testing.TB, name string) string {
	tb.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name+".txtar"))
	if err != nil {
		tb.Fatal(err)
	}
	return string(data)
}

func load(t *testing.T, options Options, paths ...string) *Result {
	t.Helper()
	result, err := Load(t.Context(), paths, options)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

var kindNames = map[object.ProblemKind]string{
	object.Syntax: "syntax", object.WrongType: "type", object.RenderFailed: "failed", object.NotRendered: "unrendered",
	object.SourceMissing: "missing", object.Placeholder: "placeholder", object.MisspeltField: "misspelt",
}

func place(position object.Position) string {
	return fmt.Sprintf("%s:%d", filepath.ToSlash(position.File), position.Line)
}

// outline gives a line for each scope: its objects, its neighbours after "+", and
// its problems after "!".
func outline(result *Result) []string {
	var lines []string
	for _, scope := range result.Scopes {
		line := filepath.ToSlash(scope.Path) + ":"
		for _, o := range scope.Objects {
			line += " " + o.Name()
		}
		for _, o := range scope.Neighbours {
			line += " +" + o.Name()
			if o.Withheld == object.KeysWithheld {
				line += "?"
			}
		}
		for _, problem := range scope.Problems {
			line += fmt.Sprintf(" !%s@%s", kindNames[problem.Kind], place(problem.Position))
		}
		lines = append(lines, line)
	}
	return lines
}

func wantOutline(t *testing.T, result *Result, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, outline(result)); diff != "" {
		t.Errorf("scopes (-want +got):\n%s%s", diff, shown(result))
	}
}

func find(t *testing.T, result *Result, scope, name string) *object.Object {
	t.Helper()
	for _, s := range result.Scopes {
		if i := slices.IndexFunc(s.Objects, func(o *object.Object) bool { return o.Name() == name }); i >= 0 && filepath.ToSlash(s.Path) == scope {
			return s.Objects[i]
		}
	}
	t.Fatalf("no %s in %s: %q", name, scope, outline(result))
	return nil
}

// wantPlaces checks that each field is located at the line of the file that holds
// the given text.
func wantPlaces(t *testing.T, o *object.Object, want map[object.Path]string) {
	t.Helper()
	for path, where := range want {
		file, text, _ := strings.Cut(where, " ")
		data, err := os.ReadFile(filepath.Clean(file))
		before, _, found := strings.Cut(string(data), text)
		if err != nil || !found {
			t.Fatalf("%s is not in the fixture", where)
		}
		if got, want := place(o.Source.Locate(path)), fmt.Sprintf("%s:%d", file, strings.Count(before, "\n")+1); got != want {
			t.Errorf("%s of %s is at %s, want %s", path, o.Name(), got, want)
		}
	}
}

// shown gives all the text that a report could take from a result.
func shown(result *Result) string {
	var text strings.Builder
	for _, scope := range result.Scopes {
		fmt.Fprintln(&text, scope.Problems)
		for _, o := range scope.Objects {
			fmt.Fprintln(&text, o.Problems)
		}
	}
	return text.String()
}

// excerpts gives the source lines of every field of every object.
func excerpts(result *Result) string {
	var text strings.Builder
	for _, scope := range result.Scopes {
		for _, o := range scope.Objects {
			for _, path := range fieldsOf(manifest.Documents("", o.JSON)[0].Value(), "") {
				for position := new(o.Source.Locate(path)); position != nil; position = position.Via {
					text.WriteString(position.Text + "\n")
				}
			}
		}
	}
	return text.String()
}

func named(kind, name, rest string) string {
	version := "v1"
	if kind == "Deployment" {
		version = "apps/v1"
	}
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s}\n%s\n", version, kind, name, rest)
}

func file(name string, documents ...string) string {
	return "-- " + name + " --\n" + strings.Join(documents, "---\n")
}

func TestWalking(t *testing.T) {
	checkout(t, file(".gitignore", "/out/\n*.local.yaml\n!keep.local.yaml\n")+
		file("app/a.YML", named("Pod", "a", ""))+file("app/é.json", `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"b"}}`+"\n")+
		file("app/secret.local.yaml", named("Secret", "local", ""))+file("app/keep.local.yaml", named("Pod", "kept", ""))+
		file("app/notes.txt", named("Pod", "txt", ""))+file("app/old/x.yaml", named("Pod", "old", ""))+
		file("compose.yaml", "services: {}\n")+file("node_modules/x.yaml", named("Pod", "dependency", ""))+file("out/x.yaml", named("Pod", "generated", "")))
	// Windows may refuse links, and then the outcome is the same.
	_ = os.Symlink("..", filepath.Join("app", "loop"))
	_ = os.Symlink("a.YML", filepath.Join("app", "again.yaml"))
	options := Options{Exclude: func(path string) bool { return filepath.Base(path) == "old" }}
	result := load(t, options, ".", "app/a.YML")
	wantOutline(t, result, "app/a.YML: a kept b +local")
	if result.Files != 3 || result.Skipped != 1 {
		t.Errorf("files %d, skipped %d", result.Files, result.Skipped)
	}
	wantOutline(t, load(t, options, "app"), "app/a.YML: a kept b +local")
	wantOutline(t, load(t, options, "out"), "out/x.yaml: generated")
	wantOutline(t, load(t, Options{Stdin: strings.NewReader(named("Pod", "piped", ""))}, "-"), "<stdin>: piped")
	if _, err := Load(t.Context(), []string{"gone.yaml"}, options); err == nil || !strings.HasPrefix(err.Error(), "cannot read gone.yaml: ") {
		t.Errorf("error = %v", err)
	}
}

func TestObjectsDefinedTwiceAreKeptApart(t *testing.T) {
	web, namespace := named("Deployment", "web", "spec: {selector: {}}"), named("Namespace", "shop", "")
	settings := func(key string) string { return named("ConfigMap", "settings", "data: {"+key+": x}") }
	checkout(t, file("files/common.yaml", named("Pod", "job", ""))+file("files/dev.yaml",
		settings("a"), named("Secret", "debug", ""))+file("files/prod.yaml", settings("b"))+
		file("dirs/dev/web.yaml", web)+file("dirs/dev/secret.yaml", named("Secret", "debug", ""))+file("dirs/prod/web.yaml",
		web)+file("dirs/shared/sa.yaml", named("ServiceAccount", "runner", ""))+
		file("same/a.yaml", namespace, settings("a"))+file("same/b.yaml", namespace, settings("a")))
	wantOutline(t, load(t, Options{}, "files"), "files/common.yaml: job +settings? +debug",
		"files/dev.yaml: settings debug +job", "files/prod.yaml: settings +job")
	wantOutline(t, load(t, Options{}, "dirs"), "dirs/dev/secret.yaml: debug web +runner",
		"dirs/prod/web.yaml: web +runner", "dirs/shared/sa.yaml: runner +debug +web")
	wantOutline(t, load(t, Options{}, "same"), "same/a.yaml: shop settings shop settings")

	wantOutline(t, load(t, Options{}, "files/prod.yaml"), "files/prod.yaml: settings +job")
	wantOutline(t, load(t, Options{}, "dirs/dev/web.yaml"), "dirs/dev/web.yaml: web +debug +runner")
	wantOutline(t, load(t, Options{}, "dirs/prod/web.yaml"), "dirs/prod/web.yaml: web +runner")
}

func TestSettingsByPath(t *testing.T) {
	checkout(t, file("a/x.yaml", named("Pod", "${NAME}", ""))+file("b/x.yaml", named("Pod", "b", ""))+
		file("b/crd.yaml", "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: crd}\nspec: "+
			"{group: x.test, scope: Cluster, names: {kind: X}}\n", "apiVersion: x.test/v1\nkind: X\nmetadata: {name: wide}\n"))
	result := load(t, Options{Namespace: "shop", For: func(place Place) PathOptions {
		path := place.Path
		if strings.HasPrefix(path, "a") {
			return PathOptions{Group: "a", Namespace: "own", Variables: map[string]string{"NAME": "given"}}
		}
		return PathOptions{}
	}}, ".")
	wantOutline(t, result, "a/x.yaml: given", "b/crd.yaml: crd wide b")
	if got := fmt.Sprint(find(t, result, "a/x.yaml", "given").Ref(), find(t, result, "b/crd.yaml", "b").Ref(),
		find(t, result, "b/crd.yaml", "wide").Ref()); got != "Pod own/given Pod shop/b X wide" {
		t.Error(got)
	}
}

func TestBuiltImages(t *testing.T) {
	checkout(t, file("k8s/a.yaml", named("Pod", "a", ""))+
		file("skaffold.yaml", "apiVersion: skaffold/v3\nkind: Config\nbuild: {artifacts: "+
			"[{image: web}]}\nprofiles: [{build: {artifacts: [{image: debug}]}}]\n")+
		file("Tiltfile", "docker_build('api', '.')\n# docker_build('old', '.')\ndocker_build('shop/' + name, '.')\n"))
	for _, path := range []string{".", "k8s", "k8s/a.yaml"} {
		if got := load(t, Options{}, path).BuiltImages; !slices.Equal(got, []string{"api", "debug", "web"}) {
			t.Errorf("%s: %q", path, got)
		}
	}
}

func TestIgnoreRules(t *testing.T) {
	checkout(t, file(".gitignore", "# note\nbuild/\n/top.yaml\ndocs/**/draft.yaml\nlogs/**\n!logs/keep.yaml\n{a,b}.yaml\n")+file("sub/.gitignore", "*.json\n"))
	for path, want := range map[string]bool{
		"x/build/a.yaml": true, "build": false, "top.yaml": true, "x/top.yaml": false, "docs/draft.yaml": true, "docs/a/b/draft.yaml": true,
		"logs/a.yaml": true, "logs/keep.yaml": false, "a.yaml": false, "sub/x/a.json": true, "a.json": false,
	} {
		if absolute, _ := filepath.Abs(path); ignore.ByGit(absolute) != want {
			t.Errorf("ignoring %s: want %v", path, want)
		}
	}
}

func BenchmarkLoad(b *testing.B) {
	deployment := txtar.Parse([]byte(fixture(b, "kustomize"))).Files[0].Data
	checkout(b, "")
	for i := range 1000 {
		write(b, fmt.Sprintf("team%d/app%d.yaml", i/25, i), strings.ReplaceAll(string(deployment), "web", fmt.Sprint("web", i)))
	}
	for name, path := range map[string]string{"1000 files": ".", "one file": "team0/app0.yaml"} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := Load(b.Context(), []string{path}, Options{}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
