package flux

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/load/helm"
	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
	"github.com/kcheck-dev/kcheck/internal/load/recipe"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// values gives the layers in Flux's order: those of valuesFrom, and then the inline values.
func (r *reading) values() (layers []recipe.Values, obstacle *recipe.Obstacle) {
	var winners []recipe.Values
	isFirst := true
	for _, from := range r.spec.Items("valuesFrom") {
		layer, failure := r.valuesFrom(from)
		if path := from.Text("targetPath"); path != "" && len(layer) > 0 {
			if changesInlineValues(path, isFirst, r.spec.Get("values"), layers) {
				winners = append(winners, layer...)
			} else if r.spec.Get("values").Has(strings.Split(path, ".")...) {
				r.recipe.Disputed = append(r.recipe.Disputed, losesToInline(from.Get("targetPath")))
			}
			isFirst = false
		}
		layers, obstacle = append(layers, layer...), cmp.Or(obstacle, failure)
	}
	return slices.Concat(layers, r.Inline(r.spec.Get("values")), winners), obstacle
}

func losesToInline(path recipe.Field) recipe.Obstacle {
	obstacle := recipe.Refused(path, path.Text()+" is set both here and under values", "remove one of the two")
	obstacle.Doubt = "Flux's manual says that a targetPath wins over inline values, but here its code lets the inline one win."
	return *obstacle
}

// changesInlineValues reports whether a value with a target path wins over the inline ones. Flux lays those on
// top at the end, but sets this one in a merge that shares their lists, and their maps that no earlier layer has.
func changesInlineValues(path string, isFirst bool, inline recipe.Field, earlier []recipe.Values) bool {
	steps := strings.Split(path, ".")
	for end := 1; end < len(steps) && isFirst; end++ {
		hasMap := func(layer recipe.Values) bool {
			return recipe.Parse(layer.Text, nil).Get(steps[:end]...).Node.Is(yamltree.Mapping)
		}
		if inline.Get(steps[:end]...).Node.Is(yamltree.Mapping) && !slices.ContainsFunc(earlier, hasMap) {
			return true
		}
	}
	return strings.Contains(path, "[")
}

func (r *reading) valuesFrom(from recipe.Field) ([]recipe.Values, *recipe.Obstacle) {
	ref, key := object.Ref{Kind: from.Text("kind"), Namespace: r.object.Namespace(), Name: from.Text("name")}, cmp.Or(from.Text("valuesKey"), "values.yaml")
	found, absent := r.Find(ref)
	data := recipe.Data(found)
	text, hasKey := data[key]
	keyAbsent := found != nil && !hasKey && found.Withheld != object.KeysWithheld
	switch {
	case from.True("optional") && (found == nil || keyAbsent):
		r.recipe.Guessed = r.recipe.Guessed || found == nil && !absent
		return nil, nil
	case absent:
		return nil, recipe.Absent(from.Get("name"), fmt.Sprintf("it takes values from %s, which does not exist", ref), "add it, or mark it optional")
	case keyAbsent:
		return nil, recipe.Absent(from.Get("valuesKey").Or(from.Get("name")), fmt.Sprintf("it takes values from the key %q, which %s does not have", key, ref),
			"set valuesKey to one that it has: "+suggest.List(slices.Sorted(maps.Keys(data)), 5))
	}
	readable := found != nil && found.Withheld == object.NothingWithheld
	var layer helm.Values
	switch {
	case readable && ref.Kind == "ConfigMap" && from.Has("targetPath"):
		layer = setting(from, text)
	case readable && ref.Kind == "ConfigMap":
		layer = helm.Values{Text: []byte(text), Source: r.ContentOf(found, key, from)}
	case from.Has("targetPath"):
		r.recipe.Guessed = true
		layer = recipe.TextSetting(from.Text("targetPath"), recipe.Hidden, from).Values
	default:
		reason := fmt.Sprintf("it takes values from %s, which kcheck does not have", ref)
		if readable {
			reason = fmt.Sprintf("it takes values from %s, and kcheck uses no Secret's values", ref)
		}
		unseen := recipe.Unverified(from.Get("name"), reason, "give each secret value an entry of its own, with a targetPath")
		if ref.Kind == "ConfigMap" {
			unseen.Remedy = "check the folder that holds it too, or pass --cluster"
		}
		r.recipe.Unseen = append(r.recipe.Unseen, *unseen)
		layer = helm.Values{Text: recipe.Masked([]byte(text)), Source: recipe.Whole{Of: from}}
	}
	return []recipe.Values{{Values: layer}}, nil
}

// setting reads a value as --set does, or as text if it is literal or in quotes.
func setting(from recipe.Field, value string) helm.Values {
	quoted := func(mark string) bool { return strings.HasPrefix(value, mark) && strings.HasSuffix(value, mark) }
	layer := helm.Values{Source: recipe.Whole{Of: from}}
	switch {
	case from.True("literal"):
		value, layer.AsString = recipe.Literal.Replace(value), true
	case quoted(`'`), quoted(`"`):
		value, layer.AsString = strings.Trim(value, `'"`), true
	}
	layer.Set = from.Text("targetPath") + "=" + value
	return layer
}
