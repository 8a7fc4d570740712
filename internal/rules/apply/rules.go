// Package apply predicts what kubectl and the API server refuse.
package apply

import "github.com/kcheck-dev/kcheck/internal/check"

// Rules lists the rules of this stage.
func Rules() []*check.Rule {
	return []*check.Rule{invalidManifest, unknownField, wrongType, notRendered}
}
