package rewrite

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
)

// author writes random YAML, with a numbered comment on many lines.
type author struct {
	*rand.Rand
	step, names int
}

func (a *author) pick(choices ...string) string { return choices[a.IntN(len(choices))] }

func (a *author) name() string {
	a.names++
	return fmt.Sprintf(a.pick("k%d", "k%d", "'k%d'", `"k%d"`, "é%d", "a.b/c%d"), a.names)
}

func (a *author) lineEnd() string {
	a.names++
	return a.pick("\n", "\n", "\n\n", fmt.Sprintf(" # note%d: {\n", a.names))
}

func (a *author) flow(depth int) string {
	if depth == 0 || a.IntN(2) == 0 {
		return a.pick("web", "a:1", "two words", "8080", "yes", "0644", `"q, \"}"`, "'it''s ]'", "it's", "値", "null")
	}
	items, isMap := make([]string, a.IntN(3)), a.IntN(2) == 0
	for i := range items {
		if items[i] = a.flow(depth - 1); isMap {
			items[i] = a.name() + ": " + items[i]
		}
	}
	if isMap {
		return "{" + strings.Join(items, ", ") + "}"
	}
	return "[" + strings.Join(items, ",") + "]"
}

func (a *author) mapping(indent, depth int) string {
	text, margin := "", strings.Repeat(" ", indent)
	for range 1 + a.IntN(3) {
		text += margin + a.name() + ":"
		switch form := a.IntN(7); {
		case form == 0:
			text += " |\n" + margin + "  - a: b\n\n" + margin + "  # script\n"
		case form == 1:
			text += a.lineEnd()
		case form < 4 || depth == 0:
			text += " " + a.flow(2) + a.lineEnd()
		case form < 6:
			text += a.lineEnd() + a.mapping(indent+a.step, depth-1)
		default:
			text += a.lineEnd()
			dash := indent + a.IntN(2)*a.step
			for range 1 + a.IntN(2) {
				text += strings.Repeat(" ", dash) + "- " + a.mapping(dash+2, depth-1)[dash+2:]
			}
		}
	}
	return text
}

func paths(node *yamltree.Node, above []string, keep func(*yamltree.Node) bool) (found [][]string) {
	if keep(node) {
		found = append(found, above)
	}
	for i, child := range node.Children() {
		step := child.Key
		if node.Kind == yamltree.Sequence {
			step = strconv.Itoa(i)
		}
		found = append(found, paths(child, append(slices.Clip(above), step), keep)...)
	}
	return found
}

// leaves gives every field as kubectl's own parser reads it.
func leaves(t *testing.T, text string) map[string]string {
	var root any
	if err := yaml.Unmarshal([]byte(text), &root); err != nil {
		t.Fatalf("%v:\n%s", err, text)
	}
	found := map[string]string{}
	var visit func(string, any)
	visit = func(path string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for key, child := range value {
				visit(path+key+"|", child)
			}
		case []any:
			for i, child := range value {
				visit(path+strconv.Itoa(i)+"|", child)
			}
		default:
			found[path] = fmt.Sprintf("%#v", value)
		}
	}
	visit("", root)
	return found
}

func TestAChangedDocumentParsesAndDiffersOnlyInThatField(t *testing.T) {
	const rounds = 1000
	comments, refused := regexp.MustCompile(`# note\d+`), 0
	prefix := func(path []string) string { return strings.Join(path, "|") + "|" }
	for seed := range uint64(rounds) {
		a := &author{Rand: rand.New(rand.NewPCG(seed, 1))}
		a.step = 1 + a.IntN(4)
		before, err := Parse("kind: Pod\n" + a.mapping(0, 3))
		if err == nil && seed%4 == 0 {
			text, _ := json.Marshal(before.Root.Interface())
			if seed%8 == 0 {
				text, _ = json.MarshalIndent(before.Root.Interface(), "", "  ")
			}
			before, err = Parse(string(text))
		}
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		anyOf := func(keep func(*yamltree.Node) bool) []string {
			all := paths(before.Root, nil, keep)
			return slices.Clip(all[a.IntN(len(all))])
		}
		fresh := append(anyOf(func(n *yamltree.Node) bool { return n.Kind == yamltree.Mapping }), strings.Fields(a.pick("new", "new sub", "new 0 name"))...)
		change := Change{Path: fresh, Value: a.pick("x", "1.10", "no", "a: b", "#", "", " x", "[", "'\"", "*a")}
		want := leaves(t, before.Text)
		switch a.IntN(3) {
		case 0:
			change.Path = anyOf((*yamltree.Node).IsScalar)
		case 1:
			change = Change{Path: anyOf(func(n *yamltree.Node) bool { return n.Key != "" }), MoveTo: fresh}
			if strings.HasPrefix(prefix(fresh), prefix(change.Path)) {
				continue
			}
		}
		if change.MoveTo == nil {
			want[prefix(change.Path)] = strconv.Quote(change.Value)
		}
		for path, value := range leaves(t, before.Text) {
			if rest, ok := strings.CutPrefix(path, prefix(change.Path)); ok && change.MoveTo != nil {
				delete(want, path)
				want[prefix(fresh)+rest] = value
			}
		}
		after, err := before.Apply(change, nil)
		if err != nil {
			if refused++; change.MoveTo == nil {
				t.Fatalf("seed %d: %q: %v\n%s", seed, change.Path, err, before.Text)
			}
			continue
		}
		kept := func(d *Document) []string { return slices.Sorted(slices.Values(comments.FindAllString(d.Text, -1))) }
		if diff := cmp.Diff(want, leaves(t, after.Text)) + cmp.Diff(kept(before), kept(after)); diff != "" {
			t.Fatalf("seed %d: %+v:\n%s\nbecame\n%s\n%s", seed, change, before.Text, after.Text, diff)
		}
		if again, err := after.Apply(change, nil); err != nil || again.Text != after.Text {
			t.Fatalf("seed %d: a second time gave %v:\n%s", seed, err, again.Text)
		}
	}
	// Only a move of comments into flow style has reason to be refused.
	if refused > rounds/20 {
		t.Errorf("%d of %d changes were refused", refused, rounds)
	}
}
