package manifest

import (
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kcheck-dev/kcheck/internal/base/text/placeholder"
	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// mend reports a value that its field cannot hold. If it is evident what was
// meant, it decodes that, so that the rest of the object can be checked.
func (d *decoder) mend(node *yamltree.Node, s *shape, target reflect.Value) bool {
	if d.encrypted && isEncrypted(node) {
		d.drop()
		return false
	}
	written := node.Value
	if node.Is(yamltree.Mapping) && len(node.Items) == 1 && node.Items[0].Is(yamltree.Null) {
		written = "{" + node.Items[0].Key + "}" // Without quotes, YAML takes {NAME} for a mapping.
	}
	if placeholder := placeholder.Find(written); placeholder != "" {
		if Confidential(d.trail()) {
			placeholder = "a variable"
		}
		d.report(placeholderProblem(d.label(), placeholder), false)
		d.drop()
		return false
	}
	if d.misplacedInMap(node) {
		d.drop()
		return false
	}
	problem, meant := d.diagnose(node, s)
	problem.Kind = object.WrongType
	if meant != nil && meant.IsScalar() && !Confidential(d.trail()) {
		problem.Meant, problem.Bare = meant.Value, meant.Kind != yamltree.String
	}
	d.report(problem, false)
	switch {
	case meant == nil:
	case s.form == listForm:
		return d.setList([]yamltree.Node{*meant}, s, target)
	case d.set(meant, s, target):
		return true
	}
	d.drop()
	return false
}

// drop notes that the value being decoded is left out.
func (d *decoder) drop() {
	const entryDepth = 3
	switch {
	case !d.inData():
		d.object.Partial = true
	case len(d.frames) == entryDepth && d.frames[entryDepth-1].shape != nil:
		d.object.Withheld = max(d.object.Withheld, object.ValuesWithheld)
	default:
		d.object.Partial, d.object.Withheld = true, object.KeysWithheld
	}
}

func placeholderProblem(label, placeholder string) object.Problem {
	return object.Problem{
		Kind:    object.Placeholder,
		Message: fmt.Sprintf("%s holds %s, which something must replace before this is applied", label, placeholder),
		Help:    "give kcheck the variable's value, or pipe the substituted manifest to kcheck -",
	}
}

// label names the value being decoded as its author would.
func (d *decoder) label() string {
	at, parent := d.frames[len(d.frames)-1], d.frames[len(d.frames)-2]
	switch parent.shape.form { //nolint:exhaustive // Only these have children.
	case listForm:
		return "an item of " + parent.node.Key
	case mapForm:
		return fmt.Sprintf("%q in %s", at.node.Key, parent.node.Key)
	default:
		return at.node.Key
	}
}

// diagnose words the fault, and gives the node that was meant, if evident.
func (d *decoder) diagnose(node *yamltree.Node, s *shape) (object.Problem, *yamltree.Node) {
	written, secret := node.Value, Confidential(d.trail())
	if node.Kind == yamltree.Number || node.Kind == yamltree.Bool {
		written = d.spelling(node)
	}
	found := kindNames[node.Kind]
	if node.IsScalar() && !secret {
		found = describe(node.Kind, written)
	}
	problem := object.Problem{Message: fmt.Sprintf("%s must be %s, not %s", d.label(), formNames[s.form], found)}
	var meant *yamltree.Node
	switch {
	case s.form == textForm && node.IsScalar():
		meant, problem.Help = &yamltree.Node{Kind: yamltree.String, Value: written}, "put it in quotes"
		if !secret {
			problem.Help += ": " + strconv.Quote(written)
		}
	case s.form == bytesForm:
		problem = d.notBase64(node)
	case s.form == quantityForm && node.IsScalar():
		problem.Help = quantityHelp(written)
	case s.form == integerForm || s.form == boolForm || s.form == intOrTextForm:
		meant, problem.Help = unquote(node, s)
	case s.form == listForm && node.Kind == yamltree.Mapping && s.elem.fits(node):
		meant, problem.Help = node, fmt.Sprintf(`start each item with a dash: "- %s: ..."`, firstKey(node))
	case s.form == customForm:
		problem.Help = "write it as 2024-01-31T12:00:00Z, or remove it"
	default:
		problem.Help = d.structureHelp(node, s)
	}
	return problem, meant
}

var (
	kindNames = [...]string{
		yamltree.Bool: "a boolean", yamltree.Number: "a number", yamltree.String: "text",
		yamltree.Mapping: "a mapping", yamltree.Sequence: "a list",
	}
	formNames = [...]string{
		textForm: "text", integerForm: "a whole number", boolForm: "true or false", bytesForm: "base64",
		quantityForm: "a quantity", intOrTextForm: "a whole number or text", customForm: "a date and time",
		listForm: "a list", mapForm: "a mapping", structForm: "a mapping",
	}
)

func describe(kind yamltree.Kind, written string) string {
	switch {
	case kind == yamltree.String:
		return fmt.Sprintf("the text %.60q", written)
	case kind == yamltree.Number:
		return "the number " + written
	case written == "true" || written == "false":
		return "the boolean " + written
	default:
		return written + ", which YAML reads as a boolean"
	}
}

func firstKey(node *yamltree.Node) string {
	if len(node.Items) == 0 {
		return "name"
	}
	return node.Items[0].Key
}

// unquote reads a quoted number or boolean as it would be read bare.
func unquote(node *yamltree.Node, s *shape) (*yamltree.Node, string) {
	if node.Kind == yamltree.String && !strings.ContainsAny(node.Value, "\n#") {
		tree, _ := new(yamltree.Parser).YAML("value: " + node.Value + "\n")
		if bare := tree.Root.Get("value"); bare != nil && s.fits(bare) && !strings.Contains(bare.Value, ".") {
			return bare, "remove the quotes"
		}
	}
	switch {
	case s.form == boolForm:
		return nil, "write true or false"
	case strings.HasSuffix(node.Key, "Port") && strings.Contains(node.Value, ":"):
		return nil, "write one port. There is no HOST:CONTAINER form as in Docker: a Service makes a port reachable"
	case node.Kind == yamltree.Number && !strings.Contains(node.Value, "."):
		return nil, "this number is too large for the field"
	default:
		return nil, "write digits only, with no unit or fraction"
	}
}

func (d *decoder) notBase64(node *yamltree.Node) object.Problem {
	problem := object.Problem{Message: d.label() + " is not base64", Help: "encode the value with base64"}
	if d.object.GVK.Kind == "Secret" {
		problem.Help = "move it to stringData, which takes plain text, or " + problem.Help
	}
	if node.Kind == yamltree.Number || node.Kind == yamltree.Bool {
		problem.Message = fmt.Sprintf("%s must be base64 text, not %s", d.label(), kindNames[node.Kind])
		problem.Help += ", and put it in quotes"
	}
	return problem
}

var sizePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^([0-9.]+) *([kmgtp])(?:i|b|ib)?$`)
})

func quantityHelp(written string) string {
	if match := sizePattern().FindStringSubmatch(written); match != nil {
		if match[2] == "m" && strings.HasSuffix(written, " m") {
			return fmt.Sprintf("did you mean %sm?", match[1])
		}
		if _, err := resource.ParseQuantity(match[1]); err == nil {
			return fmt.Sprintf("did you mean %s%si?", match[1], strings.ToUpper(match[2]))
		}
	}
	return "write a number with no space before its unit: 500m or 2 for CPU, 128Mi or 1Gi for memory and storage"
}

// structureHelp advises on a scalar, list or mapping where another belongs.
func (d *decoder) structureHelp(node *yamltree.Node, s *shape) string {
	_, hasName := s.fields["name"]
	_, hasValue := s.fields["value"]
	parent := d.frames[len(d.frames)-2]
	switch {
	case s.form == textForm && node.Key == "matchLabels":
		return fmt.Sprintf(`this kind has no matchLabels: write the labels directly under "%s:"`, parent.node.Key)
	case s.form == textForm && parent.shape.form == listForm && node.Kind == yamltree.Mapping:
		return "a colon and a space make YAML read it as a key: put the whole item in quotes"
	case s.form == textForm:
		return `write one value here. If the brackets, braces or lines are its text, put it in quotes or after "|"`
	case s.form == listForm && node.Kind == yamltree.Mapping && s.elem.goType.Name() == "EnvVar":
		return `write each variable as "- name: NAME", with "value: VALUE" below it`
	case s.form == listForm && node.Kind == yamltree.String && (node.Key == "command" || node.Key == "args"):
		return `write a list with one word in each item, such as ["sleep", "10"]`
	case s.form == listForm && node.Kind == yamltree.Mapping && s.elem.form == structForm:
		return fmt.Sprintf(`write a list of items such as "- %s: ..."`, s.elem.names[0])
	case s.form == listForm:
		return `put each item on a line of its own, after a dash and a space`
	case node.Kind == yamltree.Sequence:
		return "remove the dashes"
	case hasName && hasValue:
		return `write "- name: NAME", with "value: VALUE" below it`
	case s.goType.Name() == "ContainerPort":
		return `write "- containerPort: NUMBER"`
	case hasName && len(s.fields) <= 2:
		return `write "name:" before it`
	default:
		return `write "key: value" lines below it, indented, with a space after each colon`
	}
}
