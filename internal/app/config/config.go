// Package config reads .kcheck.yaml.
package config

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/object"
)

// Version is the format that this kcheck writes about. A file without a
// version is of version 1.
const Version = 1

// Config is one configuration file. The zero Config stands for none. Once
// loaded, its file names are absolute.
type Config struct {
	Version int              `json:"version"`
	Exclude []string         `json:"exclude"`
	Rules   map[string]Level `json:"rules"`
	Deploy
	Paths        []Path        `json:"paths"`
	Environments []Environment `json:"environments"`

	Mirrors         map[string][]string `json:"mirrors"`
	PlainHTTP       []string            `json:"plainHTTP"`
	RegistryCA      []string            `json:"registryCA"`
	NodeCredentials []string            `json:"nodeCredentials"`
	Preloaded       []string            `json:"preloaded"`
	BuiltLater      []string            `json:"builtLater"`
	Emulation       bool                `json:"emulation"`
	Existing        []object.Ref        `json:"existing"`
	NodePools       []NodePool          `json:"nodePools"`
	CustomResources []CustomResource    `json:"customResources"`

	Ignore   []Ignore `json:"ignore"`
	Baseline string   `json:"baseline"`
	// MaxSnapshotAge is in the form that ParseAge reads.
	MaxSnapshotAge string `json:"maxSnapshotAge"`

	// Dir is the file's folder, from which its paths count.
	Dir    string `json:"-"`
	source object.Source
}

// Deploy says how files are applied, and to what.
type Deploy struct {
	Namespace string `json:"namespace"`
	Target    Target `json:"target"`
	// KubeVersion, if set, is judged for in place of the target's own.
	KubeVersion string            `json:"kubeVersion"`
	Platforms   []string          `json:"platforms"`
	Values      []string          `json:"values"`
	Set         []string          `json:"set"`
	Release     string            `json:"release"`
	Variables   map[string]string `json:"variables"`
}

// Target names one cluster, in one way.
type Target struct {
	Context  string `json:"context"`
	Snapshot string `json:"snapshot"`
	Profile  string `json:"profile"`
}

// Path overrides Deploy for the files that match.
type Path struct {
	Match string `json:"match"`
	// Environment, if set, confines the entry to that one.
	Environment string `json:"environment"`
	Deploy
}

// Environment is one cluster, and the settings of all that is deployed to it.
type Environment struct {
	Name string `json:"name"`
	// Paths holds patterns. Without any, it is the input's environment of that name, or else holds all that is in no other.
	Paths []string `json:"paths"`
	Deploy
}

// NodePool is a group of nodes that may sit at zero.
type NodePool struct {
	Name        string              `json:"name"`
	Labels      map[string]string   `json:"labels"`
	Taints      []corev1.Taint      `json:"taints"`
	Allocatable corev1.ResourceList `json:"allocatable"`
}

// CustomResource says where a kind keeps its pod.
type CustomResource struct {
	Group    string   `json:"group"`
	Kind     string   `json:"kind"`
	Template string   `json:"template"`
	Spec     string   `json:"spec"`
	Images   []string `json:"images"`
	Claim    string   `json:"claim"`
}

// Ignore suppresses the findings that match all that it names.
type Ignore struct {
	Rule string `json:"rule"`
	Path string `json:"path"`
	// Object is KIND/NAME or KIND/NAMESPACE/NAME.
	Object string `json:"object"`
	Reason string `json:"reason"`
}

// Level is a severity's name, or Off.
type Level string

// Off drops a rule's findings.
const Off Level = "off"

// UnmarshalJSON takes false too, which is what YAML makes of a bare off.
func (l *Level) UnmarshalJSON(text []byte) error {
	if string(text) == "false" {
		*l = Off
	} else if json.Unmarshal(text, (*string)(l)) != nil {
		*l = Level(text) // Refused later, with its position.
	}
	return nil
}

// Locate gives the place of a setting.
func (c *Config) Locate(field object.Path) object.Position { return c.source.Locate(field) }

// Matches reports whether a pattern names the path, or a folder above it.
func (c *Config) Matches(pattern, path string) bool {
	relative, err := filepath.Rel(c.Dir, absolute(path))
	if err != nil {
		return false
	}
	pattern = strings.Trim(strings.TrimPrefix(pattern, "./"), "/")
	relative = filepath.ToSlash(relative)
	return doublestar.MatchUnvalidated(pattern, relative) || doublestar.MatchUnvalidated(pattern+"/**", relative)
}

// Excludes reports whether a file or folder is left out.
func (c *Config) Excludes(path string) bool {
	return slices.ContainsFunc(c.Exclude, func(pattern string) bool { return c.Matches(pattern, path) })
}

// Holds reports whether a file or folder is among an environment's paths.
func (c *Config) Holds(environment Environment, path string) bool {
	return slices.ContainsFunc(environment.Paths, func(pattern string) bool { return c.Matches(pattern, path) })
}

// For gives the settings of a path that is in no environment.
func (c *Config) For(path string) (deploy Deploy, group string) { return c.In("", nil, path) }

// In gives the settings of a path in an environment. The origins are the paths of the units that deploy
// it, and hand their cluster down to it. Paths with the same group have the same settings.
func (c *Config) In(environment string, origins []string, path string) (deploy Deploy, group string) {
	deploy = c.Deploy
	for _, origin := range origins {
		for i, entry := range c.Paths {
			setsCluster := entry.Target != Target{} || entry.KubeVersion != "" || len(entry.Platforms) > 0
			if setsCluster && (entry.Environment == "" || entry.Environment == environment) && c.Matches(entry.Match, origin) {
				group += "from " + strconv.Itoa(i) + ","
				deploy.add(Deploy{Target: entry.Target, KubeVersion: entry.KubeVersion, Platforms: entry.Platforms})
			}
		}
	}
	addPaths := func(confinedTo string) {
		for i, entry := range c.Paths {
			if entry.Environment == confinedTo && c.Matches(entry.Match, path) {
				group += strconv.Itoa(i) + ","
				deploy.add(entry.Deploy)
			}
		}
	}
	addPaths("")
	if i := slices.IndexFunc(c.Environments, func(e Environment) bool { return e.Name == environment }); i >= 0 {
		group += "in " + strconv.Itoa(i) + ","
		deploy.add(c.Environments[i].Deploy)
	}
	if environment != "" {
		addPaths(environment)
	}
	return deploy, group
}

func (d *Deploy) add(later Deploy) {
	override(&d.Namespace, later.Namespace)
	override(&d.Release, later.Release)
	override(&d.KubeVersion, later.KubeVersion)
	override(&d.Target, later.Target)
	if len(later.Platforms) > 0 {
		d.Platforms = later.Platforms
	}
	d.Values, d.Set = slices.Concat(d.Values, later.Values), slices.Concat(d.Set, later.Set)
	variables := map[string]string{}
	maps.Copy(variables, d.Variables)
	maps.Copy(variables, later.Variables)
	d.Variables = variables
}

// Deploys lists the settings at the top, of each path and of each environment.
func (c *Config) Deploys() []*Deploy {
	deploys := []*Deploy{&c.Deploy}
	for i := range c.Paths {
		deploys = append(deploys, &c.Paths[i].Deploy)
	}
	for i := range c.Environments {
		deploys = append(deploys, &c.Environments[i].Deploy)
	}
	return deploys
}

func override[T comparable](setting *T, value T) {
	if value != *new(T) {
		*setting = value
	}
}
