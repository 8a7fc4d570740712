package yamltree

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	kjson "sigs.k8s.io/json"
	kubectlyaml "sigs.k8s.io/yaml"
)

// everyday holds the forms that must stay on the fast path.
var everyday = []string{
	"# top\napiVersion: v1\nkind: Pod # why\n\nspec:\n  containers:\n  - name: a\n    image: " +
		"r.test:5000/a:1\n    args:\n      - -x\n      -\n      - - a\n        - b\n  empty:\n",
	"a: [1, 'x', \"y\", {b: c, \"d\":e}, [], {},]\nb: {\n  # c\n  k: v,\n}\n",
	"a: |\n  one\n\n    two\n  \tthree\nb: >-\n\n  one\n  two\n\n   three\n  four\nc: |+\n  x\n\n# c\nd: |-\ne: 1\n",
	"a: one\n  two\n\n  - three\nb: 'it''s\n  long'\nc: \"a\\n\\\"b\\u00e9 \\\n  \\ c\n\n  d\"\n",
	"a: [yes, No, on, ~, null, 0755, 089, 0x1F, 0o17, 1234e56, 1.10, -1, +1, .5, 1.2.3, 2001-12-14, 1:30, 100m, =, 1e999]\n",
	"\"quoted key\": é日本😀\n'ü': {ä: [ö, x]}\nk  : v#not comment\nurl: http://x/y?z\n",
	"- a: 1\n  b:\n  - 2\n-\n  c: 3\n- |\n  x\n- y\n  z\n",
}

var unusual = []string{
	"base: &b {x: 1, z: 2}\nuse:\n  x: 0\n  <<: *b\n  z: 3\n",
	"80: a\non: b\nc: !!str 1\nd: !!binary aGk=\ne: 1_000\nf: 0b11\ng: 18446744073709551615\n",
	"a: |2\n    x\nb:\tc\n? d\n: e\n",
	"a: 1\n...\nb: [\n",
}

// agreeWithLibraries holds the fast path to kubectl's meaning and to the
// library's positions, and says whether the fast path read the text.
func agreeWithLibraries(t *testing.T, text string) bool {
	t.Helper()
	got, fast := new(Parser).fast(text)
	if !fast {
		return false
	}
	agreeWithKubectl(t, text, &got)
	if _, err := compose(text); err != nil {
		return true
	}
	want, failure := new(Parser).library(text)
	if failure != nil {
		t.Fatalf("%q: the library says %v", text, failure)
	}
	if !sameTree(&want.Root, &got) {
		t.Fatalf("%q (-library +fast):\n%s", text, cmp.Diff(want.Root, got, cmpopts.EquateEmpty()))
	}
	return true
}

func sameTree(a, b *Node) bool {
	same := a.Kind == b.Kind && a.Key == b.Key && a.Value == b.Value && a.Offset == b.Offset && a.KeyOffset == b.KeyOffset && len(a.Items) == len(b.Items)
	for i := 0; same && i < len(a.Items); i++ {
		same = sameTree(&a.Items[i], &b.Items[i])
	}
	return same
}

func agreeWithKubectl(t *testing.T, text string, got *Node) {
	t.Helper()
	data, err := kubectlyaml.YAMLToJSON([]byte(text))
	if err != nil {
		t.Fatalf("%q was read, but kubectl says %v", text, err)
	}
	var want, written any
	if err := kjson.UnmarshalCaseSensitivePreserveInts(data, &want); err != nil {
		t.Fatal(err)
	}
	if err := kjson.UnmarshalCaseSensitivePreserveInts(got.AppendJSON(nil), &written); err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(want, written) || !reflect.DeepEqual(want, got.Interface()) {
		t.Fatalf("%q\n   read as %s\nkubectl has %s", text, got.AppendJSON(nil), data)
	}
}

func TestEverydayYAMLTakesTheFastPath(t *testing.T) {
	for _, text := range everyday {
		if !agreeWithLibraries(t, text) {
			t.Errorf("left to the library: %q", text)
		}
	}
}

func TestUnusualYAMLMeansWhatKubectlReads(t *testing.T) {
	for _, text := range unusual {
		tree, failure := new(Parser).YAML(text)
		if failure != nil {
			t.Fatalf("%q: %v", text, failure)
		}
		agreeWithKubectl(t, text, &tree.Root)
	}
}

func TestFastPathAgreesOnMutations(t *testing.T) {
	pieces := strings.Split("\n|\n  |\n- | |  |: |:|- |-|#| #|'|\"|\\|[|]|{|}|,|?|>|+|\t|&a |*a|!|%|0|1|e|.|_|x|é|\u2028|~|no|<<|...|---", "|")
	pieces = append(pieces, "|", "|-\n")
	random, read := rand.New(rand.NewPCG(1, 2)), 0
	const rounds = 20000
	for range rounds {
		text := everyday[random.IntN(len(everyday))]
		for range 1 + random.IntN(3) {
			at := random.IntN(len(text))
			text = text[:at] + pieces[random.IntN(len(pieces))] + text[min(at+random.IntN(3), len(text)-1):]
		}
		if agreeWithLibraries(t, text) {
			read++
		}
	}
	if read < rounds/10 {
		t.Errorf("only %d of %d mutations reached the comparison", read, rounds)
	}
}

func FuzzFastPath(f *testing.F) {
	for _, text := range append(everyday, unusual...) {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) { agreeWithLibraries(t, text+"\n") })
}

func TestMergedValuesLieWhereTheyWereWritten(t *testing.T) {
	text := unusual[0]
	tree, _ := new(Parser).YAML(text)
	for key, want := range map[string]string{"x": "1, z", "z": "3\n"} {
		if got := text[tree.Root.Get("use", key).Offset:]; !strings.HasPrefix(got, want) {
			t.Errorf("%s lies at %q, want %q", key, got, want)
		}
	}
	if len(tree.Duplicates) != 0 {
		t.Errorf("an override is no duplicate: %v", tree.Duplicates)
	}
}

func TestLimits(t *testing.T) {
	laughs := "a0: &a0 [x, x]\n"
	for i := range 60 {
		laughs += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for name, text := range map[string]string{
		"nested aliases": laughs,
		"long aliases":   "a: &a " + strings.Repeat("x", 1<<16) + "\nb: [" + strings.Repeat("*a,", 1000) + "]\n",
		"depth":          "a: " + strings.Repeat("[", MaxDepth+1) + strings.Repeat("]", MaxDepth+1) + "\n",
		"great depth":    "a: " + strings.Repeat("[", 20*MaxDepth) + "\n",
	} {
		if _, failure := new(Parser).YAML(text); failure == nil || !failure.Limit {
			t.Errorf("%s: got %v, want a limit", name, failure)
		}
	}
}

func TestExtent(t *testing.T) {
	for _, c := range []struct{ text, value, want string }{
		{"a b # c\n", "a b", "a b"},
		{"'it''s', x]\n", "it's", "'it''s'"},
		{`"a\"b": 1`, `a"b`, `"a\"b"`},
		{"&x !!str 0755\n", "0755", "0755"},
		{"1.10]\n", "1.1", "1.10"},
		{"yes: 1\n", "true", "yes"},
		{"one two\n  three\n", "one two three", "one two"},
		{"|-\n  x\n", "x", "|-"},
	} {
		if start, end := Extent(c.text, 0, c.value); c.text[start:end] != c.want {
			t.Errorf("Extent(%q) = %q, want %q", c.text, c.text[start:end], c.want)
		}
	}
}
