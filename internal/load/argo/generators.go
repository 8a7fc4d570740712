package argo

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kcheck-dev/kcheck/internal/load/recipe"
)

// parameters make one Application. Without Go templates they are flat, and all text.
type parameters struct {
	values map[string]any
	// origins are where they are written, the winning one first.
	origins []recipe.Field
	files   []string
}

func (e *expansion) generate(generator recipe.Field) (all []parameters) {
	for _, kind := range generator.Items() {
		switch kind.Node.Key {
		case "selector":
		case "list":
			all = append(all, e.list(kind)...)
		case "git":
			all = append(all, e.git(kind)...)
		case "clusters":
			all = append(all, e.clusters(kind)...)
		case "matrix":
			all = append(all, e.matrix(kind)...)
		case "merge":
			all = append(all, e.merge(kind)...)
		default:
			e.cannot(kind, fmt.Sprintf("its %s generator asks a service that kcheck does not call", kind.Node.Key),
				"run kcheck on the folders and charts that it deploys")
		}
	}
	if len(all) > maxApplications {
		e.cannot(generator, fmt.Sprintf("it makes more than the limit of %d Applications", maxApplications), "split it")
		return nil
	}
	selector := generator.Get("selector")
	return slices.DeleteFunc(all, func(p parameters) bool { return selector.Has() && !selects(selector, flatText(p.values)) })
}

// selects takes any text for a value, as Argo CD does, where Kubernetes would refuse some.
func selects(field recipe.Field, set map[string]string) bool {
	var selector metav1.LabelSelector
	_ = json.Unmarshal(field.JSON(), &selector) // What is malformed selects all.
	for key, value := range selector.MatchLabels {
		if !labels.Set(set).Has(key) || set[key] != value {
			return false
		}
	}
	return !slices.ContainsFunc(selector.MatchExpressions, func(term metav1.LabelSelectorRequirement) bool {
		value, has := set[term.Key]
		in := has && slices.Contains(term.Values, value)
		return !map[metav1.LabelSelectorOperator]bool{"In": in, "NotIn": !in, "Exists": has, "DoesNotExist": !has}[term.Operator]
	})
}

// flatText names each scalar by its path, with dots.
func flatText(values map[string]any) map[string]string {
	flat := map[string]string{}
	var add func(prefix string, value any)
	add = func(prefix string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for key, entry := range value {
				add(prefix+key+".", entry)
			}
		case map[string]string:
			add(prefix, generic(value))
		case []any:
			for i, item := range value {
				add(prefix+strconv.Itoa(i)+".", item)
			}
		default:
			flat[strings.TrimSuffix(prefix, ".")] = fmt.Sprint(value)
		}
	}
	add("", values)
	return flat
}

func generic(texts map[string]string) map[string]any {
	values := make(map[string]any, len(texts))
	for key, text := range texts {
		values[key] = text
	}
	return values
}

// inDialect flattens values, unless the set uses Go templates.
func (e *expansion) inDialect(values map[string]any) map[string]any {
	if e.engine != nil {
		return values
	}
	return generic(flatText(values))
}

// withValues adds a generator's own values, which may use its parameters.
func (e *expansion) withValues(p parameters, generator recipe.Field) parameters {
	if !generator.Has("values") {
		return p
	}
	filled, err := e.fill(generator.Get("values").Node.Map(), p.values)
	if err != nil {
		e.cannot(generator.Get("values"), "a generator's values fail: "+err.Error(), "check it with argocd appset generate")
	}
	maps.Copy(p.values, e.inDialect(map[string]any{"values": filled}))
	p.origins = append(p.origins, generator)
	return p
}

func (e *expansion) list(generator recipe.Field) (all []parameters) {
	fromText := recipe.Parse([]byte(generator.Text("elementsYaml")), recipe.Whole{Of: generator.Get("elementsYaml")})
	for _, element := range append(generator.Items("elements"), fromText.Items()...) {
		all = append(all, parameters{values: e.inDialect(element.Node.Map()), origins: []recipe.Field{element}})
	}
	return all
}

func (e *expansion) clusters(generator recipe.Field) (all []parameters) {
	clusters, complete := knownClusters(e.Reader)
	selector := generator.Get("selector")
	selective := len(selector.Items("matchLabels"))+len(selector.Items("matchExpressions")) > 0
	if !complete && len(clusters) == 0 {
		e.cannot(generator, "it deploys to the clusters that Argo CD knows, and the input has no Secret of one",
			"check the folder with those Secrets too, or pass --cluster")
	}
	if !selective && !slices.ContainsFunc(clusters, func(c cluster) bool { return c.server == ownServer }) {
		clusters = append(clusters, cluster{name: ownName, server: ownServer})
	}
	var list []any
	for _, c := range clusters {
		if !selects(selector, c.labels) {
			continue
		}
		// A template that asks for a label which a cluster lacks gets "" from a map of texts.
		metadata := map[string]any{"labels": c.labels, "annotations": c.annotations}
		p := e.withValues(parameters{values: e.inDialect(map[string]any{
			"name": c.name, "nameNormalized": normalize(c.name), "server": c.server, "project": c.project, "metadata": metadata,
		})}, generator)
		all, list = append(all, p), append(list, p.values)
	}
	if generator.True("flatList") && len(list) > 0 {
		return []parameters{{values: map[string]any{"clusters": list}}}
	}
	return all
}

// matrix lets the second generator use the parameters of the first.
func (e *expansion) matrix(generator recipe.Field) (all []parameters) {
	pair := generator.Items("generators")
	if len(pair) != 2 {
		e.note(recipe.Refused(generator.Get("generators"), "a matrix takes exactly two generators", "nest a second matrix in the first"))
		return nil
	}
	for _, first := range e.generate(pair[0]) {
		filled, err := e.fill(pair[1].Node.Map(), first.values)
		if err != nil {
			e.cannot(pair[1], "a generator fails: "+err.Error(), "check it with argocd appset generate")
			return nil
		}
		text, _ := json.Marshal(filled) // It came from JSON.
		for _, second := range e.generate(recipe.Parse(text, pair[1])) {
			all = append(all, combine(second, first))
		}
		if len(all) > maxApplications {
			break
		}
	}
	return all
}

func combine(below, above parameters) parameters {
	values := map[string]any{}
	mergeInto(values, below.values, false)
	mergeInto(values, above.values, false)
	return parameters{values: values, origins: slices.Concat(above.origins, below.origins), files: slices.Concat(above.files, below.files)}
}

// merge keeps the first generator's parameters, and lays those with the same keys over them.
func (e *expansion) merge(generator recipe.Field) (all []parameters) {
	keyOf := func(p parameters) string {
		flat, key := flatText(p.values), ""
		for _, name := range generator.Texts("mergeKeys") {
			key += strconv.Quote(flat[name])
		}
		return key
	}
	places, obstacles := map[string]int{}, len(e.obstacles)
	for i, child := range generator.Items("generators") {
		for _, p := range e.generate(child) {
			if at, known := places[keyOf(p)]; i == 0 {
				places[keyOf(p)], all = len(all), append(all, p)
			} else if known {
				all[at] = combine(all[at], p)
			}
		}
		if i == 0 {
			obstacles = len(e.obstacles)
		}
	}
	if len(e.obstacles) > obstacles {
		return nil // What would override the parameters is not known.
	}
	return all
}
