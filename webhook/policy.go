package webhook

import "github.com/kcheck-dev/kcheck/webhook/internal/admit"

// Policy is what the cluster's administrators have chosen.
type Policy struct {
	// Mode is that of namespaces without the label kcheck.dev/mode.
	Mode Mode
	// Actions overrides the default of rules, by name. By default a rule denies if
	// its errors cannot heal by themselves.
	Actions map[string]Action
	// ControllerUsers and ControllerGroups are patterns, as for path.Match, of
	// operators whose requests pass like those of the built-in controllers.
	ControllerUsers, ControllerGroups []string
}

// Mode says how strictly a namespace is treated.
type Mode string

// The modes.
const (
	ModeEnforce Mode = "enforce"
	ModeWarn    Mode = "warn"
	ModeOff     Mode = "off"
)

// Action says what becomes of a rule's errors. Its lesser findings never deny.
type Action string

// The actions.
const (
	ActionDeny Action = "deny"
	ActionWarn Action = "warn"
	ActionOff  Action = "off"
)

func (p *Policy) validate() error {
	for _, action := range p.Actions {
		if _, err := admit.ParseAction(string(action)); err != nil {
			return err
		}
	}
	_, err := admit.ParseMode(string(p.Mode))
	return err
}

func (p *Policy) internal() admit.Policy {
	actions := map[string]admit.Action{}
	for rule, action := range p.Actions {
		actions[rule] = admit.Action(action)
	}
	return admit.Policy{Mode: admit.Mode(p.Mode), Actions: actions, ControllerUsers: p.ControllerUsers, ControllerGroups: p.ControllerGroups}
}
