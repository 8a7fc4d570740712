package webhook

import (
	"time"

	"github.com/kcheck-dev/kcheck/internal/app/driver"
	"github.com/kcheck-dev/kcheck/internal/base/version"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/image/imagefs"
	"github.com/kcheck-dev/kcheck/lint"
	"github.com/kcheck-dev/kcheck/registry"
	"github.com/kcheck-dev/kcheck/webhook/internal/admit"
)

// startChecker leaves the target to the caller.
func (s *server) startChecker() (checker *check.Checker, stop func(), err error) {
	options := s.config.Checker
	options.TuneRegistry = func(client *registry.Options) {
		client.Reuse, client.UserAgent, client.Observe = time.Minute, "kcheck-webhook/"+version.String(), s.observer.registryEvent
		client.Guard = &registry.Guard{Registries: s.config.AllowedRegistries}
		if tune := s.config.Checker.TuneRegistry; tune != nil {
			tune(client)
		}
	}
	set, err := lint.New(options)
	if err != nil {
		return nil, nil, err
	}
	return driver.Start(set, driver.Manner{Spelling: admit.ChartValues, OnPanic: s.observer.panicked, Files: inBackground})
}

// inBackground never makes a request wait. It downloads one layer at a time, to leave CPU for requests.
func inBackground(files *imagefs.Options) {
	files.Background, files.Downloads, files.MemoryBytes = true, 1, 64<<20
}
