package scheduler

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// impossible reports that no order of scheduling places all the wanted pods.
// It looks at a trial that has not run.
func (t *trial) impossible() bool {
	room := map[*corev1.Node]int{}
	// Claim templates give each replica volumes of its own.
	sharedVolumes := len(t.ClaimTemplates) == 0
	for _, node := range t.candidates() {
		fits, _ := t.room(node)
		if fits == 0 || t.interPodRefusal(node).Reason != 0 || sharedVolumes && !t.reaches(t.Workload, 0, node) ||
			slices.ContainsFunc(t.skews, func(s skew) bool { return s.refuses(node) == SpreadKeyMissing }) {
			continue
		}
		if slices.ContainsFunc(t.repulsion.self, func(self term) bool { _, ok := node.Labels[self.key]; return ok }) {
			fits = 1
		}
		room[node] = min(fits, t.wanted)
	}
	return t.ceiling(room) < t.wanted || !sharedVolumes && t.strands(room)
}

// ceiling is a count of pods that no order exceeds: the least that any one
// constraint allows.
func (t *trial) ceiling(room map[*corev1.Node]int) int {
	_, ceiling := roomByDomain(room, "")
	for _, self := range t.repulsion.self {
		domains, outside := roomByDomain(room, self.key)
		ceiling = min(ceiling, len(domains)+outside)
	}
	if a := t.attraction; a.founding && !a.anywhere && len(a.open) == 0 {
		for _, term := range t.affinity {
			domains, _ := roomByDomain(room, term.key)
			largest := 0
			for _, fits := range domains {
				largest = max(largest, fits)
			}
			ceiling = min(ceiling, largest)
		}
	}
	for i := range t.skews {
		domains, _ := roomByDomain(room, t.skews[i].key)
		ceiling = min(ceiling, t.skews[i].ceiling(domains))
	}
	return ceiling
}

func roomByDomain(room map[*corev1.Node]int, key string) (domains map[string]int, outside int) {
	domains = map[string]int{}
	for node, fits := range room {
		if value, ok := node.Labels[key]; ok {
			domains[value] += fits
		} else {
			outside += fits
		}
	}
	return domains, outside
}

// strands reports that some replica's volumes are only where there is no room.
func (t *trial) strands(room map[*corev1.Node]int) bool {
	for replica := range t.wanted {
		reached := false
		for node := range room {
			if reached = t.reaches(t.Workload, replica, node); reached {
				break
			}
		}
		if !reached {
			return true
		}
	}
	return false
}

// overdrawn reports that the workload and those placed before it on the same
// nodes ask for more than all these nodes have free, however they are packed.
func (t *trial) overdrawn() bool {
	for _, request := range t.requests {
		missing := float64(t.guessedOn[t.placement].of(request.name)) + float64(t.wanted)*float64(request.value)
		for _, node := range t.placement.Eligible {
			if at := t.site(node); at.tells(request.name) {
				missing -= float64(t.free(at, request.name))
			} else {
				missing -= most
			}
		}
		if missing > 0 {
			return true
		}
	}
	return false
}
