package start

import (
	"fmt"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/image/imagefs"
	"github.com/kcheck-dev/kcheck/internal/model/launch"
)

const nameBinaryForOtherPlatform = "binary-for-other-platform"

var binaryForOtherPlatform = &check.Rule{
	Name:     nameBinaryForOtherPlatform,
	Stage:    check.StageStart,
	Predicts: commandStatuses,
	Summary:  "The program is built for another platform than its image claims.",
	Doc: "A binary that is compiled on a laptop and copied into an image keeps the laptop's architecture, whatever `--platform` said. " +
		"It fails with `exec format error`. This needs `--deep`. An image that states another platform is reported as `platform-mismatch`.\n\n" +
		"It is a warning in a desktop VM, which usually emulates other architectures, and where the nodes' platforms are unknown. " +
		"Declare emulation with `--emulation`.",
	NeverHeals: true,
	Check:      reportVerdicts,
}

// narrower is the 32-bit architecture that a 64-bit CPU usually runs too.
var narrower = map[string]string{"amd64": "386", "arm64": "arm"}

func (j *containerWalk) architecture(name string, file launch.File) *fault {
	built, node := file.Program.Architecture(), j.choice.Platform.Architecture
	// A 32-bit node may well have a 64-bit kernel.
	if built == "" || node == "" || built == node || built == narrower[node] || node == narrower[built] || j.choice.Foreign() || j.Settings.Emulation {
		return nil
	}
	f := failure(nameBinaryForOtherPlatform,
		fmt.Sprintf("%s is built for %s, although the image is labelled %s", brief(name), built, j.choice.Variant.Platform.Architecture),
		"compile it for "+node+". In a multi-platform Dockerfile, build for $TARGETARCH")
	switch {
	case j.choice.Assumed:
		f.Doubt(check.DependsOnCluster, "It may start if the nodes are "+built+".")
	case j.pull.InDesktopVM(j.Facts):
		f.Doubt(check.DependsOnCluster, "A desktop VM usually emulates it, slowly. Other clusters will not.")
	default:
		f.Help += "\nIf the nodes emulate other architectures, declare that with " + j.Settings.Name(check.SettingEmulation) + "."
	}
	return f
}

func otherSystem(name string, file launch.File) *fault {
	system := "macOS"
	if file.Program.Format == imagefs.PE {
		system = "Windows"
	}
	return failure(nameBinaryForOtherPlatform, brief(name)+" is a program for "+system,
		"compile it for Linux, as with GOOS=linux, or build it inside the Dockerfile")
}
