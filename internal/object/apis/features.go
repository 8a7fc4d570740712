package apis

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/kcheck-dev/kcheck/internal/object"
)

// Feature is a change in what Kubernetes does. Its value is the x of the first
// release 1.x that has it by default.
type Feature int

// The features that a verdict depends on.
const (
	ClaimRetentionPolicy        Feature = 27
	StatefulSetNameIsLabel      Feature = 27
	Sidecars                    Feature = 29
	ZoneInScheduleRefused       Feature = 29
	AllBuiltinVersionsServed    Feature = 30
	RelaxedVariableNames        Feature = 32
	UserNamespaces              Feature = 33
	RecursiveReadOnly           Feature = 31
	ResizeInPlace               Feature = 33
	AppArmorField               Feature = 30
	SleepHooks                  Feature = 30
	ZeroSleep                   Feature = 33
	ServiceNameValidated        Feature = 33
	NodeSelectorValuesValidated Feature = 33
	PodResources                Feature = 34
	StatefulSetSpecValidated    Feature = 34
	DeviceClaims                Feature = 34
	// AnyRestartPolicyAccepted and AnyRestartPolicyObeyed concern containers that
	// are no sidecars. In between the two, the API server drops the field.
	AnyRestartPolicyAccepted Feature = 34
	AnyRestartPolicyObeyed   Feature = 35
	ImageVolumes             Feature = 35
	NumericTolerations       Feature = 35
	ClaimSharedByVolumes     Feature = 35
	RelaxedServiceNames      Feature = 36
	DevicesAsResources       Feature = 36
	HostnameOverride         Feature = 35
	VariablesFromFiles       Feature = 35
	StrictAddresses          Feature = 36
	GitRepoGateLocked        Feature = 36
	MutatingPolicies         Feature = 36
	ScaleToZero              Feature = 37
	// TrafficDistribution and SameZoneOrNode concern the values of a Service's trafficDistribution.
	TrafficDistribution Feature = 31
	SameZoneOrNode      Feature = 34
)

// ParseRelease gives the x of a release such as "1.36" or "v1.36.2".
func ParseRelease(release string) (minor int, err error) {
	const oldest, newest = 16, 99
	parsed, err := version.ParseGeneric(release)
	if err != nil || parsed.Major() != 1 || parsed.Minor() < oldest || parsed.Minor() > newest {
		return 0, fmt.Errorf("%q is not a Kubernetes version from 1.%d on: write it like 1.%d", release, oldest, object.KnownMinor)
	}
	return int(parsed.Minor()), nil
}

// In reports that the release is known, and has the feature. A minor of 0 is unknown.
func (f Feature) In(minor int) bool { return minor >= int(f) }

// NotIn reports that the release is known, and lacks the feature.
func (f Feature) NotIn(minor int) bool { return minor != 0 && minor < int(f) }

// DropsRestartPolicy reports that the API server silently drops a container's restartPolicy.
func DropsRestartPolicy(minor int, sidecar bool) bool {
	return Sidecars.NotIn(minor) || !sidecar && AnyRestartPolicyAccepted.In(minor) && AnyRestartPolicyObeyed.NotIn(minor)
}
