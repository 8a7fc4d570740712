package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/pflag"

	"github.com/kcheck-dev/kcheck/internal/app/fix"
)

// fixFlags say whether to mend what is found.
type fixFlags struct {
	fix.Options
	write bool
}

func (f *fixFlags) register(flags *pflag.FlagSet) {
	flags.BoolVar(&f.write, "fix", false, "make the safe fixes in the files, and report what remains")
	flags.BoolVar(&f.Preview, "diff", false, "print the fixes as a patch, and change no file")
	flags.BoolVar(&f.Unsafe, "unsafe-fixes", false, "with --fix or --diff, also make the fixes that guess what you meant")
}

func (f *fixFlags) on() bool { return f.write || f.Preview }

// validateFix needs the other flags to have been validated.
func (f *checkFlags) validateFix(paths []string) error {
	switch {
	case !f.fix.on() && f.fix.Unsafe:
		return errors.New("--unsafe-fixes needs --fix or --diff")
	case !f.fix.on():
		return nil
	case f.writeBaseline != "":
		return errors.New("--fix and --diff cannot be used with --write-baseline: fix first, then record what remains")
	case f.fix.Preview && !slices.Equal(f.output.printed, []string{"text"}):
		return fmt.Errorf("--diff prints the patch on standard output: send the report to a file, as in -o %s=FILE", f.output.printed[0])
	}
	// The input is read again after it is fixed, when a pipe would be empty.
	for _, path := range slices.Concat(paths, f.input.Values) {
		if info, err := os.Stat(path); path == "-" || err == nil && !info.IsDir() && !info.Mode().IsRegular() {
			return fmt.Errorf("--fix and --diff need files, and %q is a stream: name the files or their folder", path)
		}
	}
	return nil
}

// checkAndFix checks once, unless fixes are asked for.
func (f *checkFlags) checkAndFix(ctx context.Context, check fix.Check) (fix.Outcome, error) {
	if f.fix.on() {
		f.input.Workers.KeepRecent()
		return fix.Run(ctx, check, f.fix.Options)
	}
	checked, err := check(nil)
	if err == nil {
		fix.Offer(checked, f.output.writes("sarif"))
	}
	return fix.Outcome{Report: checked.Report}, err
}

// writeOutcome keeps standard output for the patch, if one was asked for.
func (a *App) writeOutcome(flags *checkFlags, outcome fix.Outcome) error {
	reporter := *a
	if flags.fix.Preview {
		if err := a.writePatch(outcome.Patch); err != nil {
			return err
		}
		reporter.Stdout = a.Stderr
	}
	err := reporter.write(&flags.output, outcome.Report)
	if outcome.Unsaved != nil && errors.Is(err, errBlocked) {
		err = nil
	}
	return errors.Join(outcome.Unsaved, err)
}

func (a *App) writePatch(patch []byte) error {
	if wantsColour(a.Stdout) {
		var painted []byte
		for line := range bytes.Lines(patch) {
			style := map[byte]string{'-': "31", '+': "32", '@': "36"}[line[0]]
			painted = fmt.Appendf(painted, "\x1b[%sm%s\x1b[0m\n", style, bytes.TrimRight(line, "\r\n"))
		}
		patch = painted
	}
	_, err := a.Stdout.Write(patch)
	return err
}
