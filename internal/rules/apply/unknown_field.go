package apply

import (
	"fmt"
	"slices"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/object/apis"
)

var unknownField = &check.Rule{
	Name:     "unknown-field",
	Stage:    check.StageApply,
	Predicts: []check.Status{check.Rejected},
	Summary:  "A field is misplaced, misspelt or unknown to the cluster.",
	Doc: "With kubectl, the API server refuses the whole object. Other tools, such as older versions of Helm, drop the field without a word, " +
		"so the setting has no effect.\n\n" +
		"A cluster may be newer than kcheck. So an unknown field is an error only if it is a real field at the wrong depth, looks like a typo of one, " +
		"is missing from the live cluster's schema, or if kcheck knows the cluster's version. Otherwise it is a warning.\n\n" +
		"A cluster may also be older. kcheck knows which release brought each recent field, and a live cluster's own schema has the last word. " +
		"That is fetched only in these two cases.",
	HoldsIfPartial: true,
	Check: func(pass *check.Pass) {
		minor := pass.Cluster.Target.Minor
		for problem, finding := range problems(pass, object.MisplacedField, object.MisspeltField, object.UnknownField) {
			if problem.Intended != "" {
				title := "move it to " + string(problem.Intended)
				if steps := problem.Intended.Steps(); problem.Kind == object.MisspeltField {
					title = "rename it to " + steps[len(steps)-1]
				}
				finding.Fix = &check.Fix{
					Title: title, Safe: problem.Kind == object.MisplacedField,
					Edits: []check.Edit{{Field: problem.Field, MoveTo: problem.Intended}},
				}
			}
			if minor == 0 || minor > object.KnownMinor {
				allowForNewerCluster(pass.Facts, problem, &finding)
			}
			pass.Report(finding)
		}
		if minor != 0 && minor < object.KnownMinor {
			reportTooNew(pass, minor)
		}
	},
}

func allowForNewerCluster(facts *check.Facts, problem object.Problem, finding *check.Finding) {
	lacking, known := notInSchema(facts, finding.Object)
	switch {
	case known && !slices.Contains(lacking, problem.Field):
		*finding = check.Finding{
			Object: finding.Object, Field: finding.Field, Position: finding.Position,
			Message: fmt.Sprintf("the cluster has the field %s, but kcheck does not know what it changes", problem.Field),
			Unknown: &cluster.Unknown{Cause: "the cluster has fields that are newer than kcheck", Remedy: "upgrade kcheck"},
		}
	case problem.Kind != object.UnknownField:
	case known:
		finding.Help = "remove it: the cluster's own schema does not have it either"
	default:
		finding.Doubts |= check.DependsOnCluster
		finding.Help = fmt.Sprintf("remove it, unless the cluster is newer than Kubernetes 1.%d, the last that this kcheck knows", object.KnownMinor)
	}
}

func reportTooNew(pass *check.Pass, minor int) {
	for _, o := range sent(pass.Facts) {
		fields := apis.NewerThan(minor, o.AsWritten())
		if len(fields) == 0 || o.LocalConfig() {
			continue
		}
		lacking, known := notInSchema(pass.Facts, o)
		for _, field := range fields {
			if (!known || slices.Contains(lacking, field.Path)) && !undecoded(o, field.Path) {
				pass.Report(check.Finding{
					Object: o, Field: field.Path,
					Message: fmt.Sprintf("this cluster runs Kubernetes 1.%d, which does not have the field %s", minor, field.Path),
					Help:    fmt.Sprintf("remove it, or upgrade the cluster: the field came in 1.%d", field.Minor),
				})
			}
		}
	}
}

// notInSchema lists the object's fields that the live cluster does not have.
func notInSchema(facts *check.Facts, o *object.Object) (fields []object.Path, known bool) {
	server, live := facts.Cluster.Target.Source.(cluster.Server)
	if !live || o == nil || facts.Cluster.Target.Supposed {
		return nil, false
	}
	schema, err := server.Schema(facts.Context, o.GVK.GroupVersion())
	if err != nil {
		return nil, false
	}
	return schema.Lacks(o)
}
