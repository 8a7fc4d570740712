package rehearse

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/lastwords"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/rehearse/plan"
	"github.com/kcheck-dev/kcheck/internal/rehearse/stage"
	"github.com/kcheck-dev/kcheck/internal/rules/rehearsal"
)

// edit changes a copy of the pod, and of the container that failed.
type edit func(*corev1.PodSpec, *corev1.Container)

// relaxation is one setting without which the pod is run again.
type relaxation struct {
	// suspect means that the way in which it failed points here.
	suspect bool
	// plain means that only this setting causes such a failure, so that getting past it is proof enough.
	plain bool
	// weak means that it changes what the program does, so that a pass shows where the cause is, and proves no more.
	weak  bool
	field object.Path
	// because completes "it exits, because ...", and with "... it was ready".
	because, with, help string
	edit                edit
	// mend tries to find a fix, given the run that passed.
	mend func(*run)
	// writes means that mend needs to know where that run wrote.
	writes bool
}

func (q *inquest) try(change edit, writes bool) *run {
	writer := ""
	if writes {
		writer = q.container.Name
	}
	return q.run(plan.Edited(q.Workload, q.container.Name, change), writer)
}

// relaxSuspects tries the settings that the failure points at.
func (q *inquest) relaxSuspects() bool {
	return slices.ContainsFunc(q.relaxations(), func(r relaxation) bool { return r.suspect && q.relax(r) })
}

// relaxOthers tries the rest, for a crash that gives no clue. Waiting out a probe for each would take too long.
func (q *inquest) relaxOthers() bool {
	const most = 6
	others := slices.DeleteFunc(q.relaxations(), func(r relaxation) bool { return r.suspect })
	waits := q.failure.Kind == stage.NeverReady || q.failure.Kind == stage.NeverEnds
	explained := len(q.first.Met(stage.OutOfReach)) > 0 && q.first.log.Shows(lastwords.Network)
	return !waits && !explained && slices.ContainsFunc(others[:min(len(others), most)], q.relax)
}

// relax runs the pod without one setting, and words the finding if that gets it past the failure.
func (q *inquest) relax(r relaxation) bool {
	if !q.hasTime() && !r.plain {
		return false
	}
	second := q.try(r.edit, r.writes)
	further := r.suspect && !r.weak && second.Failure != nil &&
		(second.Failure.Container.Name != q.container.Name || second.Failure.Kind != q.failure.Kind || !second.log.SameAs(q.first.log))
	if !second.Passed() && !further {
		return false
	}
	finding := &q.finding
	finding.Field, finding.Message, finding.Help = r.field, finding.Message+", because "+r.because, r.help
	if further {
		q.note("with %s it got further, and then failed in another way", r.with)
		q.quote("then it said: ", second.log)
		// A program that cannot reach something may fail again while it reports that.
		q.proven = r.plain && len(q.first.Met(stage.OutOfReach)) == 0
		return true
	}
	if second.State == stage.Finished || q.container.Role != workload.Regular {
		q.note("with %s the pod was %s %s", r.with, second.State, seconds(second.After))
	} else {
		q.note("with %s it was %s %s", r.with, second.State, seconds(second.After))
	}
	q.proven = !r.weak
	if r.mend != nil {
		r.mend(second)
	}
	return true
}

// relaxations lists the settings that the container has, the likelier causes first.
func (q *inquest) relaxations() []relaxation {
	c, log := q.failure.Container, q.first.log
	denied := log.Shows(lastwords.Permission)
	security := q.container.Path.Child("securityContext")
	var all []relaxation
	if c.Memory > 0 {
		all = append(all, q.moreMemory())
	}
	if c.ReadOnlyRoot {
		all = append(all, relaxation{
			suspect: log.Shows(lastwords.ReadOnly), plain: true, field: security.Child("readOnlyRootFilesystem"), writes: true,
			because: "its root file system is read-only", with: "a writable root", help: "mount an emptyDir at each folder that it writes to",
			edit: func(_ *corev1.PodSpec, c *corev1.Container) { c.SecurityContext.ReadOnlyRootFilesystem = nil }, mend: q.mendWithScratch,
		})
	}
	if q.first.pod.Sysctls[plan.LowestPort] != "0" && log.Shows(lastwords.LowPort) {
		all = append(all, q.lowPorts())
	}
	if slices.ContainsFunc(plan.DefaultCapabilities, func(name string) bool { return !slices.Contains(c.Capabilities, name) }) {
		all = append(all, relaxation{
			suspect: denied, field: security.Child("capabilities.drop"), because: "it needs a capability that is dropped", with: "the default capabilities",
			help: "add back those that it needs, or use an image that is made to run without",
			edit: func(_ *corev1.PodSpec, c *corev1.Container) { c.SecurityContext.Capabilities.Drop = nil }, mend: q.mendCapabilities,
		})
	}
	if c.User != "" {
		all = append(all, q.ownUser())
	}
	if c.NoNewRights {
		all = append(all, relaxation{
			suspect: denied, field: security.Child("allowPrivilegeEscalation"), because: "it may not gain privileges", with: "privilege escalation allowed",
			help: "it runs a program that is setuid or has file capabilities, such as sudo",
			edit: func(_ *corev1.PodSpec, c *corev1.Container) { c.SecurityContext.AllowPrivilegeEscalation = nil },
		})
	}
	if linked := plan.Linked(q.facts.Cluster, q.Workload.Pod); len(linked) > 0 {
		all = append(all, q.noLinks(linked))
	}
	return append(all, q.mountRelaxations()...)
}

func (q *inquest) moreMemory() relaxation {
	const plenty = 2 << 30
	limit, killedAtLimit := q.failure.Container.Memory, q.failure.Kind == stage.OutOfMemory
	return relaxation{
		suspect: killedAtLimit || q.failure.Code == killed || q.first.log.Shows(lastwords.Heap), plain: killedAtLimit,
		field:   q.container.Path.Child("resources.limits.memory"),
		because: fmt.Sprintf("it needs more than its memory limit of %s", resource.NewQuantity(limit, resource.BinarySI)),
		with:    "more memory", help: "raise the limit, and leave room for the load that a rehearsal does not have",
		edit: withMemory(max(4*limit, plenty)),
		mend: func(second *run) {
			if q.failure.Code == killed {
				q.finding.Rule, q.finding.Predicts = rehearsal.OutOfMemory.Name, check.OOMKilled
			}
			q.mendMemory(second)
		},
	}
}

func (q *inquest) lowPorts() relaxation {
	sysctl := q.Workload.Path.Child("securityContext.sysctls").Index(len(cmp.Or(q.Workload.Pod.Spec.SecurityContext, &corev1.PodSecurityContext{}).Sysctls))
	return relaxation{
		suspect: true, field: q.userField(), because: "it may not listen below port 1024 on these nodes", with: "low ports open to every user",
		help: "have it listen on a port from 1024 up, or set the sysctl " + plan.LowestPort + " to 0",
		edit: func(pod *corev1.PodSpec, _ *corev1.Container) {
			pod.SecurityContext = cmp.Or(pod.SecurityContext, &corev1.PodSecurityContext{})
			pod.SecurityContext.Sysctls = append(pod.SecurityContext.Sysctls, corev1.Sysctl{Name: plan.LowestPort, Value: "0"})
		},
		mend: func(*run) {
			edits := []check.Edit{{Field: sysctl.Child("name"), Value: plan.LowestPort}, {Field: sysctl.Child("value"), Value: "0"}}
			q.finding.Fix = &check.Fix{Title: "open low ports with a sysctl", Edits: edits}
		},
	}
}

// userField is the setting that decides who the container runs as, or else its name.
func (q *inquest) userField() object.Path {
	process := q.failure.Container.Process
	switch security := process.Security(); {
	case security.User != nil:
		return process.SecurityField(security.OwnUser).Child("runAsUser")
	case security.Group != nil:
		return process.SecurityField(q.container.SecurityContext != nil && q.container.SecurityContext.RunAsGroup != nil).Child("runAsGroup")
	}
	return q.container.Path.Child("name")
}

func (q *inquest) ownUser() relaxation {
	c, log := q.failure.Container, q.first.log
	_, storage := q.lacks()
	return relaxation{
		suspect: log.Shows(lastwords.Permission) || log.Mentions("user") || log.Mentions("uid") || log.Mentions("root"),
		// The real volume may belong to this user.
		weak:  len(storage) > 0,
		field: q.userField(), writes: true, because: "it cannot run as the user " + c.User,
		with: "the image's own user, " + cmp.Or(c.Image.Config.User, "root") + ",",
		help: "run it as the user that the image is made for, or use an image that is made for any user",
		edit: func(pod *corev1.PodSpec, c *corev1.Container) {
			// The pod's other containers keep their user.
			inherited := cmp.Or(pod.SecurityContext, &corev1.PodSecurityContext{})
			for _, list := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
				for i := range list {
					own := cmp.Or(list[i].SecurityContext, &corev1.SecurityContext{})
					own.RunAsUser, own.RunAsGroup = cmp.Or(own.RunAsUser, inherited.RunAsUser), cmp.Or(own.RunAsGroup, inherited.RunAsGroup)
					list[i].SecurityContext = own
				}
			}
			inherited.RunAsUser, inherited.RunAsGroup, c.SecurityContext.RunAsUser, c.SecurityContext.RunAsGroup = nil, nil, nil, nil
		},
		mend: func(second *run) {
			if log.Shows(lastwords.Permission) {
				q.mendWithScratch(second)
			}
		},
	}
}

func (q *inquest) noLinks(linked []*corev1.Service) relaxation {
	field, because := q.Workload.Path.Child("enableServiceLinks"), "of the variables that Kubernetes sets for each Service of the namespace"
	suspect := false
	for _, service := range linked {
		name, log := plan.VariableName(service.Name)+"_PORT", q.first.log
		if log.Mentions(name) || log.Mentions(q.addresses.Of(service).String()) && log.Shows(lastwords.ServiceLink) {
			suspect, because = true, fmt.Sprintf("the Service %s makes Kubernetes set %s to an address", service.Name, name)
		}
	}
	return relaxation{
		suspect: suspect, plain: suspect, field: field, because: because, with: "no Service links",
		// Without the variables, it may simply not try what it lacked.
		weak: !suspect && len(q.first.Met(stage.OutOfReach, stage.Imitated)) > 0,
		help: "set enableServiceLinks: false, or give the variable a value of your own",
		edit: func(pod *corev1.PodSpec, _ *corev1.Container) { pod.EnableServiceLinks = new(false) },
		mend: func(*run) {
			q.finding.Fix = &check.Fix{Title: "set enableServiceLinks to false", Edits: []check.Edit{{Field: field, Value: "false", Literal: true}}}
		},
	}
}

func (q *inquest) mountRelaxations() []relaxation {
	log := q.first.log
	culprit, accused := log.Blame(q.container.Container, q.mountedFiles().files)
	// Without its settings file a program starts, and that says less than the line that it names.
	namesFile := accused && culprit.Field == "" && !log.Shows(lastwords.Permission) && !log.Shows(lastwords.ReadOnly)
	lacked, _ := q.lacks()
	var all []relaxation
	for _, m := range q.failure.Container.Mounts {
		if m.Index < 0 {
			continue
		}
		field := q.container.Path.Child("volumeMounts").Index(m.Index)
		named := slices.ContainsFunc(log.Said(), func(line string) bool { return strings.Contains(line, m.Target) })
		if m.ReadOnly && !q.first.pod.Volume(m.Volume).ReadOnly && log.Shows(lastwords.ReadOnly) {
			all = append(all, relaxation{
				suspect: true, field: field.Child("readOnly"), because: m.Target + " is mounted read-only",
				with: "that mount writable", help: "remove readOnly",
				edit: func(_ *corev1.PodSpec, c *corev1.Container) { c.VolumeMounts[m.Index].ReadOnly = false },
			})
		}
		if namesFile || len(lacked) > 0 || len(q.first.Met(stage.Absent)) > 0 {
			continue
		}
		all = append(all, relaxation{
			suspect: named, weak: true, field: field.Child("mountPath"), because: fmt.Sprintf("of the volume %q at %s", m.Volume, m.Target),
			with: "that mount left out", help: q.mountHelp(m),
			edit: func(_ *corev1.PodSpec, c *corev1.Container) {
				c.VolumeMounts = slices.Delete(c.VolumeMounts, m.Index, m.Index+1)
			},
		})
	}
	return all
}

func (q *inquest) mountHelp(m plan.Mount) string {
	log, projected := q.first.log, q.first.pod.Volume(m.Volume).ReadOnly
	switch {
	case projected && log.Shows(lastwords.ReadOnly):
		return "ConfigMap and Secret volumes are always read-only: have an init container copy the files to an emptyDir"
	case projected && log.Shows(lastwords.Permission):
		return "the files belong to root: set fsGroup, or a defaultMode that lets the container's user read them"
	case log.Shows(lastwords.Permission):
		return "the top of a volume belongs to root: have the program use a folder inside it"
	case slices.ContainsFunc(log.Said(), func(line string) bool { return strings.Contains(strings.ToLower(line), "no such file") }):
		return "a mount hides all that the image has in that folder: mount single files with subPath, or use another folder"
	}
	return "check what the volume holds, and that it hides nothing that the image has there"
}
