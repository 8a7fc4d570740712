package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kcheck-dev/kcheck/internal/app/catalog"
)

const testdata = "../../../testdata"

func TestTheReferenceIsUpToDate(t *testing.T) {
	const folder = "../../../docs/rules"
	want, _ := pages(testdata) // The next test reports what is missing.
	files, _ := os.ReadDir(folder)
	if len(files) != len(want) {
		t.Errorf("%s has %d pages, want %d: run make docs", folder, len(files), len(want))
	}
	for name, text := range want {
		if got, _ := os.ReadFile(filepath.Join(folder, name)); string(got) != text {
			t.Errorf("%s is out of date: run make docs", name)
		}
	}
}

func TestEveryRuleHasItsExample(t *testing.T) {
	if _, err := pages(testdata); err != nil {
		t.Error(err)
	}
	for name := range withoutExample {
		if _, err := example(testdata, name); err == nil || catalog.Named(name) == nil {
			t.Errorf("%s is excused from an example, but has one or is no rule", name)
		}
	}
}

func TestAnExampleIsPutInPlainWords(t *testing.T) {
	const live = "---\n# live\n# applied by: helm\nkind: Secret\n"
	got, err := describe("some-rule", "# note: A typo.\n# deep\nkind: Pod\nname: a # want: error some-rule \"pattern\"\n"+live,
		"# deep\nkind: Pod\nname: b\n"+live)
	want := "**Example.** A typo. kcheck runs with `--deep`.\n\n```yaml\nkind: Pod\nname: a # <-- error\n```\n\n" +
		"The cluster already has:\n\n```yaml\n# Deployed with Helm 4.\nkind: Secret\n```\n\n" +
		"**Fix.**\n\n```diff\n kind: Pod\n-name: a\n+name: b\n```\n"
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestAPairThatShowsNothingIsRefused(t *testing.T) {
	const failing = "name: a # want: error some-rule\n"
	for cause, pair := range map[string][2]string{
		"must expect a finding":  {"name: a # want: error other-rule\n", "name: b\n"},
		"must expect no finding": {failing, failing},
		"does not differ":        {failing, "name: a\n"},
		"has no words":           {"# novel: setting\n" + failing, "name: b\n"},
	} {
		if _, err := describe("some-rule", pair[0], pair[1]); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}
