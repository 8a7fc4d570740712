package validate

import (
	"fmt"

	"k8s.io/pod-security-admission/api"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// securityLevels checks the labels that Pod Security admission reads.
func (v *validator) securityLevels(labels map[string]string) {
	levels := []string{string(api.LevelPrivileged), string(api.LevelBaseline), string(api.LevelRestricted)}
	for _, key := range []string{api.EnforceLevelLabel, api.AuditLevelLabel, api.WarnLevelLabel} {
		level, set := labels[key]
		if _, err := api.ParseLevel(level); set && err != nil && !v.pending(level) {
			field := object.Path("metadata.labels").Key(key)
			f := v.fail(InvalidValue, field, fmt.Sprintf("%q is not a Pod Security level", level), "use "+alternatives(levels))
			if near := suggest.Nearest(level, levels); near != "" {
				f.Help, f.Fix = "did you mean "+near+"?", check.Guess(field, near)
			}
		}
		version, set := labels[key+"-version"]
		if _, err := api.ParseVersion(version); set && err != nil && !v.pending(version) {
			v.fail(InvalidValue, object.Path("metadata.labels").Key(key+"-version"),
				fmt.Sprintf("%q is not a Pod Security version", version), "use latest, or one such as v1.34")
		}
	}
}
