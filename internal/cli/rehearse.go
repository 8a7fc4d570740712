package cli

import (
	"context"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/kcheck-dev/kcheck/internal/app/run"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/rehearse"
)

// rehearseFlags switch rehearsals on. Only a flag can, since they run what the manifests name.
type rehearseFlags struct {
	on bool
	// rehearser is nil unless they are on.
	rehearser *rehearse.Rehearser
}

func (f *rehearseFlags) register(flags *pflag.FlagSet) {
	flags.BoolVar(&f.on, "rehearse", false, "also start each pod for a few seconds, sealed, on your Docker or Podman (implies --deep)")
}

// open finds the engine before any other work is done.
func (f *rehearseFlags) open(ctx context.Context, checker *checkerFlags) (closeEngine func(), err error) {
	if !f.on {
		return func() {}, nil
	}
	checker.options.Deep = true
	f.rehearser, err = rehearse.Open(ctx, cacheDir())
	if err != nil {
		return nil, err
	}
	return f.rehearser.Close, nil
}

// sequel is nil unless rehearsals are on.
func (f *rehearseFlags) sequel() run.Sequel {
	if f.rehearser == nil {
		return nil
	}
	return func(ctx context.Context, jobs []run.Job, results []check.Result) []string {
		units := make([]rehearse.Unit, len(jobs))
		for i, job := range jobs {
			units[i] = rehearse.Unit{Scope: job.Scope, Checker: job.Checker, Findings: &results[i].Findings}
		}
		return f.rehearser.Rehearse(ctx, units).Lines()
	}
}

// rehearsalProgress continues the progress line. It is empty until a rehearsal starts.
func rehearsalProgress(rehearser *rehearse.Rehearser) string {
	if rehearser == nil {
		return ""
	}
	done, wanted := rehearser.Progress()
	if wanted == 0 {
		return ""
	}
	return fmt.Sprintf(", %d of %d pods rehearsed", done, wanted)
}
