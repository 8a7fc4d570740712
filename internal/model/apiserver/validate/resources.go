package validate

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/object"
)

func (v *validator) resources(at object.Path, resources *corev1.ResourceRequirements) {
	for name, limit := range resources.Limits {
		v.amount(at, "limits", name, limit)
	}
	for name, request := range resources.Requests {
		limit, limited := resources.Limits[name]
		// A wrong name or sign in the limit is reported already.
		if limited && (!knownResource(name) || limit.Sign() < 0) || !v.amount(at, "requests", name, request) {
			continue
		}
		// The API server rounds both up before it compares them.
		request.RoundUp(resource.Milli)
		limit.RoundUp(resource.Milli)
		switch exact := extended(name) || strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix); {
		case exact && !limited:
			v.fail(MissingField, at.Child("requests").Key(string(name)),
				fmt.Sprintf("%s is requested with no limit", name), "move it to limits: the request then follows")
		case exact && request.Cmp(limit) != 0:
			v.fail(RequestOverLimit, at.Child("requests").Key(string(name)),
				fmt.Sprintf("the request for %s is %s, and must equal its limit of %s",
					name, &request, &limit), "remove the request: it then follows the limit")
		case limited && request.Cmp(limit) > 0:
			v.fail(RequestOverLimit, at.Child("requests").Key(string(name)),
				fmt.Sprintf("the %s request of %s is more than its limit of %s", name, &request, &limit), overLimitHelp(name, request, limit))
		}
	}
}

func overLimitHelp(name corev1.ResourceName, request, limit resource.Quantity) string {
	const manyCores = 50
	switch {
	case name != corev1.ResourceCPU && strings.HasSuffix(limit.String(), "m"):
		return fmt.Sprintf("m means thousandths of a byte: did you mean a limit of %sMi?", strings.TrimSuffix(limit.String(), "m"))
	case name == corev1.ResourceCPU && request.Value() >= manyCores:
		return fmt.Sprintf("a bare number counts whole cores: did you mean %dm?", request.Value())
	}
	return "lower the request, or raise the limit"
}

func extended(name corev1.ResourceName) bool {
	return strings.Contains(string(name), "/") && !strings.Contains(string(name), corev1.ResourceDefaultNamespacePrefix)
}

func knownResource(name corev1.ResourceName) bool {
	return name == corev1.ResourceCPU || name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage ||
		strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix) || strings.Contains(string(name), "/")
}

// amount reports whether one request or limit is valid by itself.
func (v *validator) amount(at object.Path, list string, name corev1.ResourceName, amount resource.Quantity) bool {
	fractional := extended(name) && amount.MilliValue()%1000 != 0
	if knownResource(name) && amount.Sign() >= 0 && !fractional {
		return true
	}
	switch field := at.Child(list).Key(string(name)); {
	case v.pending(string(name)):
	case !knownResource(name):
		f := v.fail(InvalidName, field, fmt.Sprintf("%q is not a resource that a container can ask for", name),
			"use cpu, memory, ephemeral-storage, or a name with its vendor's domain, such as nvidia.com/gpu")
		near := suggest.Nearest(string(name), []string{"cpu", "memory", "ephemeral-storage"})
		if near != "" && name != "gpu" {
			f.Help = "did you mean " + near + "?"
			f.Fix = &check.Fix{Title: "rename it to " + near, Edits: []check.Edit{{Field: field, MoveTo: at.Child(list).Key(near)}}}
		}
	case fractional:
		v.fail(InvalidValue, field, fmt.Sprintf("%s comes only in whole units, not %s", name, &amount), "use a whole number")
	default:
		v.fail(InvalidValue, field, fmt.Sprintf("%s cannot be %s", name, &amount), "use 0 or more")
	}
	return false
}
