package why

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/pull"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var stagesOfRules = map[check.Stage]stage{
	check.StageCreate: stageCreate, check.StageStorage: stageVolume, check.StageSchedule: stageSchedule, check.StageImage: stageImage,
}

// consult asks the rules for the causes of symptoms. Once a pod has a node, they
// judge the pod, which has its sidecars, its pull secrets and its platform.
// Before that they judge the workload, whose replicas compete for room.
func (e *exam) consult(symptoms []*symptom) {
	var placed, unplaced []*symptom
	for _, sym := range symptoms {
		switch {
		case sym.subject == nil:
		// A node may have a login or mirror of its own, so a pull gets its chance.
		case sym.stage == stageImage && sym.cause == slowStart:
		case sym.status == check.RolloutStuck && e.Now.Sub(sym.since) < brief.warning:
		case sym.pod != nil && sym.pod.Spec.NodeName != "":
			placed = append(placed, sym)
		default:
			unplaced = append(unplaced, sym)
		}
	}
	e.explain(e.Checker, placed, func(sym *symptom) object.Value { return sym.pod })
	e.explain(e.Checker, unplaced, func(sym *symptom) object.Value {
		if sym.pod != nil && (sym.outdated || workload.TemplateOf(sym.subject.Object) == nil) {
			return sym.pod
		}
		return sym.subject.Value
	})
	e.comparePulls(placed)
	for _, sym := range symptoms {
		e.noteArrival(sym)
	}
}

// ask runs the rules that predict any of the statuses.
func (e *exam) ask(whole *check.Checker, objects []*object.Object, statuses []check.Status) check.Result {
	if len(objects) == 0 {
		return check.Result{}
	}
	checker := *whole
	checker.Rules = slices.DeleteFunc(slices.Clone(checker.Rules), func(rule *check.Rule) bool {
		return !slices.ContainsFunc(rule.Predicts, func(status check.Status) bool { return slices.Contains(statuses, status) })
	})
	return checker.Check(e.ctx, &object.Scope{Objects: objects})
}

func (e *exam) explain(checker *check.Checker, symptoms []*symptom, judged func(*symptom) object.Value) {
	var objects []*object.Object
	var statuses []check.Status
	waiting := map[object.Value][]*symptom{}
	for _, sym := range symptoms {
		value := judged(sym)
		if waiting[value] == nil {
			objects = append(objects, object.Of(value))
		}
		waiting[value] = append(waiting[value], sym)
		statuses = append(append(statuses, sym.status), sym.also...)
	}
	slices.Sort(statuses)
	findings := e.ask(checker, objects, slices.Compact(statuses)).Findings
	slices.SortStableFunc(findings, func(a, b check.Finding) int { return cmp.Compare(b.Severity, a.Severity) })
	rules := check.ByName(e.Checker.Rules)
	for _, f := range findings {
		if f.Object == nil {
			continue
		}
		for _, sym := range waiting[f.Object.Value] {
			switch rule := rules[f.Rule]; {
			case sym.explained || !sym.fits(&f, rule):
			case f.Severity > check.Unverified:
				e.adopt(sym, &f, rule)
			// A rule's doubt adds nothing to a cause that the cluster has given in full,
			// and how kcheck's own request failed goes into the evidence.
			case sym.severity == check.Error && sym.giveUpAfter == 0 && f.Unknown != nil && !rule.Has(check.AboutOwnRequest):
				f.Object, f.Field = sym.subject.Object, ""
				e.addGap(f)
			}
		}
	}
}

// fits reports whether a prediction is about the failure that was seen.
func (sym *symptom) fits(f *check.Finding, rule *check.Rule) bool {
	switch {
	case f.Predicts != sym.status && !slices.Contains(sym.also, f.Predicts):
		return false
	case f.Container != "" && sym.container != "" && f.Container != sym.container:
		return false
	case sym.stage == stageSchedule || sym.stage == stageVolume && sym.status != check.FailedMount:
		return (rule.Stage == check.StageStorage) == (sym.stage == stageVolume) || rule.Has(check.AboutVolume)
	case sym.stage == stageProbe:
		return f.Predicts == check.Unhealthy && !mentions(string(f.Field), "Probe") || strings.Contains(string(f.Field), string(sym.field)) && sym.field != ""
	case sym.pull != nil && sym.pull.ofNode:
		// A pull that should never have begun fails in any way.
		return rule.Has(check.AboutLocalImage) || f.Severity == check.Error && !rule.Has(check.AboutLogin)
	}
	// A mere risk explains no wait.
	return sym.severity != 0 || f.Severity != check.Warning || sym.stage == stageVolume || sym.cause == rolloutStalled
}

// adopt takes a rule's account of the cause.
func (e *exam) adopt(sym *symptom, f *check.Finding, rule *check.Rule) {
	certain := f.Severity == check.Error
	if certain && sym.severity == 0 && (sym.stage != stageSchedule || !sym.firsthand) {
		sym.severity = check.Error
		if sym.status == creating || sym.status == check.RolloutStuck {
			sym.status, sym.stage = f.Predicts, cmp.Or(stagesOfRules[rule.Stage], stageContainer)
			if f.Predicts == check.FailedMount {
				sym.stage = stageVolume
			}
		}
	}
	// A claim that stays unbound bears out what the rule only suspects.
	if !certain && sym.cause == claimUnbound && sym.severity == 0 {
		sym.patience = patience{error: brief.warning}
	}
	if sym.help == readTheLog {
		sym.help = ""
	}
	if (certain || sym.cause == claimUnbound) && !sym.firsthand {
		sym.cause, sym.message, sym.help = cause(f.Rule), f.Message, cmp.Or(f.Help, sym.help)
	} else {
		sym.message, sym.help = sym.message+"; "+f.Message, lines(f.Help, sym.help)
	}
	if certain {
		sym.seen = none
	}
	if certain && rule.NeverHeals {
		if sym.giveUpAfter = atOnce; f.Absent != nil {
			sym.giveUpAfter = unlessItArrives
		}
	}
	sym.explained, sym.container = true, cmp.Or(sym.container, f.Container)
	if f.Object.Value == sym.subject.Value {
		sym.ruleField = f.Field
	} else {
		sym.field = relative(f.Field, sym.container)
	}
}

// relative takes a path in a pod to one in its container, or in its spec.
func relative(field object.Path, container string) object.Path {
	inSpec, _ := strings.CutPrefix(string(field), "spec.")
	list, inContainer, _ := strings.Cut(inSpec, "].")
	switch {
	case strings.HasPrefix(list, "containers[") || strings.HasPrefix(list, "initContainers["):
		return object.Path(inContainer)
	case container == "" && field.Within("spec"):
		return object.Path(inSpec)
	}
	return ""
}

// comparePulls looks at the failed pulls in which no rule finds a fault.
func (e *exam) comparePulls(symptoms []*symptom) {
	var scope object.Scope
	waiting := map[object.Value][]*symptom{}
	for _, sym := range symptoms {
		if sym.pull == nil || sym.explained {
			continue
		}
		if waiting[sym.pod] == nil {
			scope.Objects = append(scope.Objects, object.Of(sym.pod))
		}
		waiting[sym.pod] = append(waiting[sym.pod], sym)
	}
	if len(waiting) == 0 {
		return
	}
	for _, pod := range pull.Of(e.Checker.Facts(e.ctx, &scope)) {
		for _, own := range pod.Pulls {
			for _, sym := range waiting[pod.Workload.Object.Value] {
				if own.Image.ContainerName() == sym.container {
					e.comparePull(sym, own)
				}
			}
		}
	}
}
