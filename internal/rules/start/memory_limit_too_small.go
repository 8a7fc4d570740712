package start

import (
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var memoryLimitTooSmall = &check.Rule{
	Name:     "memory-limit-too-small",
	Stage:    check.StageStart,
	Predicts: []check.Status{check.FailedCreatePodSandBox, check.FailedMount, check.CrashLoopBackOff},
	Summary:  "A memory limit is too small for any process, most likely because its unit is wrong.",
	Doc: "`128m` is 128 thousandths of a byte, and a bare `512` is 512 bytes. Mebibytes are written `Mi`. The API server accepts both mistakes. " +
		"The pod then fails wherever it first needs memory: the service account's token, the sandbox, or the container.\n\n" +
		"A limit of up to 1Mi is an error. One below 4Mi is a warning, since the runtime itself needs about that much to start a container.",
	NeverHeals: true,
	Check: func(pass *check.Pass) {
		for _, w := range pass.Workloads {
			if own := w.Pod.Spec.Resources; own != nil {
				checkLimit(pass, w, "", w.Path, own)
			}
			for _, c := range w.Containers {
				checkLimit(pass, w, c.Name, c.Path, &c.Resources)
			}
		}
	},
}

const (
	kibibyte = 1 << 10
	mebibyte = 1 << 20
	// tokenBytes is the room that a service account's three files take in memory.
	tokenBytes = 12 * kibibyte
)

func checkLimit(pass *check.Pass, w *workload.Workload, container string, parent object.Path, resources *corev1.ResourceRequirements) {
	limit, request := resources.Limits[corev1.ResourceMemory], resources.Requests[corev1.ResourceMemory]
	// The API server refuses a request above the limit.
	if limit.Sign() <= 0 || limit.CmpInt64(4*mebibyte) >= 0 || request.Cmp(limit) > 0 {
		return
	}
	finding := check.Finding{
		Object: w.Object, Container: container, Field: parent.Child("resources.limits").Key("memory"),
		Message: fmt.Sprintf("the memory limit is %s bytes, too little to start a container",
			strconv.FormatFloat(float64(limit.MilliValue())/1000, 'f', -1, 64)),
		Help: "raise it. Mebibytes are written Mi",
	}
	if limit.Value() > mebibyte {
		finding.Doubts |= check.Inferred
	}
	// The sandbox and the token share the sum of all limits.
	roomy := slices.ContainsFunc(w.Containers, func(c workload.Container) bool {
		return c.Resources.Limits.Memory().IsZero() || memoryLimit(w, &c) != nil
	})
	if container != "" && roomy {
		finding.Predicts = check.CrashLoopBackOff
	} else if limit.Value() < tokenBytes && ptr.Deref(w.Pod.Spec.AutomountServiceAccountToken, true) {
		finding.Predicts = check.FailedMount
	}
	written := writtenResources(w, container)
	if _, own := written.Limits[corev1.ResourceMemory]; !own {
		finding.Help = "it comes from the namespace's LimitRange: fix that, or set a limit here"
	} else if meant := meantMemory(limit); meant != "" {
		finding.Help, finding.Fix = "did you mean "+meant+"? The suffix m means thousandths, and no suffix means bytes", check.Guess(finding.Field, meant)
		if request, own := written.Requests[corev1.ResourceMemory]; own && request.Sign() > 0 && meantMemory(request) != "" {
			if mended := resource.MustParse(meantMemory(request)); mended.Cmp(resource.MustParse(meant)) <= 0 {
				finding.Fix.Edits = append(finding.Fix.Edits, check.Edit{Field: parent.Child("resources.requests").Key("memory"), Value: meantMemory(request)})
			}
		}
	}
	pass.Report(finding)
}

// writtenResources gives those of a container, or of the pod, without defaults.
func writtenResources(w *workload.Workload, container string) corev1.ResourceRequirements {
	for _, c := range slices.Concat(w.Template.Spec.InitContainers, w.Template.Spec.Containers) {
		if c.Name == container {
			return c.Resources
		}
	}
	return ptr.Deref(w.Template.Spec.Resources, corev1.ResourceRequirements{})
}

// meantMemory guesses the unit from the size of the number.
func meantMemory(size resource.Quantity) string {
	switch milli, bytes := size.MilliValue(), size.Value(); {
	case milli%1000 != 0 && bytes <= 64:
		return fmt.Sprintf("%dMi", milli)
	case bytes < 32:
		return fmt.Sprintf("%dGi", bytes)
	case bytes <= 16*kibibyte && size.Format != resource.BinarySI:
		return fmt.Sprintf("%dMi", bytes)
	case bytes >= 32*kibibyte && bytes < mebibyte && bytes%kibibyte == 0:
		return fmt.Sprintf("%dMi", bytes/kibibyte)
	}
	return ""
}

// memoryLimit gives the limit that binds a container, or nil if it has none that it can start with.
func memoryLimit(w *workload.Workload, c *workload.Container) *resource.Quantity {
	limit := c.Resources.Limits.Memory()
	if limit.IsZero() && w.Pod.Spec.Resources != nil {
		limit = w.Pod.Spec.Resources.Limits.Memory()
	}
	if limit.CmpInt64(4*mebibyte) < 0 {
		return nil
	}
	return limit
}
