package manifest

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// disguise is something that copying puts into a manifest, and that makes it look like other YAML.
type disguise struct {
	pattern *regexp.Regexp
	// plain is what was meant.
	plain, message, help string
}

var disguises = sync.OnceValue(func() []disguise {
	return []disguise{
		{regexp.MustCompile(`\x1b\[[\d;]*[A-Za-z]`), "", "this manifest has a terminal's colour codes in it", "write it again with colour turned off"},
		{regexp.MustCompile(`[“”‘’„«»]`), `"`, "this manifest has curly quotes, which YAML takes as part of the text", `use straight quotes (")`},
		{regexp.MustCompile(`[\x{a0}\x{2002}-\x{200a}\x{202f}\x{3000}]`), " ",
			"this manifest has non-breaking spaces, which YAML takes as text", "replace them with ordinary spaces"},
		{regexp.MustCompile(`[\x{200b}-\x{200f}\x{2060}\x{feff}]`), "", "this manifest has invisible characters in it", "type this line again"},
	}
})

// unmask reports a document that was skipped as other YAML, and is a manifest but for a disguise.
func (r *reader) unmask() (object.Problem, bool) {
	if !strings.Contains(r.text, "apiVersion") || !strings.ContainsFunc(r.text, func(c rune) bool { return c == '\x1b' || c > '~' }) {
		return object.Problem{}, false
	}
	text, first := r.text, len(r.text)
	var problem object.Problem
	for _, d := range disguises() {
		if at := d.pattern.FindStringIndex(r.text); at != nil {
			if text = d.pattern.ReplaceAllString(text, d.plain); at[0] < first {
				first, problem = at[0], object.Problem{Kind: object.Syntax, Message: d.message, Help: d.help, Position: r.span(at[0], at[1])}
			}
		}
	}
	problem.Position.Text = ""
	if first == len(r.text) {
		return problem, false
	}
	tree, failure := new(yamltree.Parser).YAML(text)
	return problem, failure == nil && isObject(&tree.Root) || failure != nil && !resemblesManifest(r.text) && resemblesManifest(text)
}

// isObject reports a node that plainly is meant for a cluster.
func isObject(node *yamltree.Node) bool {
	version, err := schema.ParseGroupVersion(node.Text("apiVersion"))
	return err == nil && version.Version != "" && node.Text("kind") != "" &&
		node.Get("metadata") != nil && !forAnotherTool(version.WithKind(node.Text("kind")), node)
}

// list handles a document that is a list, which other tools' files often are.
func (r *reader) list() {
	problem := r.fault([]*yamltree.Node{&r.Root}, "this document is a list, and kubectl applies only objects",
		`separate the objects with "---", or make them the items of a kind: List`)
	if slices.ContainsFunc(r.Root.Children(), isObject) {
		r.file.holdsList = true
	}
	r.stray(problem)
}

// adoptStrays decides on the documents that are faults only in a file of manifests.
func (f *File) adoptStrays(options Options) {
	isManifest := len(f.Objects)+len(f.Problems) > 0 || options.Rendered || f.holdsList && options.Named
	for _, problem := range f.strays {
		if !isManifest && f.holdsList {
			// In a folder, a script or a test may be what reads it.
			problem.Kind, problem.Message = object.NotRendered, problem.Message+", so it was not checked"
		}
		if isManifest || f.holdsList {
			f.Problems, f.Skipped = append(f.Problems, problem), f.Skipped-1
		}
	}
	f.strays = nil
	slices.SortStableFunc(f.Problems, byPosition)
}
