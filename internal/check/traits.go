package check

// Traits say what a rule's findings are about. Drivers choose rules by these,
// and by their stage, never by name.
type Traits uint16

// The traits.
const (
	// MendedByPush: pushing the image can mend its errors. Many registries refuse
	// a repository that does not exist yet as if it were private.
	MendedByPush Traits = 1 << iota
	// BlocksReplacement: it keeps even a pod that takes another's place from a node.
	BlocksReplacement
	// AboutLogin: it concerns the pod's login to a registry.
	AboutLogin
	// NoLoginListed and NoLoginMatches: the kubelet pulls with no login of the
	// pod's, because the pod has no pull secret, or none for that registry.
	NoLoginListed
	NoLoginMatches
	// AboutOwnRequest: it tells how kcheck's own request to a registry failed.
	AboutOwnRequest
	// AboutLocalImage: the image was never meant to come from a registry.
	AboutLocalImage
	// AboutVolume: a volume is the cause, although the rule is of another stage.
	AboutVolume
	// AboutGap: it only ever tells of input that was not checked, so a level that is set for it holds for unverified findings.
	AboutGap
	// BrokenByNeighbours: a change to another object can make a running workload fail it.
	BrokenByNeighbours
)

// Has reports whether the rule has any of the traits. A nil rule has none.
func (r *Rule) Has(traits Traits) bool { return r != nil && r.Traits&traits != 0 }

// ByName indexes rules.
func ByName(rules []*Rule) map[string]*Rule {
	named := make(map[string]*Rule, len(rules))
	for _, rule := range rules {
		named[rule.Name] = rule
	}
	return named
}
