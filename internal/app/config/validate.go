package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/profile"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/object/apis"
	"github.com/kcheck-dev/kcheck/registry"
)

type validator struct {
	*Config
	faults []error
}

func (v *validator) require(ok bool, field object.Path, format string, arguments ...any) {
	if !ok {
		v.faults = append(v.faults, v.fault(field, format, arguments...))
	}
}

func (v *validator) oneOf(word, what string, known []string, field object.Path) {
	remedy := "use one of " + suggest.List(known, 8)
	if near := suggest.Nearest(word, known); near != "" {
		remedy = "did you mean " + near + "?"
	}
	v.require(slices.Contains(known, word), field, "there is no %s %q: %s", what, word, remedy)
}

func (v *validator) pattern(pattern string, field object.Path) {
	v.require(pattern != "" && doublestar.ValidatePattern(pattern), field, "%q is not a pattern: write it as apps/*/prod or **/test", pattern)
}

func (c *Config) validate(ruleNames []string) error {
	v := &validator{Config: c}
	for _, list := range []struct {
		field    object.Path
		patterns []string
	}{{"exclude", c.Exclude}, {"preloaded", c.Preloaded}, {"builtLater", c.BuiltLater}, {"nodeCredentials", c.NodeCredentials}} {
		for i, pattern := range list.patterns {
			v.pattern(pattern, list.field.Index(i))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Rules)) {
		field := object.Path("rules").Key(name)
		v.oneOf(name, "rule", ruleNames, field)
		_, err := check.ParseSeverity(string(c.Rules[name]))
		v.require(err == nil || c.Rules[name] == Off, field, "%q is not a level: use error, warning, unverified or off", c.Rules[name])
	}
	v.deploy(c.Deploy, "")
	for i, entry := range c.Paths {
		field := object.Path("paths").Index(i)
		v.pattern(entry.Match, field.Child("match"))
		v.deploy(entry.Deploy, field)
	}
	for i, entry := range c.Ignore {
		field := object.Path("ignore").Index(i)
		v.oneOf(entry.Rule, "rule", ruleNames, field.Child("rule"))
		v.require(strings.TrimSpace(entry.Reason) != "", field, "this entry needs a reason")
		if entry.Path != "" {
			v.pattern(entry.Path, field.Child("path"))
		}
		slashes := strings.Count(entry.Object, "/")
		v.require(entry.Object == "" || slashes == 1 || slashes == 2, field.Child("object"), "write the object as KIND/NAME or KIND/NAMESPACE/NAME")
	}
	v.environments()
	_, err := ParseAge(cmp.Or(v.MaxSnapshotAge, "0"))
	v.require(err == nil, "maxSnapshotAge", "%v", err)
	v.declarations()
	return errors.Join(v.faults...)
}

func (v *validator) deploy(deploy Deploy, field object.Path) {
	v.require(deploy.Namespace == "" || len(validation.IsDNS1123Label(deploy.Namespace)) == 0, field.Child("namespace"),
		"%q is not a namespace name", deploy.Namespace)
	if deploy.KubeVersion != "" {
		_, err := apis.ParseRelease(deploy.KubeVersion)
		v.require(err == nil, field.Child("kubeVersion"), "%v", err)
	}
	target := deploy.Target
	ways := slices.DeleteFunc([]string{target.Context, target.Snapshot, target.Profile}, func(way string) bool { return way == "" })
	v.require(len(ways) <= 1, field.Child("target"), "a target has only one of context, snapshot and profile")
	if target.Profile != "" {
		v.oneOf(target.Profile, "profile", profile.Names(), field.Child("target.profile"))
	}
	for i, platform := range deploy.Platforms {
		_, err := registry.ParseNode(platform)
		v.require(err == nil, field.Child("platforms").Index(i), "%v", err)
	}
}

func (v *validator) environments() {
	seen := map[string]bool{}
	for i, entry := range v.Environments {
		field := object.Path("environments").Index(i)
		v.require(entry.Name != "", field, "this environment needs a name")
		v.require(!seen[entry.Name] || entry.Name == "", field.Child("name"), "there is an environment %q already", entry.Name)
		seen[entry.Name] = true
		for j, pattern := range entry.Paths {
			v.pattern(pattern, field.Child("paths").Index(j))
		}
		v.deploy(entry.Deploy, field)
	}
}

// Rules can do without the content of these kinds, so their name is enough.
var declarable = []string{
	"ConfigMap", "Namespace", "PersistentVolume", "PersistentVolumeClaim", "PriorityClass",
	"RuntimeClass", "Secret", "Service", "ServiceAccount", "StorageClass",
}

func (v *validator) declarations() {
	for i, ref := range v.Existing {
		field := object.Path("existing").Index(i)
		v.oneOf(ref.Kind, "kind that can be declared as", declarable, field.Child("kind"))
		v.require(ref.Name != "", field, "this entry needs a name")
	}
	for i, pool := range v.NodePools {
		field := object.Path("nodePools").Index(i)
		v.require(pool.Name != "", field, "this pool needs a name")
		for j, taint := range pool.Taints {
			effects := []string{string(corev1.TaintEffectNoSchedule), string(corev1.TaintEffectPreferNoSchedule), string(corev1.TaintEffectNoExecute)}
			v.oneOf(string(taint.Effect), "effect", effects, field.Child("taints").Index(j).Child("effect"))
		}
	}
	for i, resource := range v.CustomResources {
		field := object.Path("customResources").Index(i)
		v.require(resource.Group != "" && resource.Kind != "", field, "this entry needs a group and a kind")
		v.require(resource.Template != "" || resource.Spec != "" || len(resource.Images) > 0, field, "this entry needs a template, a spec or images")
	}
}

// ParseAge reads a time such as "7d" or "12h".
func ParseAge(text string) (time.Duration, error) {
	age, err := time.ParseDuration(text)
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		var days uint64
		days, err = strconv.ParseUint(number, 10, 16)
		age = time.Duration(days) * 24 * time.Hour
	}
	if err != nil || age < 0 {
		return 0, fmt.Errorf("%q is not an age: write it like 7d or 12h, or 0 for no limit", text)
	}
	return age, nil
}
