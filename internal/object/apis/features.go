package apis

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
)

// In reports that the release is known, and has the feature. A minor of 0 is unknown.
func (f Feature) In(minor int) bool { return minor >= int(f) }

// NotIn reports that the release is known, and lacks the feature.
func (f Feature) NotIn(minor int) bool { return minor != 0 && minor < int(f) }

// DropsRestartPolicy reports that the API server silently drops a container's restartPolicy.
func DropsRestartPolicy(minor int, sidecar bool) bool {
	return Sidecars.NotIn(minor) || !sidecar && AnyRestartPolicyAccepted.In(minor) && AnyRestartPolicyObeyed.NotIn(minor)
}
