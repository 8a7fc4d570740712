package check

import (
	"slices"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/object"
)

// dropAfterRejection leaves out what later stages make of a part of a manifest
// that the API server refuses. Their findings on other parts have causes of their
// own, and stay.
func dropAfterRejection(rules []*Rule, findings []Finding) []Finding {
	if !slices.ContainsFunc(findings, func(f Finding) bool { return f.Predicts == Rejected && f.Severity == Error }) {
		return findings
	}
	named := ByName(rules)
	rejected, parts, missing := map[*object.Object]bool{}, map[*object.Object][]object.Path{}, map[object.Ref]bool{}
	spoilt := map[object.Ref]bool{}
	for _, f := range findings {
		if f.Predicts != Rejected || f.Severity != Error || f.Object == nil || named[f.Rule].LastResort {
			continue
		}
		rejected[f.Object] = true
		switch {
		case named[f.Rule].Stage != StageApply:
		case f.Absent != nil:
			missing[caseless(*f.Absent)] = true
		case f.Field == "apiVersion" || f.Field == "kind":
			missing[caseless(f.Ref())] = true
		case named[f.Rule].NeverHeals:
			parts[f.Object] = append(parts[f.Object], partOf(f.Field))
			spoilt[f.Ref()] = spoilt[f.Ref()] || !f.Field.Within("metadata")
		}
	}
	return slices.DeleteFunc(findings, func(f Finding) bool {
		if rule := named[f.Rule]; rule.Stage == StageApply {
			return rule.LastResort && rejected[f.Object]
		}
		if f.Absent != nil && (missing[caseless(*f.Absent)] || missing[object.Ref{Kind: "namespace", Name: f.Absent.Namespace}]) {
			return true
		}
		if f.Needs != nil && spoilt[*f.Needs] {
			return true
		}
		return slices.ContainsFunc(parts[f.Object], func(part object.Path) bool { return f.Field.Within(part) || part.Within(f.Field) })
	})
}

func caseless(ref object.Ref) object.Ref {
	ref.Kind = strings.ToLower(ref.Kind)
	return ref
}

// partOf widens a field to the block whose meaning it spoils.
func partOf(field object.Path) object.Path {
	for _, block := range []string{".affinity", ".tolerations", ".topologySpreadConstraints",
		".resources", ".ports", ".accessModes", ".valueFrom", "Probe", ".backend"} {
		if at := strings.Index(string(field), block); at >= 0 {
			return field[:at+len(block)]
		}
	}
	return field
}
