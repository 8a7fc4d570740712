package admit

import (
	"fmt"
	"path"
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
)

const (
	// ModeLabel on a namespace chooses its Mode.
	ModeLabel = "kcheck.dev/mode"
	// BreakGlassAnnotation on an object admits it. Its value is the reason.
	BreakGlassAnnotation = "kcheck.dev/break-glass"
)

// Mode says how strictly a namespace is treated.
type Mode string

// The modes.
const (
	ModeEnforce Mode = "enforce"
	ModeWarn    Mode = "warn"
	ModeOff     Mode = "off"
)

// ParseMode reads a mode's name.
func ParseMode(name string) (Mode, error) {
	if mode := Mode(name); mode == ModeEnforce || mode == ModeWarn || mode == ModeOff {
		return mode, nil
	}
	return "", fmt.Errorf("%q is not a mode: use enforce, warn or off", name)
}

// Action says what becomes of a rule's errors. Its lesser findings never deny.
type Action string

// The actions.
const (
	ActionDeny Action = "deny"
	ActionWarn Action = "warn"
	ActionOff  Action = "off"
)

// ParseAction reads an action's name.
func ParseAction(name string) (Action, error) {
	if action := Action(name); action == ActionDeny || action == ActionWarn || action == ActionOff {
		return action, nil
	}
	return "", fmt.Errorf("%q is not an action: use deny, warn or off", name)
}

// Policy is what the cluster's administrators have chosen.
type Policy struct {
	// Mode is that of namespaces without ModeLabel.
	Mode Mode
	// Actions overrides the default of rules, by name.
	Actions map[string]Action
	// ControllerUsers and ControllerGroups are patterns, as for path.Match, of
	// operators whose requests pass like those of the built-in controllers.
	ControllerUsers, ControllerGroups []string
}

// BuiltinControllers lists the users under which Kubernetes itself makes and
// changes workloads and claims. Not all of kube-system is trusted, since tools
// that deploy on a person's behalf run there too.
func BuiltinControllers() []string {
	users := []string{"system:kube-controller-manager", "system:kube-scheduler"}
	for _, account := range []string{
		"cronjob-controller", "daemon-set-controller", "deployment-controller", "ephemeral-volume-controller",
		"generic-garbage-collector", "job-controller", "persistent-volume-binder", "pv-recycler-controller",
		"replicaset-controller", "replication-controller", "statefulset-controller",
	} {
		users = append(users, "system:serviceaccount:kube-system:"+account)
	}
	return users
}

var builtinControllers = BuiltinControllers()

// nodesGroup holds the kubelets, which make mirror pods.
const nodesGroup = "system:nodes"

// isController goes by who asks, since anyone can write an owner reference.
func (p *Policy) isController(user *authenticationv1.UserInfo) bool {
	return slices.Contains(builtinControllers, user.Username) || matchesAny(p.ControllerUsers, user.Username) ||
		slices.ContainsFunc(user.Groups, func(group string) bool { return group == nodesGroup || matchesAny(p.ControllerGroups, group) })
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name)
		return matched
	})
}

// arriveLate are the kinds that commonly follow the workload which needs them.
var arriveLate = []string{"ConfigMap", "ServiceAccount", "PersistentVolumeClaim"}

// denies reports whether a finding of the rule is grounds for refusal.
func (p *Policy) denies(rule *check.Rule, f *check.Finding, dryRun bool) bool {
	// A dry run comes before the objects that are applied beside it exist.
	if f.Severity != check.Error || dryRun && f.Absent != nil {
		return false
	}
	if action, chosen := p.Actions[rule.Name]; chosen {
		return action == ActionDeny
	}
	return rule.NeverHeals && (f.Absent == nil || !slices.Contains(arriveLate, f.Absent.Kind))
}
