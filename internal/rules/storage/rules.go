package storage

import "github.com/kcheck-dev/kcheck/internal/check"

// Rules lists the rules of this stage.
func Rules() []*check.Rule { return nil }
