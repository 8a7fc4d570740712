package manifest

import (
	"bytes"
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kcheck-dev/kcheck/internal/base/text/placeholder"
	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// reader finds the objects in one parsed document.
type reader struct {
	*scratch
	*view
	options   Options
	file      *File
	encrypted bool
}

func (r *reader) document() {
	root := &r.Root
	switch root.Kind {
	case yamltree.Null:
	case yamltree.Mapping:
		r.encrypted = dropSOPS(root)
		r.item([]*yamltree.Node{root}, nil, metav1.TypeMeta{})
	case yamltree.Sequence:
		r.list()
	default:
		r.broken(&yamltree.SyntaxError{Reason: "could not find expected ':'", Offset: max(0, int(root.Offset)), Start: max(0, int(root.Offset))})
	}
}

func (r *reader) fault(trail []*yamltree.Node, message, help string) object.Problem {
	problem := object.Problem{Kind: object.Syntax, Message: message, Help: help, Position: r.place(trail, false)}
	if !surelyNoSecret(r.text) {
		problem.Position.Text = ""
	}
	return problem
}

// item reads the node that ends the trail: the document, or an item of a list
// whose items have the implied type.
func (r *reader) item(trail []*yamltree.Node, steps []string, implied metav1.TypeMeta) {
	node := trail[len(trail)-1]
	if node.Is(yamltree.Mapping) && node.Get("apiVersion") == nil && node.Get("kind") == nil && implied.Kind != "" {
		node.Items = append(slices.Clip(node.Items), unwritten("apiVersion", implied.APIVersion), unwritten("kind", implied.Kind))
	}
	apiVersion, kind := node.Text("apiVersion"), node.Text("kind")
	if apiVersion == "" || kind == "" {
		r.nameless(trail, apiVersion, kind)
		return
	}
	if r.encrypted && (isEncrypted(node.Get("kind")) || strings.HasPrefix(node.Text("metadata", "name"), "ENC[")) {
		problem := r.fault(trail, "this document was not checked: SOPS has encrypted its kind or name",
			`encrypt only the values, with --encrypted-regex '^(data|stringData)$'`)
		problem.Kind = object.NotRendered
		r.file.Problems = append(r.file.Problems, problem)
		return
	}
	version, err := schema.ParseGroupVersion(apiVersion)
	gvk := version.WithKind(kind)
	builtin, isBuiltin := object.Builtin(gvk)
	switch items := node.Get("items"); {
	case isBuiltin:
		r.object(trail, steps, builtin)
	case items.Is(yamltree.Sequence) && (strings.HasSuffix(kind, "List") || node.Get("metadata", "name") == nil):
		implied = metav1.TypeMeta{APIVersion: apiVersion, Kind: strings.TrimSuffix(kind, "List")}
		for i := range items.Items {
			r.item(append(slices.Clip(trail), items, &items.Items[i]), append(slices.Clip(steps), "items", strconv.Itoa(i)), implied)
		}
	case kind == "List" && apiVersion == "v1":
		r.file.Problems = append(r.file.Problems, r.fault(append(trail, node.Get("kind")), "this List has no list of items",
			`write each object under "items:", after a dash, or write "items: []"`))
	case err != nil && isBuiltinKind(kind):
		r.file.Problems = append(r.file.Problems, r.fault(append(trail, node.Get("apiVersion")), "this apiVersion has more than one slash", versionHelp(kind)))
	case forAnotherTool(gvk, node):
		r.file.Skipped++
		if len(steps) == 0 {
			r.file.Tools = append(r.file.Tools, r.Document)
		}
	default:
		r.object(trail, steps, object.Kind{GroupVersionKind: gvk, Namespaced: !isClusterScoped(gvk)})
	}
}

func unwritten(key, value string) yamltree.Node {
	return yamltree.Node{Kind: yamltree.String, Key: key, Value: value, Offset: yamltree.Nowhere, KeyOffset: yamltree.Nowhere}
}

func versionHelp(kind string) string {
	if builtin, ok := builtinNamed(kind); ok {
		return fmt.Sprintf(`write "apiVersion: %s"`, builtin.GroupVersion())
	}
	return `add the "apiVersion:" line that this kind's documentation gives`
}

// nameless handles a mapping that lacks an apiVersion or a kind, and so may be
// any other YAML.
func (r *reader) nameless(trail []*yamltree.Node, apiVersion, kind string) {
	node := trail[len(trail)-1]
	missing, help := "kind", `add a line such as "kind: Deployment"`
	switch {
	case apiVersion == "" && kind == "":
		missing, help = "apiVersion or kind", `add both, or remove the "---" above if this continues the object before it`
	case apiVersion == "":
		missing, help = "apiVersion", versionHelp(kind)
	}
	problem := r.fault(trail, "this object has no "+missing, help)
	misspelt := 0
	for _, entry := range node.Children() {
		if meant := suggest.Nearest(entry.Key, []string{"apiVersion", "kind"}); meant != "" && node.Get(meant) == nil {
			misspelt++
			problem.Help, problem.Position = fmt.Sprintf("did you mean %s? Case matters", meant), r.place(append(trail, entry), true)
		}
	}
	hasBody := node.Get("metadata") != nil || node.Get("spec") != nil
	builtin, isBuiltin := builtinNamed(kind)
	evident := hasBody && (isBuiltin && builtin.Kind == kind || isBuiltinVersion(apiVersion) || misspelt > 0 && apiVersion+kind != "" || misspelt > 1)
	switch {
	case evident || len(trail) > 1 || kind == "List" && node.Get("items") != nil:
		r.file.Problems = append(r.file.Problems, problem)
	case len(node.Items) == 1 && resemblesManifest(r.text) && strings.Contains(r.text, "\nmetadata:"):
		// YAML ends a document silently at a line less indented than its first.
		problem.Help = "this line is indented and the next is not, so kubectl ignores the rest: remove the indentation"
		r.file.Problems = append(r.file.Problems, problem)
	case hasBody || len(node.Items) == 0 || r.options.Rendered:
		r.stray(problem)
	default:
		r.file.Skipped++
	}
}

func (r *reader) object(trail []*yamltree.Node, steps []string, kind object.Kind) {
	node := trail[len(trail)-1]
	r.json = node.AppendJSON(r.json[:0])
	o := &object.Object{GVK: kind.GroupVersionKind, JSON: bytes.Clone(r.json), Source: r.Document}
	if len(steps) > 0 {
		o.Source = &listItem{document: r.Document, steps: steps}
	}
	d := decoder{reader: r, object: o, above: trail[:len(trail)-1]}
	if kind.Type != nil {
		o.Value = kind.New()
		d.decodeObject(node, reflect.ValueOf(o.Value).Elem())
		mergeStringData(o)
	} else {
		o.Value = d.decodeUnstructured(node)
	}
	if kind.Namespaced {
		o.Value.SetNamespace(cmp.Or(o.Namespace(), r.options.Namespace, metav1.NamespaceDefault))
	} else {
		o.Value.SetNamespace("")
	}
	d.checkName(trail)
	d.reportDuplicates(trail)
	r.file.Objects = append(r.file.Objects, o)
}

// decodeUnstructured checks the metadata, which is the same for every kind.
func (d *decoder) decodeUnstructured(node *yamltree.Node) *unstructured.Unstructured {
	var common struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
	}
	metadata := node.Get("metadata")
	if metadata != nil {
		top := *node
		top.Items = []yamltree.Node{*metadata}
		d.decodeObject(&top, reflect.ValueOf(&common).Elem())
	}
	if d.object.GVK.Kind == "CustomResourceDefinition" {
		// Schemas run to megabytes, and the few that are needed are read from the JSON.
		for _, version := range node.Children("spec", "versions") {
			if schema := version.Get("schema"); schema != nil {
				schema.Items = nil
			}
		}
	}
	value := &unstructured.Unstructured{Object: node.Map()}
	value.SetGroupVersionKind(d.object.GVK)
	if !metadata.Is(yamltree.Mapping) {
		delete(value.Object, "metadata")
	}
	// These getters give nothing at all if one value is not a string.
	value.SetLabels(common.Metadata.Labels)
	value.SetAnnotations(common.Metadata.Annotations)
	return value
}

func (d *decoder) checkName(trail []*yamltree.Node) {
	node := trail[len(trail)-1]
	for _, field := range []string{"name", "namespace"} {
		if value := node.Get("metadata", field); value != nil && placeholder.Find(value.Value) != "" {
			problem := placeholderProblem("metadata."+field, placeholder.Find(value.Value))
			problem.Field, problem.Position = object.Path("metadata").Child(field), d.place(append(trail, node.Get("metadata"), value), false)
			d.object.Problems = append(d.object.Problems, problem)
		}
	}
	explained := slices.ContainsFunc(d.object.Problems, func(problem object.Problem) bool {
		return object.Path("metadata.name").Within(cmp.Or(problem.Intended, problem.Field))
	})
	if d.object.Name() != "" || explained {
		return
	}
	d.object.Problems = append(d.object.Problems, object.Problem{
		Kind:     object.Syntax,
		Message:  fmt.Sprintf("this %s has no name", d.object.GVK.Kind),
		Help:     `add "name:", indented under "metadata:"`,
		Field:    "metadata.name",
		Position: d.place(append(trail, cmp.Or(node.Get("metadata"), node.Get("kind"))), true),
	})
}

// reportDuplicates names the keys in this object that are written twice.
func (d *decoder) reportDuplicates(trail []*yamltree.Node) {
	if len(d.Duplicates) == 0 {
		return
	}
	var visit func(trail []*yamltree.Node, path object.Path)
	visit = func(trail []*yamltree.Node, path object.Path) {
		node := trail[len(trail)-1]
		i, found := slices.BinarySearchFunc(d.Duplicates, node.KeyOffset, func(a yamltree.Duplicate, offset int32) int { return cmp.Compare(a.Second, offset) })
		if found && !d.Duplicates[i].Same {
			first := int(d.Duplicates[i].First)
			d.object.Problems = append(d.object.Problems, object.Problem{
				Kind:     object.DuplicateKey,
				Message:  fmt.Sprintf("%q is written twice, so kubectl ignores the one on line %d", node.Key, d.span(first, first).Line),
				Help:     duplicateHelp(path),
				Field:    path,
				Position: d.place(trail, true),
			})
		}
		for i, child := range node.Children() {
			switch {
			case node.Kind == yamltree.Sequence:
				visit(append(trail, child), path.Index(i))
			case strings.Contains(child.Key, "."):
				visit(append(trail, child), path.Key(child.Key))
			default:
				visit(append(trail, child), path.Child(child.Key))
			}
		}
	}
	visit(slices.Clip(trail), "")
}

func duplicateHelp(path object.Path) string {
	switch {
	case path == "apiVersion" || path == "kind" || path == "metadata":
		return `if these are two objects, put a "---" line between them`
	case strings.HasSuffix(string(path), "].name"):
		return "if these are two items, start the second with a dash"
	default:
		return "remove one, or merge the two"
	}
}
