package apis

import (
	"slices"
	"strings"
	"sync"

	"github.com/kcheck-dev/kcheck/internal/object"
)

// young lists recent fields, under a release by which clusters have them. A name
// that is also an older field's has its parent's before it. The list only tells
// when a cluster's schema is worth fetching, so a release may be too late.
var young = map[int]string{
	30: "appArmorProfile backoffLimitPerIndex clusterTrustBundle managedBy matchLabelKeys maxFailedIndexes mismatchLabelKeys ordinals podReplacementPolicy " +
		"recursiveReadOnly resizePolicy schedulingGates sleep successPolicy trafficDistribution unhealthyPodEvictionPolicy volumeAttributesClassName " +
		"initContainers.restartPolicy",
	33: "claims.request forNodes nodeAllocatableUpdatePeriodSeconds preferredHolder resourceClaimName resourceClaimTemplateName seLinuxChangePolicy stopSignal " +
		"supplementalGroupsPolicy tolerance spec.resources volumes.image",
	34: "fileKeyRef hostnameOverride podCertificate restartPolicyRules",
	object.KnownMinor: "bindMountOptions defaultUser evictionResponders podPreemptionPolicy preventPodSchedulingIfMissing schedulingGroup serviceAccountTokenInSecrets " +
		"userAnnotations clusterTrustBundle.user emptyDir.mode grpc.mode httpGet.protocol items.user podCertificate.user serviceAccountToken.user spec.scheduling",
}

type youngField struct {
	parent string
	minor  int
}

var youngByName = sync.OnceValue(func() map[string][]youngField {
	byName := map[string][]youngField{}
	for minor, fields := range young {
		for field := range strings.FieldsSeq(fields) {
			dot := strings.IndexByte(field, '.')
			byName[field[dot+1:]] = append(byName[field[dot+1:]], youngField{field[:max(0, dot)], minor})
		}
	}
	return byName
})

// MayBeNewerThan reports whether an object has a field that Kubernetes 1.minor
// may lack. It scans the compact JSON, since decoding every object is too slow.
func MayBeNewerThan(minor int, o *object.Object) bool {
	byName, text := youngByName(), o.JSON
	parents, key := make([][]byte, 0, 16), []byte(nil)
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '{':
			parents = append(parents, key)
		case '}':
			if last := len(parents) - 1; last >= 0 {
				parents, key = parents[:last], parents[last]
			}
		case '"':
			start := i + 1
			for i++; i < len(text) && text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
			if i+1 >= len(text) || text[i+1] != ':' || len(parents) == 0 {
				continue
			}
			key = text[start:i]
			if slices.ContainsFunc(byName[string(key)], func(f youngField) bool {
				return minor < f.minor && (f.parent == "" || f.parent == string(parents[len(parents)-1]))
			}) {
				return true
			}
		}
	}
	return false
}
