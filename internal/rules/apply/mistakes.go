package apply

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/apply"
	"github.com/kcheck-dev/kcheck/internal/model/apiserver/dryrun"
	"github.com/kcheck-dev/kcheck/internal/model/apiserver/validate"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// A StatefulSet's template is stored unchecked by older clusters.
var validationStatuses = []check.Status{check.Rejected, check.FailedCreate}

func reportMistakes(pass *check.Pass) { mistakes.Of(pass.Facts).Report(pass) }

// mistakes validates each object once, for all the rules that name a kind of mistake.
var mistakes = check.NewAnalysis(func(facts *check.Facts) check.Verdicts {
	verdicts := check.Verdicts{}
	for _, o := range facts.Scope.Objects {
		verdicts.AddAll(facts.Survive(validate.InvalidValue, func() { verdicts.AddAll(mistakesIn(facts, o)) }))
	}
	return verdicts
})

func mistakesIn(facts *check.Facts, o *object.Object) []check.Finding {
	change := facts.Cluster.Change(o)
	options := validate.Options{
		Minor: facts.Cluster.Target.Minor, PlaceholdersFilled: facts.Scope.PlaceholdersFilled, Method: change.Method,
		Update: change.Action == apply.Update, MayBeUpdate: change.Unknown != nil || facts.Cluster.Target.Origin == cluster.None,
	}
	found := validate.Object(change.Sent, options)
	if len(found) == 0 || o.LocalConfig() {
		return nil
	}
	found = slices.DeleteFunc(found, func(f check.Finding) bool { return accepted(facts, o, &f) || undecoded(o, f.Field) })
	for i := range found {
		found[i].Object = o
	}
	if change.Action == apply.Update && change.Before.GVK == o.GVK {
		compareWithLive(change, found, options)
	}
	return found
}

// accepted reports that the API server has let the object pass.
func accepted(facts *check.Facts, o *object.Object, f *check.Finding) bool {
	// A dry run allocates no node port, and so checks none.
	return f.Predicts == check.Rejected && (o.Validated || dryrun.Accepts(facts, o) && !strings.HasSuffix(string(f.Field), ".nodePort"))
}

func undecoded(o *object.Object, field object.Path) bool {
	return slices.ContainsFunc(o.Problems, func(p object.Problem) bool {
		return p.Kind != object.DuplicateKey && p.Field != "" && field.Within(p.Field)
	})
}

// compareWithLive tells the mistakes that the cluster has taken before, and those that only the merge brings about.
func compareWithLive(change cluster.Change, found []check.Finding, options validate.Options) {
	among := func(all []check.Finding, f *check.Finding) bool {
		return slices.ContainsFunc(all, func(other check.Finding) bool { return other.Message == f.Message })
	}
	alone := validate.Object(change.Written, options)
	options.Method = apply.Method{}
	before, byAnyTool := validate.Object(change.Before, options), validate.Object(change.Written, options)
	for i := range found {
		f := &found[i]
		lacking := f.Rule == validate.MissingField || f.Rule == validate.MountWithoutVolume
		switch {
		case f.Predicts != check.Rejected:
		case among(before, f) && !lacking:
			f.Doubt(check.NotYet, "The live object has this too, so it may fail only on a first install.")
		case lacking && change.ReducedBefore() && !among(alone, f):
			f.Doubt(check.Inferred, "The snapshot holds only a part of the live object.")
		case change.Merged() && !among(alone, f):
			blameMerge(change, f)
		}
		if change.MethodGuessed && !among(byAnyTool, f) {
			f.Doubt(check.Inferred, "This holds if Helm 4 installed the release. Say which did with --tool helm3 or --tool helm4.")
		}
	}
}

func blameMerge(change cluster.Change, f *check.Finding) {
	o, tool := change.Written, change.Method.Describe()
	leftover, found := change.LeftoverNear(f.Field)
	if !found {
		f.Help += fmt.Sprintf("\nThe manifest alone is valid. This comes of merging it with the live %s.", o.GVK.Kind)
		return
	}
	f.Message, f.Fix = "after the merge with the live "+o.GVK.Kind+", "+f.Message, nil
	origin := "is a default that nobody owns"
	if leftover.Owner.Manager != "" {
		origin = "was set by " + leftover.Owner.String()
	} else if change.Method.Merging != apply.ServerSide {
		origin = "was not set by the last apply"
	}
	remedy := "Remove it from the live object first:\n  " + kubectlOn("edit", o)
	if parent, isStrategy := strings.CutSuffix(string(leftover.Field), ".rollingUpdate"); isStrategy {
		// Removing it alone would only bring the default back.
		field, kind := strings.TrimPrefix(parent, "spec."), map[string]string{"spec.strategy": "Recreate", "spec.updateStrategy": "OnDelete"}[parent]
		remedy = fmt.Sprintf("Change the live object once:\n  %s -p '{\"spec\": {%q: {\"type\": %q, \"rollingUpdate\": null}}}'",
			kubectlOn("patch", o), field, kind)
	}
	f.Help = fmt.Sprintf("%s %s, so %s keeps it. %s", leftover.Field, origin, tool, remedy)
	if change.Estimated {
		f.Doubt(check.Inferred, "kcheck could not see what the last release set.")
	}
}

// kubectlOn writes a command on a live object, whose name is therefore a valid one.
func kubectlOn(verb string, o *object.Object) string {
	command := fmt.Sprintf("kubectl %s %s %s", verb, strings.ToLower(o.GVK.Kind), o.Name())
	if o.Namespace() != "" {
		command += " -n " + o.Namespace()
	}
	return command
}
