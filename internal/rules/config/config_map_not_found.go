package config

import "github.com/kcheck-dev/kcheck/internal/check"

const nameConfigMapNotFound = "config-map-not-found"

var configMapNotFound = &check.Rule{
	Name:     nameConfigMapNotFound,
	Stage:    check.StageConfig,
	Traits:   check.BrokenByNeighbours,
	Topic:    topic,
	Predicts: statuses,
	Summary:  "A variable or volume needs a ConfigMap that does not exist in the pod's namespace.",
	Doc:      notFoundDoc + "\n\n`kube-root-ca.crt` appears in every namespace by itself.",
	Check:    reportVerdicts,
}
