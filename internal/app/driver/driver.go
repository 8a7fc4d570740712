// Package driver lets kcheck's own programs run the checker that package lint
// has set up, without making its insides public.
package driver

import (
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/image/imagefs"
	"github.com/kcheck-dev/kcheck/internal/image/userlogin"
	"github.com/kcheck-dev/kcheck/registry"
)

// Setup is what lint has made of its options. A lint.Checker embeds it.
type Setup struct{ parts Parts }

// Parts are what a Setup starts checkers from.
type Parts struct {
	// Checker lacks the registry client, the reader of layers and a live target.
	Checker check.Checker
	// Registry is nil when offline.
	Registry *registry.Options
	// Files is nil unless the files inside images are to be read.
	Files *imagefs.Options
	// DockerLogin means that the user's own login may be used.
	DockerLogin bool
}

// NewSetup wraps the parts.
func NewSetup(parts Parts) Setup { return Setup{parts} }

func (s *Setup) unwrap() *Parts { return &s.parts }

// Source is a *lint.Checker.
type Source interface{ unwrap() *Parts }

// Manner holds what differs between drivers, and changes no verdict.
type Manner struct {
	// Spelling says how help texts name settings, if not by their flags.
	Spelling map[check.Setting]string
	// Files, if set, tunes the reading of layers.
	Files func(*imagefs.Options)
	// OnPanic, if set, hears of a rule that broke.
	OnPanic func(rule string, cause error, stack []byte)
}

// Start gives a checker with a registry client of its own, which stop closes.
func Start(source Source, manner Manner) (checker *check.Checker, stop func(), err error) {
	parts := source.unwrap()
	checker = new(parts.Checker)
	checker.Settings.Spelling, checker.OnPanic = manner.Spelling, manner.OnPanic
	if parts.Registry == nil {
		return checker, func() {}, nil
	}
	client, err := registry.New(*parts.Registry)
	if err != nil {
		return nil, nil, err
	}
	checker.Registry = client
	if parts.DockerLogin {
		checker.Login = userlogin.New()
	}
	if parts.Files != nil {
		options := *parts.Files
		if manner.Files != nil {
			manner.Files(&options)
		}
		checker.Files = imagefs.NewReader(client, options)
	}
	return checker, client.Close, nil
}
