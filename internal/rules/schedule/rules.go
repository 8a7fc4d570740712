// Package schedule predicts which pods stay Pending for want of a node.
package schedule

import "github.com/kcheck-dev/kcheck/internal/check"

// Rules lists the rules of this stage.
func Rules() []*check.Rule {
	return []*check.Rule{
		noMatchingNode, daemonSetMatchesNoNode, untoleratedTaint, nodesUnavailable,
		resourceNotOffered, podTooLarge, notEnoughRoom, hostPortTaken,
		podAffinityUnmet, antiAffinityConflict, topologySpreadUnmet, claimInUse, schedulerNotFound,
		resourceClaimNotFound, schedulingGated,
	}
}
