// Package start predicts whether a container that has its image also runs: its
// user, command, probes and memory.
package start

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/base/work/parallel"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/image/imagefs"
	"github.com/kcheck-dev/kcheck/internal/model/launch"
	"github.com/kcheck-dev/kcheck/internal/model/mutation"
	"github.com/kcheck-dev/kcheck/internal/model/placement"
	"github.com/kcheck-dev/kcheck/internal/model/pull"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/registry"
)

// Rules lists the rules of this stage.
func Rules() []*check.Rule {
	return []*check.Rule{
		podOSMismatch, sysctlForbidden, runtimeHandlerNotFound, nonRootUnmet, userNotFound, mountTypeMismatch, nestedMountFails, variableUnusable,
		workingDirRelative, serviceLinkClash,
		noCommand, argsReplaceCommand, commandInOneString, commandNotFound, commandHidden, commandNotExecutable,
		scriptNotRunnable, binaryForOtherPlatform, loaderNotFound, libraryNotFound, shellIgnoresArgs, exitsAtOnce, initNeverEnds,
		probePortNotDeclared, probePortClosed, probeHostIsNode, probeTooEarly, portUsedTwice,
		memoryLimitTooSmall, heapSettingInvalid, heapOverLimit, memoryVolumeOverLimit, volumeNotWritable,
	}
}

// podsAtOnce keeps the layer reader's downloads busy.
const podsAtOnce = 16

// A command fails for one cause, so one walk decides which rule it belongs to.
var verdicts = check.NewAnalysis(func(facts *check.Facts) check.Verdicts {
	all := check.Verdicts{}
	for _, findings := range parallel.Map(pull.Of(facts), podsAtOnce, func(pod *pull.Pod) []check.Finding { return judgePod(facts, pod) }) {
		all.AddAll(findings)
	}
	return all
})

func reportVerdicts(pass *check.Pass) { verdicts.Of(pass.Facts).Report(pass) }

// containerWalk looks at one container on one kind of node.
type containerWalk struct {
	*check.Facts
	*launch.Process
	pull *pull.Pull
	// choice has no Variant if the image is unknown.
	choice pull.Choice
	root   *launch.Root
	// peers are the pod's containers that run side by side, perhaps with this one.
	peers []*containerWalk
	found []check.Finding
}

func judgePod(facts *check.Facts, pod *pull.Pod) []check.Finding {
	// A snapshot leaves out the commands, users and probes of its workloads.
	if pod.Workload.ImagesOnly || pod.Workload.Object.Withheld != object.NothingWithheld {
		return nil
	}
	var containers [][]*containerWalk
	var peers []*containerWalk
	for _, p := range pod.Pulls {
		if p.Image.Container == nil {
			continue
		}
		judges := judgesOf(facts, p)
		containers = append(containers, judges)
		if judges[0].keepsRunning() {
			peers = append(peers, judges[0])
		}
	}
	var findings []check.Finding
	for _, judges := range containers {
		for _, j := range judges {
			j.peers = peers
			for _, broken := range check.RunSteps(facts, steps, j) {
				j.add(broken)
			}
		}
		findings = append(findings, acrossPlatforms(judges)...)
	}
	return findings
}

// judgesOf gives one judge for each platform that pulls the image, and at least one.
func judgesOf(facts *check.Facts, p *pull.Pull) []*containerWalk {
	var judges []*containerWalk
	add := func(choice pull.Choice, config *v1.Config, files imagefs.FS) {
		process := launch.New(facts.Cluster, p.Workload, p.Image.Container, config)
		judges = append(judges, &containerWalk{Facts: facts, Process: process, pull: p, choice: choice, root: process.Root(facts.Context, files)})
	}
	for _, choice := range p.Choices {
		if !p.Runs() || choice.Variant == nil {
			continue
		}
		var files imagefs.FS
		if facts.Files != nil && choice.Variant.Platform.OS == "linux" {
			files = facts.Files.Open(choice.Variant)
		}
		add(choice, &choice.Variant.Config, files)
	}
	if len(judges) == 0 {
		add(pull.Choice{}, nil, nil)
	}
	return judges
}

// acrossPlatforms keeps each finding once, as a warning if only some nodes have it.
func acrossPlatforms(judges []*containerWalk) []check.Finding {
	if len(judges) == 1 {
		return judges[0].found
	}
	var merged []check.Finding
	for _, first := range judges {
		for _, finding := range first.found {
			same := func(other check.Finding) bool {
				return other.Rule == finding.Rule && other.Field == finding.Field && (other.Unknown == nil) == (finding.Unknown == nil)
			}
			if slices.ContainsFunc(merged, same) {
				continue
			}
			var platforms []string
			for _, j := range judges {
				if i := slices.IndexFunc(j.found, same); i >= 0 {
					platforms = append(platforms, j.choice.Platform.String())
					finding.Doubts |= j.found[i].Doubts
				}
			}
			if len(platforms) < len(judges) && finding.Unknown == nil {
				finding.Doubts |= check.SomeNodes
				finding.Message = "on " + strings.Join(platforms, " and ") + " nodes, " + finding.Message
			}
			merged = append(merged, finding)
		}
	}
	return merged
}

// steps are the questions asked of each container, in the order in which its start can fail.
var steps = []check.Step[*containerWalk]{
	{Rule: nameNonRootUnmet, When: (*containerWalk).linux, Judge: (*containerWalk).nonRoot},
	{Rule: nameUserNotFound, When: (*containerWalk).linux, Unless: []string{nameNonRootUnmet}, Judge: check.Always((*containerWalk).user)},
	{Rule: nameWorkingDirRelative, When: (*containerWalk).linux, Judge: (*containerWalk).workingDir},
	{Rule: nameMountTypeMismatch, When: (*containerWalk).linux, Judge: (*containerWalk).mountTypes},
	{Rule: nameNestedMountFails, When: (*containerWalk).linux, Unless: []string{nameMountTypeMismatch}, Judge: (*containerWalk).nestedMounts},
	{
		Rule: nameCommandNotFound, When: (*containerWalk).linux, Unless: []string{nameWorkingDirRelative, nameMountTypeMismatch, nameNestedMountFails},
		Judge: (*containerWalk).command,
	},
	{
		// A fault of the command, such as its architecture, is often that of its probes and hooks too.
		Rule: nameCommandNotExecutable, When: (*containerWalk).linux, Judge: check.Always((*containerWalk).actions),
		Unless: []string{nameWorkingDirRelative, nameMountTypeMismatch, nameNestedMountFails, nameCommandNotFound},
	},
	{Rule: nameVariableUnusable, When: (*containerWalk).linux, Judge: check.Always((*containerWalk).variables)},
	{Rule: nameServiceLinkClash, Judge: check.Always((*containerWalk).serviceLinks)},
	{Rule: nameVolumeNotWritable, When: (*containerWalk).linux, Judge: check.Always((*containerWalk).claims)},
	{Rule: nameCommandNotFound, When: (*containerWalk).linux, Judge: check.Always((*containerWalk).unread)},
	{Rule: nameHeapOverLimit, Judge: check.Always((*containerWalk).heaps)},
	{Rule: nameProbePortClosed, When: (*containerWalk).keepsRunning, Judge: check.Always((*containerWalk).probePorts)},
	{Rule: nameProbeTooEarly, When: (*containerWalk).keepsRunning, Judge: check.Always((*containerWalk).probeTiming)},
	{Rule: namePortUsedTwice, When: (*containerWalk).keepsRunning, Judge: check.Always((*containerWalk).sharedPorts)},
}

// add files a finding that names its rule, at the image unless it says otherwise.
func (j *containerWalk) add(finding check.Finding) {
	finding.Object, finding.Container = j.Workload.Object, j.Container.Name
	finding.Field = cmp.Or(finding.Field, j.pull.Image.Path)
	mutation.Allow(j.Cluster, j.Workload, mutation.ChangeProcess, &finding)
	j.found = append(j.found, finding)
}

func (j *containerWalk) keepsRunning() bool {
	return j.Container.Role == workload.Regular || j.Container.Role == workload.Sidecar
}

// linux is true unless something says otherwise. Windows and WebAssembly start programs by other rules.
func (j *containerWalk) linux() bool {
	if variant := j.choice.Variant; variant != nil {
		return cmp.Or(variant.Platform.OS, "linux") == "linux" && variant.Platform.Architecture != "wasm"
	}
	pod := j.Workload.Pod
	return (pod.Spec.OS == nil || pod.Spec.OS.Name != corev1.Windows) && placement.Permits(pod, linuxLabel)
}

var linuxLabel = map[string]string{corev1.LabelOSStable: "linux"}

// unread tells of a question that the image's files did not answer.
func (j *containerWalk) unread() {
	failure := j.root.Err
	if failure == nil {
		return
	}
	unknown := &cluster.Unknown{Cause: failure.Detail, Remedy: "try the image with `docker run`"}
	switch failure.Cause {
	case imagefs.OverBudget:
		unknown.Remedy = "raise " + j.Settings.Name(check.SettingDeepBudget)
	case imagefs.OutOfTime:
		unknown.Remedy = "run again, which keeps the layers that were read, or raise " + j.Settings.Name(check.SettingDeepTimeout)
	case imagefs.Corrupt:
		unknown.Remedy = "a node may fail to pull it too: push the image again"
	case imagefs.Unavailable:
		unknown.Remedy = "try again later"
		if cause, ok := errors.AsType[*registry.Error](failure); ok && cause.Reason == registry.ChildMissing {
			unknown.Remedy = "a node that lacks the layer cannot pull it either: push the image again"
		}
	case imagefs.Pending:
		unknown.Remedy = "later requests are judged by them"
	}
	j.add(check.Finding{
		Rule: nameCommandNotFound, Unknown: unknown,
		Message: fmt.Sprintf("the files of %s were not checked: %s", j.Container.Image, failure.Detail),
	})
}
