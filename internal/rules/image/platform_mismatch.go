package image

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/launch"
	"github.com/kcheck-dev/kcheck/internal/model/placement"
	"github.com/kcheck-dev/kcheck/internal/model/pull"
	"github.com/kcheck-dev/kcheck/registry"
)

const namePlatformMismatch = "platform-mismatch"

var platformMismatch = &check.Rule{
	Name:     namePlatformMismatch,
	Stage:    check.StageImage,
	Traits:   check.MendedByPush,
	Topic:    "image platforms",
	Predicts: []check.Status{check.ImagePullBackOff, check.CrashLoopBackOff},
	Summary:  "The image is not built for the nodes that the pod can land on.",
	Doc: "The scheduler does not look at images. A multi-platform image without the node's platform fails to pull (`no match for platform in manifest`). " +
		"A single-platform image pulls, and then dies with `exec format error`. This is what an image built on an Apple laptop does on amd64 nodes.\n\n" +
		"It is an error if no node that the pod's selector, affinity and tolerations allow can run the image, and a warning if some can. " +
		"kcheck matches platforms as containerd does: amd64 nodes also run 386 images, and arm64 nodes run 32-bit Arm images. CRI-O does not allow that.\n\n" +
		"Clusters in a virtual machine on a laptop emulate other architectures, so there a single-platform image is a warning. " +
		"If other nodes emulate too, say so with `--emulation`. With no cluster, name the nodes' platforms with `--platform`.\n\n" +
		"With `--deep`, kcheck also looks at the program in a single-platform image. " +
		"If the program suits the nodes and only the image's stated platform is wrong, that is a warning.",
	NeverHeals: true,
	YieldsTo:   []string{"no-node-for-platform"},
	Check:      reportVerdicts,
}

// platforms reports whether it found that no node can run the image.
func (j *pullWalk) platforms(p *pull.Pull) bool {
	// A RuntimeClass may run what the node cannot, such as WebAssembly.
	sandboxed := p.Workload.Pod.Spec.RuntimeClassName != nil && slices.ContainsFunc(p.Homes(), func(home registry.Node) bool {
		return home.Architecture == "wasm"
	})
	if len(p.Resolved.Platforms) == 0 || sandboxed || p.Image.Volume && !p.Resolved.Index {
		return false
	}
	finding := check.Finding{Predicts: check.ImagePullBackOff}
	if !p.Resolved.Index {
		finding.Predicts = check.CrashLoopBackOff
	}
	var failing []pull.Choice
	for _, choice := range p.Choices {
		if choice.Foreign() || choice.Err != nil && choice.Err.Reason == registry.NoPlatform {
			failing = append(failing, choice)
		}
	}
	built := fmt.Sprintf("%s is built only for %s", p.Image.Name, offered(p))
	switch {
	case len(p.Choices) == 0 && !slices.ContainsFunc(p.Homes(), p.Permits):
		finding.Message = built + ", which the pod's own " + constraintText(p) + " rules out"
		finding.Help = "select nodes that the image is built for, or build it for the selected ones"
	case len(failing) == 0:
		j.unknownPlatforms(p, built)
		return false
	case len(failing) < len(p.Choices):
		finding.Doubts |= check.SomeNodes
		finding.Message = built + ", and the pod may land on " + nodesOf(failing)
		j.suggestSelector(p, &finding, failing)
	default:
		finding.Message = built + ", but the pod can land only on " + nodesOf(failing)
		finding.Help = rebuild(p, failing)
	}
	if !p.Resolved.Index && p.Resolved.Platforms[0].OS == "linux" &&
		!slices.ContainsFunc(failing, func(c pull.Choice) bool { return c.Platform.OS != "linux" }) {
		switch {
		case j.Settings.Emulation:
			return false
		case j.onlyMislabelled(p, failing):
			finding.Doubts |= check.DependsOnCluster
			finding.Message = fmt.Sprintf("%s is labelled %s, although its program is for %s", p.Image.Name, offered(p), nodesOf(failing))
			finding.Help = "it starts only where the runtime ignores the label: build it with --platform " + failing[0].Platform.String()
		case p.InDesktopVM(j.Facts):
			finding.Doubts |= check.DependsOnCluster
			finding.Help += "\nA desktop VM usually emulates it, slowly. Other clusters will not."
		default:
			finding.Help += "\nIf the nodes emulate other architectures, declare that with " + j.Settings.Name(check.SettingEmulation) + "."
		}
	}
	if p.Image.Policy != corev1.PullAlways && p.Held.Somewhere() && p.Resolved.Index {
		finding.Doubts |= check.MayBeSupplied // Those nodes got it somehow.
	}
	j.add(namePlatformMismatch, p, finding)
	return finding.Certain()
}

// unknownPlatforms stays quiet for an image that runs on any likely node.
func (j *pullWalk) unknownPlatforms(p *pull.Pull, built string) {
	unknown := p.Placement.Unknown
	if unknown == nil || len(p.Choices) == 0 || !p.Choices[0].Assumed {
		return
	}
	if slices.ContainsFunc(pull.Common, func(common registry.Node) bool { return p.Permits(common) && !slices.Contains(p.Homes(), common) }) {
		j.add(namePlatformMismatch, p, check.Finding{
			Message: built + ", and the nodes' platforms are unknown", Unknown: unknown,
			Help: unknown.Remedy + ", or name them with --platform",
		})
	}
}

func offered(p *pull.Pull) string {
	var names []string
	for _, platform := range p.Resolved.Platforms {
		if name := registry.FormatPlatform(platform); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return suggest.List(names, 5)
}

func constraintText(p *pull.Pull) string {
	var texts []string
	for _, label := range []string{corev1.LabelArchStable, corev1.LabelOSStable} {
		if constraint, ok := placement.ConstraintOn(p.Workload, label); ok {
			texts = append(texts, constraint.Text)
		}
	}
	return "selector (" + strings.Join(texts, ", ") + ")"
}

// nodesOf names platforms and not counts, which change from hour to hour.
func nodesOf(choices []pull.Choice) string {
	var names []string
	for _, choice := range choices {
		names = append(names, choice.Platform.String())
	}
	return strings.Join(slices.Compact(names), " and ") + " nodes"
}

func rebuild(p *pull.Pull, failing []pull.Choice) string {
	home := p.Homes()[0]
	if home.OS != failing[0].Platform.OS {
		return fmt.Sprintf("use a %s build of the image, or run it on %s nodes with the nodeSelector %s: %s",
			failing[0].Platform.OS, home.OS, corev1.LabelOSStable, home.OS)
	}
	if home.OS == "windows" {
		return "build it on the base image of the nodes' Windows version"
	}
	platforms := []string{home.OS + "/" + home.Architecture}
	for _, choice := range failing {
		platforms = append(platforms, choice.Platform.OS+"/"+choice.Platform.Architecture)
	}
	slices.Sort(platforms)
	name, _, _ := strings.Cut(p.Image.Name, "@")
	return fmt.Sprintf("build it for the nodes too:\n  docker buildx build --platform %s -t %s --push .", strings.Join(slices.Compact(platforms), ","), name)
}

func (j *pullWalk) suggestSelector(p *pull.Pull, finding *check.Finding, failing []pull.Choice) {
	working := p.Choices[slices.IndexFunc(p.Choices, func(c pull.Choice) bool {
		return !slices.ContainsFunc(failing, func(f pull.Choice) bool { return f.Platform == c.Platform })
	})].Platform
	selector := map[string]string{}
	for _, choice := range failing {
		switch {
		case choice.Platform.OS != working.OS:
			selector[corev1.LabelOSStable] = working.OS
		case choice.Platform.Architecture != working.Architecture:
			selector[corev1.LabelArchStable] = working.Architecture
		case working.OSVersion != "":
			selector[corev1.LabelWindowsBuild] = working.OSVersion
		}
	}
	if len(selector) == 0 {
		finding.Help = rebuild(p, failing)
		return
	}
	finding.Help = "build it for those too, or keep the pod off them:\n  nodeSelector:"
	finding.Fix = &check.Fix{Title: "select " + working.String() + " nodes"}
	for _, label := range []string{corev1.LabelOSStable, corev1.LabelArchStable, corev1.LabelWindowsBuild} {
		if value, ok := selector[label]; ok {
			finding.Help += "\n    " + label + ": " + value
			finding.Fix.Edits = append(finding.Fix.Edits, check.Edit{Field: p.Workload.Path.Child("nodeSelector").Key(label), Value: value})
		}
	}
}

// onlyMislabelled reports whether the program in the image is for the nodes,
// whatever the manifest claims. Without its files, nobody can tell.
func (j *pullWalk) onlyMislabelled(p *pull.Pull, failing []pull.Choice) bool {
	if j.Files == nil || p.Image.Container == nil || len(failing) == 0 || failing[0].Variant == nil {
		return false
	}
	variant := failing[0].Variant
	process := launch.New(j.Cluster, p.Workload, p.Image.Container, &variant.Config)
	if len(process.Command) == 0 {
		return false
	}
	root := process.Root(j.Context, j.Files.Open(variant))
	// A native shell may still go on to run a foreign program.
	for _, command := range []launch.Command{process.Command, process.Command.Effective()} {
		binary, ok := root.Binary(command[0].Text)
		if !ok || slices.ContainsFunc(failing, func(c pull.Choice) bool { return c.Platform.Architecture != binary.Program.Architecture() }) {
			return false
		}
	}
	return true
}
