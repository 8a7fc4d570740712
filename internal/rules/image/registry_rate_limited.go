package image

import "github.com/kcheck-dev/kcheck/internal/check"

const nameRegistryRateLimited = "registry-rate-limited"

var registryRateLimited = &check.Rule{
	Name:     nameRegistryRateLimited,
	Stage:    check.StageImage,
	Traits:   check.AboutOwnRequest,
	Predicts: []check.Status{check.ImagePullBackOff},
	Summary:  "The registry's rate limit kept kcheck from looking.",
	Doc: "This is always unverified, because a limit applies to one address or login, and the nodes may use another. " +
		"kcheck does not wait for the limit to pass. It also stops by itself when Docker Hub reports few pulls left, to leave them to the nodes.",
	Check: reportVerdicts,
}
