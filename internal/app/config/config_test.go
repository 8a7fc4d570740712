package config

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"sigs.k8s.io/yaml"
)

const sample = "testdata/version-1.yaml"

var ruleNames = []string{"image-not-found", "image-only-on-nodes", "platform-mismatch"}

func TestVersion1OpensWhole(t *testing.T) {
	c, err := Load(sample, ruleNames)
	if err != nil {
		t.Fatal(err)
	}
	value := reflect.ValueOf(*c)
	for _, field := range reflect.VisibleFields(value.Type()) {
		// The sample is a file as the first release wrote it, which lacked these.
		if value.FieldByIndex(field.Index).IsZero() && !slices.Contains([]string{"Environments", "KubeVersion", "MaxSnapshotAge"}, field.Name) {
			t.Errorf("%s was not read", field.Name)
		}
	}
	got, _ := c.For("testdata/overlays/prod/kustomization.yaml")
	want := Deploy{
		Namespace: "prod", Release: "shop-prod", Platforms: []string{"linux/arm64"},
		Target: Target{Snapshot: filepath.Join(c.Dir, "clusters", "prod.json")},
		Values: []string{filepath.Join(c.Dir, "values", "common.yaml"), filepath.Join(c.Dir, "values", "prod.yaml")},
		Set:    []string{"image.tag=1.0", "replicas=3"}, Variables: map[string]string{"TAG": "2.0", "HOST": "registry.example.com"},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if other, group := c.For("testdata/overlays/production"); other.Namespace != "shop" || group != "" {
		t.Errorf("a longer folder name matched: %+v", other)
	}
	if c.Rules["image-only-on-nodes"] != Off {
		t.Errorf("a bare off became %q", c.Rules["image-only-on-nodes"])
	}
	if memory := c.NodePools[0].Allocatable.Memory(); memory.String() != "32Gi" {
		t.Errorf("the pool has %s of memory", memory)
	}
	for path, want := range map[string]bool{"testdata/vendor/a.yaml": true, "testdata/a/testdata": true, "testdata/vendored.yaml": false} {
		if c.Excludes(path) != want {
			t.Errorf("Excludes(%s) = %v", path, !want)
		}
	}
}

func TestSettingsInAnEnvironment(t *testing.T) {
	c, err := Parse(".kcheck.yaml", []byte(`
values: [all.yaml]
paths:
- {match: web, environment: prod, values: [web-prod.yaml]}
- {match: web, values: [web.yaml], namespace: web}
- {match: clusters/dev, target: {profile: kind}, namespace: flux-system}
environments:
- {name: prod, values: [prod.yaml], target: {context: prod}}
`), ruleNames)
	if err != nil {
		t.Fatal(err)
	}
	prod, _ := c.In("prod", nil, "web")
	for i, file := range prod.Values {
		prod.Values[i] = filepath.Base(file)
	}
	if !slices.Equal(prod.Values, []string{"all.yaml", "web.yaml", "prod.yaml", "web-prod.yaml"}) || prod.Target.Context != "prod" {
		t.Errorf("in prod: %+v", prod)
	}
	if dev, _ := c.In("dev", []string{"clusters/dev/apps.yaml"}, "db"); dev.Target.Profile != "kind" || dev.Namespace != "" || len(dev.Values) != 1 {
		t.Errorf("only the cluster is handed down: %+v", dev)
	}
}

func TestMistakesAreRefusedWithTheirPlace(t *testing.T) {
	for text, want := range map[string]string{
		"namespace: a\nexlude: [b]":                       `:2:1: unknown setting "exlude": did you mean exclude?`,
		"paths:\n- match: a\n  colour: red":               `:3:11: unknown setting "colour": the settings here are match,`,
		"environments: [{name: a}, {name: a}]":            `:1:34: there is an environment "a" already`,
		"environments: [{paths: [a]}]":                    "needs a name",
		"exclude: vendor":                                 ":1:10: exclude must be a list",
		"variables:\n  TAG: 1.10":                         ":2:8: variables[TAG] must be text: quote it",
		"rules:\n  image-not-fuond: off":                  "did you mean image-not-found?",
		"rules: {image-not-found: true}":                  `"true" is not a level`,
		"version: 2\nfuture: true":                        "upgrade kcheck",
		"ignore: [{rule: image-not-found}]":               "needs a reason",
		"target: {context: a, profile: kind}":             "only one of",
		"platforms: [amd64/linux/x/y]":                    ":1:13:",
		"exclude: ['[']":                                  "not a pattern",
		"nodePools: [{name: a, allocatable: {cpu: 4GB}}]": "must be a quantity",
		"existing: [{kind: Secrets, name: a}]":            "did you mean Secret?",
		"namespace: a\n---\nnamespace: b":                 "one document",
		"exclude: [a]\nexclude: [b]":                      ":2:1:",
		"- a":                                             "the configuration must be a mapping",
		"rules:\n\ta: b":                                  "tab",
		"n\x00a\x00m\x00e\x00":                            "UTF-16",
	} {
		if _, err := Parse(".kcheck.yaml", []byte(text), ruleNames); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestFindStopsAtTheCheckout(t *testing.T) {
	top := t.TempDir()
	for _, dir := range []string{"repo/.git", "repo/apps/web", "plain/web"} {
		if err := os.MkdirAll(filepath.Join(top, dir), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	outer := filepath.Join(top, ".kcheck.yaml")
	if err := os.WriteFile(outer, nil, 0o644); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{"plain/web/a.yaml": outer, "repo/apps/web": ""} {
		if got := Find(filepath.Join(top, path)); got != want {
			t.Errorf("Find(%s) = %q, want %q", path, got, want)
		}
	}
}

func TestSchemaDescribesTheSameFormat(t *testing.T) {
	schema, err := jsonschema.NewCompiler().Compile("../../../schemas/config.json")
	if err != nil {
		t.Fatal(err)
	}
	text, _ := os.ReadFile(sample)
	asJSON, _ := yaml.YAMLToJSON(text)
	document, _ := jsonschema.UnmarshalJSON(bytes.NewReader(asJSON))
	if err := schema.Validate(document); err != nil {
		t.Error(err)
	}
	_, names := Fields(reflect.TypeFor[Config]())
	if len(names) != len(schema.Properties) || slices.ContainsFunc(names, func(name string) bool { return schema.Properties[name] == nil }) {
		t.Errorf("the schema does not have exactly the settings %v", names)
	}
}

func FuzzParse(f *testing.F) {
	text, _ := os.ReadFile(sample)
	f.Add(text)
	f.Fuzz(func(t *testing.T, data []byte) {
		c, err := Parse(".kcheck.yaml", data, ruleNames)
		if err != nil {
			if !strings.HasPrefix(err.Error(), ".kcheck.yaml:") {
				t.Errorf("no place in %q", err)
			}
			return
		}
		c.For("a/b.yaml")
		c.Excludes("a/b.yaml")
	})
}
