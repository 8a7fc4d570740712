package image

import (
	"slices"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/model/pull"
	"github.com/kcheck-dev/kcheck/registry"
)

const nameRegistryUnreachable = "registry-unreachable"

var registryUnreachable = &check.Rule{
	Name:     nameRegistryUnreachable,
	Stage:    check.StageImage,
	Traits:   check.AboutOwnRequest,
	Predicts: []check.Status{check.ImagePullBackOff},
	Summary:  "kcheck got no usable answer from the registry.",
	Doc: "This is always unverified, because nodes may have other DNS, routes, mirrors and certificate authorities than kcheck. " +
		"Give kcheck the same with `--mirror`, `--registry-ca` and `--plain-http`.",
	Check: reportVerdicts,
}

func (j *pullWalk) noAnswer(p *pull.Pull, answer *registry.Error) {
	rule, host := nameRegistryUnreachable, p.Ref.Host
	unknown := &cluster.Unknown{Cause: host + ": " + answer.Detail, Remedy: "run kcheck again, or look at the registry's status page"}
	switch answer.Reason {
	case registry.RateLimited, registry.QuotaSpared:
		rule, unknown.Remedy = nameRegistryRateLimited, "a pull secret or a mirror avoids the limit, which nodes may meet too"
	case registry.NoSuchHost:
		unknown.Remedy = "check the host's spelling and your network. If only nodes can resolve it, use " + j.Settings.Name(check.SettingMirror)
		if near := suggest.Nearest(host, popularRegistries); near != "" && !slices.Contains(popularRegistries, host) {
			unknown.Remedy = "did you mean " + near + "?"
		}
	case registry.Unreachable, registry.Timeout:
		unknown.Remedy = "check your network, VPN or HTTPS_PROXY, and that the registry is up"
	case registry.Untrusted:
		unknown.Remedy = "nodes refuse the registry too, unless they trust its certificate. If they do, pass the CA with " +
			j.Settings.Name(check.SettingRegistryCA)
	case registry.PlainHTTP:
		unknown.Remedy = "nodes refuse the registry too, unless they list it as insecure. If they do, use " + j.Settings.Name(check.SettingPlainHTTP)
	case registry.NotAllowed:
		unknown.Remedy = "kcheck is set not to connect there"
	}
	j.add(rule, p, check.Finding{Message: "image " + p.Image.Name + " was not checked", Unknown: unknown})
}
