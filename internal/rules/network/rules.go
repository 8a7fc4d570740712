// Package network predicts traffic that does not reach pods that start. All its
// findings are warnings, since the pods do run.
package network

import "github.com/kcheck-dev/kcheck/internal/check"

// Rules lists the rules of this stage.
func Rules() []*check.Rule {
	return []*check.Rule{serviceSelectsNothing, targetPortNotFound, ingressBackendNotFound, serviceNotFound, dnsBlocked, serviceBlocked, connectionBlocked}
}

var unreachable = []check.Status{check.Unreachable}
