package flux

import (
	"bytes"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/fluxcd/pkg/envsubst"
	"sigs.k8s.io/yaml"

	"github.com/kcheck-dev/kcheck/internal/load/recipe"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// variables are those of a Kustomization's postBuild.
type variables struct {
	known map[string]string
	// hidden have values that kcheck does not have or does not use. They stay placeholders.
	hidden map[string]bool
	// open means that there may be further ones.
	open bool
}

func (r *reading) substitution() *recipe.Obstacle {
	settings := r.spec.Get("postBuild")
	if !settings.Has() {
		return nil
	}
	v := variables{known: map[string]string{}, hidden: map[string]bool{}}
	var obstacle *recipe.Obstacle
	for _, from := range settings.Items("substituteFrom") {
		ref := object.Ref{Kind: from.Text("kind"), Namespace: r.object.Namespace(), Name: from.Text("name")}
		found, absent := r.Find(ref)
		if absent && !from.True("optional") {
			obstacle = recipe.Absent(from.Get("name"), fmt.Sprintf("it takes variables from %s, which does not exist", ref), "add it, or mark it optional")
		}
		v.add(found, absent)
	}
	maps.Copy(v.known, settings.TextMap("substitute"))
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(v.known)), slices.Sorted(maps.Keys(v.hidden))) {
		if !variableName().MatchString(name) {
			obstacle = recipe.Refused(settings.Get("substitute", name).Or(settings.Get("substituteFrom")),
				fmt.Sprintf("%q cannot be the name of a variable", name), "use only letters, digits and underscores, and start with no digit")
		}
	}
	maps.Copy(v.known, r.Variables)
	if len(v.known)+len(v.hidden) > 0 || v.open || settings.Text("substituteStrategy") == "Always" {
		r.recipe.Rewrites = append(r.recipe.Rewrites, v.rewrite)
	}
	return obstacle
}

func (v *variables) add(from *object.Object, absent bool) {
	v.open = v.open || from == nil && !absent || from != nil && from.Withheld == object.KeysWithheld
	for name, value := range recipe.Data(from) {
		// A Secret's values are not used, lest a message quote one.
		if from.GVK.Kind == "Secret" || from.Withheld != object.NothingWithheld {
			v.hidden[name] = true
			delete(v.known, name)
		} else {
			v.known[name] = value
		}
	}
}

// rewrite works on the text that kustomize writes, in which "${PORT}" has lost its quotes.
func (v *variables) rewrite(o *object.Object) ([]byte, *recipe.Obstacle) {
	const switchKey = "kustomize.toolkit.fluxcd.io/substitute"
	disabled := o.Value.GetLabels()[switchKey] == "disabled" || o.Value.GetAnnotations()[switchKey] == "disabled"
	if disabled || o.Withheld != object.NothingWithheld || !bytes.Contains(o.JSON, []byte("${")) && !bytes.Contains(o.JSON, []byte("$$")) {
		return nil, nil
	}
	text, err := yaml.JSONToYAML(o.JSON)
	if err != nil {
		return nil, nil
	}
	result, lacking, err := v.expand(string(text))
	if err != nil {
		return nil, recipe.Refused(o.Source, fmt.Sprintf("Flux cannot substitute variables in %s, which has a ${...} that it does not understand", o.Ref()),
			"write $${ for a literal ${, or annotate the object with "+switchKey+": disabled")
	}
	if lacking == "" {
		return []byte(result), nil
	}
	obstacle := recipe.Refused(o.Source, fmt.Sprintf("%s uses the variable %s, which has no value", o.Ref(), lacking),
		fmt.Sprintf("set it under postBuild, give it a default as in ${%[1]s:=x}, or write $${%[1]s} if it is not meant for Flux", lacking))
	obstacle.Doubt = "Flux 2.9 and later refuse that by default. Earlier releases put in an empty text."
	return []byte(result), obstacle
}

var variableName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z_]\w*$`) })

var reference = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$\$|\$\{#?([A-Za-z_]\w*)(:?[-=])?([^}$]*)(\}?)`) })

// unset is a name that no variable has.
const unset = "KCHECK_UNSET_VARIABLE"

func (v *variables) isUnknown(name string) bool {
	_, known := v.known[name]
	return !known && (v.hidden[name] || v.open)
}

// expand also names a variable that has neither a value nor a default, if there is one.
func (v *variables) expand(text string) (result, lacking string, err error) {
	text = reference().ReplaceAllStringFunc(text, func(written string) string {
		parts := reference().FindStringSubmatch(written)
		name, operator, argument, end := parts[1], parts[2], parts[3], parts[4]
		_, notNumber := strconv.ParseFloat(argument, 64)
		// A placeholder is text, and would turn a switch on.
		typed := notNumber == nil || argument == "true" || argument == "false"
		switch {
		case name == "" || !v.isUnknown(name):
			return written
		case operator != "" && (!v.hidden[name] || typed):
			return "${" + unset + operator + argument + end
		case end != "":
			return "${" + name + "}" // What is done to a value must not mangle its placeholder.
		}
		return written
	})
	strict := true
	valueOf := func(name string) (string, bool) {
		if name != unset && v.isUnknown(name) {
			return "${" + name + "}", true
		}
		value, known := v.known[name]
		if !known && strict {
			lacking = name
		}
		return strings.ReplaceAll(value, "\n", ""), known || !strict
	}
	if result, err = envsubst.Eval(text, valueOf); err == nil {
		return result, "", nil
	}
	strict = false
	result, err = envsubst.Eval(text, valueOf)
	return result, strings.TrimPrefix(lacking, unset), err
}
