package start

import (
	"fmt"
	"slices"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/launch"
	"github.com/kcheck-dev/kcheck/internal/model/launch/heap"
)

const nameHeapSettingInvalid = "heap-setting-invalid"

var heapSettingInvalid = &check.Rule{
	Name:     nameHeapSettingInvalid,
	Stage:    check.StageStart,
	Predicts: []check.Status{check.CrashLoopBackOff},
	Summary:  "A language runtime refuses its memory setting.",
	Doc: "Each runtime has its own units, and none takes those of Kubernetes. `-Xmx512Mi`, `-Xmx1.5g`, an `-Xms` above `-Xmx`, " +
		"`--max-old-space-size=512Mi` and `GOMEMLIMIT=512Mi` all end the program at its start. " +
		"Settings come from the command line and from the variables of both the pod and the image.\n\n" +
		"It is an error if the container evidently runs that runtime: its command names it, " +
		"or the image sets a variable such as `JAVA_HOME` and runs its own start script. Otherwise it is a warning, as it is for `JAVA_OPTS`, " +
		"which only scripts pass on.",
	NeverHeals: true,
	Check:      reportVerdicts,
}

// invalidHeap reports whether the runtime refuses one of its options.
func (j *containerWalk) invalidHeap(r *runtime, options []option, complete bool) bool {
	refuse := func(o option, message, help string) bool {
		finding := check.Finding{Rule: nameHeapSettingInvalid, Field: o.field, Message: message, Help: help}
		if o.unsure || !j.evidently(r) {
			finding.Doubt(check.Inferred, "It does no harm if the setting never reaches "+r.name+".")
		}
		j.add(finding)
		return true
	}
	for _, o := range options {
		// A size that is only too small does no harm once it is overridden.
		if o.Fault == "" || o.Bytes > 0 && (!complete || o != last(options, o.Kind)) {
			continue
		}
		help := "correct it, or remove it"
		if o.Meant != "" {
			help = "write " + o.Meant
		}
		return refuse(o, fmt.Sprintf("%s refuses %s: %s", r.name, o, o.Fault), help)
	}
	initial, maximum := last(options, heap.Initial), last(options, heap.Maximum)
	if !complete || maximum.Bytes == 0 || initial.Bytes <= maximum.Bytes {
		return false
	}
	// What a shell fills in may override either.
	initial.unsure = initial.unsure || maximum.unsure || slices.ContainsFunc(j.Command.Effective(), func(w launch.Word) bool { return w.Unknown }) ||
		!slices.Contains(r.programs, j.Command.Effective().Program())
	return refuse(initial, fmt.Sprintf("%s refuses an initial heap, %s, above the maximum, %s", r.name, initial, maximum), "lower the one, or raise the other")
}
