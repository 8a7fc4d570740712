package rewrite

import (
	"errors"
	"testing"

	"github.com/kcheck-dev/kcheck/internal/object"
)

func set(path, value string) Change { return Change{Path: object.Path(path).Steps(), Value: value} }

func literal(path, value string) Change {
	return Change{Path: object.Path(path).Steps(), Value: value, Literal: true}
}

func move(from, to string) Change {
	return Change{Path: object.Path(from).Steps(), MoveTo: object.Path(to).Steps()}
}

func TestOnlyTheBytesConcernedChange(t *testing.T) {
	for name, c := range map[string]struct {
		text   string
		change Change
		want   string
	}{
		"plain":            {"a:   old   # why\n", set("a", "new"), "a:   new   # why\n"},
		"single quotes":    {"a: 'old'\n", set("a", "it's"), "a: 'it''s'\n"},
		"double quotes":    {"a: \"old\"\n", set("a", "new"), "a: \"new\"\n"},
		"number as text":   {"a: 8080 # port\n", set("a", "8080"), "a: \"8080\" # port\n"},
		"boolean as text":  {"a: yes\n", set("a", "yes"), "a: \"yes\"\n"},
		"date":             {"a: x\n", set("a", "2024-01-31"), "a: \"2024-01-31\"\n"},
		"hostile":          {"a: x\n", set("a", "y\nb: #\x1b"), "a: \"y\\nb: #\\u001b\"\n"},
		"folded":           {"a: >-\n  old\nb: 1\n", set("a", "new"), "a: >-\n  new\nb: 1\n"},
		"kept line break":  {"a: | # c\n  old\nb: 1\n", set("a", "new"), "a: new # c\nb: 1\n"},
		"tag and anchor":   {"a: &x !!str old\n", set("a", "new"), "a: &x !!str new\n"},
		"octal":            {"a: 0644\n", literal("a", "0755"), "a: 0755\n"},
		"still octal":      {"a: 0644\n", literal("a", "493"), "a: 0755\n"},
		"octal in JSON":    {`{"a": 420}`, literal("a", "0755"), `{"a": 493}`},
		"no value":         {"a: # c\nb: 1\n", set("a", "x"), "a: x # c\nb: 1\n"},
		"null parent":      {"a: ~ # c\nb: 1\n", set("a.k", "x"), "a: # c\n  k: x\nb: 1\n"},
		"empty list":       {"a: []\n", set("a[0].name", "x"), "a: [{name: x}]\n"},
		"beside the image": {"- image: x # c\n  name: n\n", set("[0].imagePullPolicy", "Never"), "- image: x # c\n  imagePullPolicy: Never\n  name: n\n"},
		"new parents": {
			"s:\n    l:\n      - a\n\n# next\nt: 1\n", set("s.p[0].name", "x"),
			"s:\n    l:\n      - a\n    p:\n      - name: x\n\n# next\nt: 1\n",
		},
		"append":          {"p:\n- name: a\nq: 1\n", set("p[1].name", "b"), "p:\n- name: a\n- name: b\nq: 1\n"},
		"after a script":  {"s:\n  t: |+\n    # x\n\nu: 1\n", set("s.k", "v"), "s:\n  t: |+\n    # x\n\n  k: v\nu: 1\n"},
		"dotted key":      {"s:\n  a: 1\n", set("s.n[k8s.io/arch]", "arm64"), "s:\n  a: 1\n  \"n\":\n    k8s.io/arch: arm64\n"},
		"flow":            {"s: { a: 'x, }', b: it's }\n", set("s.c", "v"), "s: { a: 'x, }', b: it's, c: v }\n"},
		"flow over lines": {"s: {\n  a: 1 # one\n}\n", set("s.c", "v"), "s: {\n  a: 1, # one\n  c: v\n}\n"},
		"minified JSON":   {`{"s":{"a":1}}`, set("s.p[0].name", "x"), `{"s":{"a":1,"p":[{"name":"x"}]}}`},
		"indented JSON":   {"{\n\t\"a\": 1\n}\n", set("p.name", "x"), "{\n\t\"a\": 1,\n\t\"p\": {\n\t\t\"name\": \"x\"\n\t}\n}\n"},
		"alias":           {"a: &x old\nb: *x\n", set("b", "new"), "a: &x old\nb: new\n"},
		"merged key":      {"a: &x {k: old}\nb:\n  <<: *x\n", set("b.k", "new"), "a: &x {k: old}\nb:\n  <<: *x\n  k: new\n"},
		"rename":          {"'imag': x # c\n", move("imag", "image"), "'image': x # c\n"},
		"indent less": {
			"c:\n- name: a\n  # why\n  p:\n  - name: s # this\nv: 1\n", move("c[0].p", "p"),
			"c:\n- name: a\n# why\np:\n- name: s # this\nv: 1\n",
		},
		"indent more":     {"t:\n  s:\n    a: 1\np:\n- x\n", move("p", "t.s.p"), "t:\n  s:\n    a: 1\n    p:\n    - x\n"},
		"after the dash":  {"c:\n- p: 1\n  name: a\n", move("c[0].p", "p"), "c:\n- name: a\np: 1\n"},
		"only entry":      {"r:\n  cpu: 1\n", move("r.cpu", "r.requests.cpu"), "r:\n  requests:\n    cpu: 1\n"},
		"out of flow":     {"c: [{p: [{name: s}], name: a}]\n", move("c[0].p", "p"), "c: [{name: a}]\np: [{name: s}]\n"},
		"within JSON":     {`{"c": {"a": 1, "p": [2]}}`, move("c.p", "p"), `{"c": {"a": 1}, "p": [2]}`},
		"already as told": {"a: 'x'\n", set("a", "x"), "a: 'x'\n"},
	} {
		document, err := Parse(c.text)
		if err == nil {
			document, err = document.Apply(c.change, nil)
		}
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if document.Text != c.want {
			t.Errorf("%s: got\n%s\nwant\n%s", name, document.Text, c.want)
		}
	}
}

func TestChangesThatWouldHarmAreRefused(t *testing.T) {
	for name, c := range map[string]struct {
		text   string
		change Change
		want   error
	}{
		"anchor":            {"a: &x old\nb: *x\n", set("a", "new"), errAnchor},
		"inside an alias":   {"a: &x {k: 1}\nb: *x\n", set("b.j", "new"), errAnchor},
		"list with no dash": {"p:\n  name: a\n", set("p[0].name", "b"), errShape},
		"below a scalar":    {"p: a\n", set("p.name", "b"), errShape},
		"past the end":      {"p: []\n", set("p[1]", "b"), errShape},
		"comment into flow": {"s: {a: 1}\np: 2 # why\n", move("p", "s.p"), errLayout},
	} {
		document, _ := Parse(c.text)
		if after, err := document.Apply(c.change, nil); !errors.Is(err, c.want) || after.Text != c.text {
			t.Errorf("%s: got %v and %q, want %v", name, err, after.Text, c.want)
		}
	}
}

func TestAnAnchorIsEditedIfAllItsUsesAsk(t *testing.T) {
	document, _ := Parse("a: &x old\nb: *x\n")
	both := []Change{set("a", "new"), set("b", "new")}
	for _, change := range both {
		var err error
		if document, err = document.Apply(change, both); err != nil || document.Text != "a: &x new\nb: *x\n" {
			t.Fatalf("got %q, %v", document.Text, err)
		}
	}
}
