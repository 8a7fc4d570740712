package check

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/registry"
)

// Settings hold what the user has declared about things that kcheck cannot see.
type Settings struct {
	// Platforms are the nodes' platforms, where no cluster tells.
	Platforms []registry.Node
	// Emulation means that nodes run binaries of other architectures.
	Emulation bool
	// NodeCredentials are patterns of registry hosts that nodes can log in to.
	NodeCredentials []string
	// Preloaded are patterns of images that every node holds.
	Preloaded []string
	// BuiltLater are patterns of images that a later step builds and pushes.
	BuiltLater []string
	// Existing are objects that exist, with unknown content, although neither
	// the manifests nor the target show them. An empty namespace means any.
	Existing []object.Ref
	// Pools are groups of nodes that an autoscaler adds on demand.
	Pools []Pool
	// Shapes locate the pods of further custom resources.
	Shapes []workload.Shape

	// ServerDryRun has the API server judge each object too.
	ServerDryRun bool
	// Spelling overrides how help texts name a setting, by its flag.
	Spelling map[Setting]string
}

// Pool is a group of like nodes that may be empty now.
type Pool struct {
	Name   string
	Labels map[string]string
	Taints []corev1.Taint
	// Allocatable is the size of one node. Resources not listed are unknown.
	Allocatable corev1.ResourceList
}

// Setting is a way to declare an exception, by its flag.
type Setting string

// The settings that help texts name.
const (
	SettingNodeCredentials Setting = "--node-credentials"
	SettingPreloaded       Setting = "--preloaded"
	SettingBuiltLater      Setting = "--built-later"
	SettingEmulation       Setting = "--emulation"
	SettingDeep            Setting = "--deep"
	SettingDeepBudget      Setting = "--deep-budget"
	SettingDeepTimeout     Setting = "--deep-timeout"
	SettingMirror          Setting = "--mirror"
	SettingRegistryCA      Setting = "--registry-ca"
	SettingPlainHTTP       Setting = "--plain-http"
	SettingPools           Setting = `"nodePools" in .kcheck.yaml`
	SettingExisting        Setting = `"existing" in .kcheck.yaml`
)

// Name gives the setting as the user of this driver writes it.
func (s *Settings) Name(setting Setting) string {
	if spelling, ok := s.Spelling[setting]; ok {
		return spelling
	}
	return string(setting)
}
