package start

import (
	"fmt"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/launch/heap"
)

const nameHeapOverLimit = "heap-over-limit"

var heapOverLimit = &check.Rule{
	Name:     nameHeapOverLimit,
	Stage:    check.StageStart,
	Predicts: []check.Status{check.OOMKilled},
	Summary:  "A runtime's heap may grow past the container's memory limit.",
	Doc: "A language runtime frees memory in earnest only when its heap nears the maximum that it was given. " +
		"If that maximum is above the container's limit, the kernel kills the container first. The JVM and Node.js need memory besides the heap, " +
		"so for them a heap as large as the limit is reported too. `-Xmx512M` is more than a limit of `512M`.\n\n" +
		"kcheck reads `-Xmx`, `-Xms`, `--max-old-space-size`, `GOMEMLIMIT`, and .NET's `GCHeapHardLimit` and `GCHeapHardLimitPercent`, " +
		"which are hexadecimal. It is a warning, since the program may never need that much.",
	Check: reportVerdicts,
}

func (j *containerWalk) largeHeap(r *runtime, options []option) {
	limit, ceiling := memoryLimit(j.Workload, j.Container), last(options, heap.Maximum)
	if ceiling.Bytes == 0 {
		ceiling = last(options, heap.Initial)
	}
	if limit == nil || ceiling.Bytes < limit.Value() || r.soft && ceiling.Bytes == limit.Value() || j.idle() {
		return
	}
	help := fmt.Sprintf("lower it to about three quarters of the limit, %d MiB, or raise the limit", limit.Value()/mebibyte*3/4)
	if r == jvm {
		help += ". In its place, -XX:MaxRAMPercentage=75 follows the limit"
	}
	j.add(check.Finding{
		Rule: nameHeapOverLimit, Doubts: check.Inferred, Field: ceiling.field, Help: help,
		Message: fmt.Sprintf("%s lets %s use %d MiB of heap, but the memory limit is %s", ceiling, r.name, ceiling.Bytes/mebibyte, limit),
	})
}

// dotNetLimits are in order of precedence.
var dotNetLimits = []string{"DOTNET_GCHeapHardLimit", "COMPlus_GCHeapHardLimit", "DOTNET_GCHeapHardLimitPercent", "COMPlus_GCHeapHardLimitPercent"}

func (j *containerWalk) largeDotNetHeap() {
	limit := memoryLimit(j.Workload, j.Container)
	if limit == nil {
		return
	}
	for _, name := range dotNetLimits {
		value := j.Getenv(name)
		if !value.Set {
			continue
		}
		finding := check.Finding{Rule: nameHeapOverLimit, Doubts: check.Inferred, Field: value.Field}
		switch number, ok := heap.DotNet(value.Text); {
		case !ok || value.Unknown:
		case strings.HasSuffix(name, "Percent") && number > 100:
			finding.Message, finding.Help = fmt.Sprintf("%s is hexadecimal, so %s means %d%% of the memory limit", name, value.Text, number),
				"for 75%, write 0x4B"
			j.add(finding)
		case number > limit.Value():
			finding.Message = fmt.Sprintf("%s is hexadecimal, so %s means %d MiB of heap, but the memory limit is %s", name, value.Text, number/mebibyte, limit)
			finding.Help = fmt.Sprintf("for three quarters of the limit, write 0x%X, or remove it", limit.Value()/4*3)
			j.add(finding)
		}
		return
	}
}
