package cli

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/report"
)

// outputFlags say how to write a report, and when it blocks.
type outputFlags struct {
	format, failOn string
	verbose        bool

	threshold check.Severity
}

func (f *outputFlags) register(flags *pflag.FlagSet) {
	flags.StringVarP(&f.format, "output", "o", "text", "the `FORMAT`: text or json")
	flags.StringVar(&f.failOn, "fail-on", "error", "block on this `SEVERITY` and above: error, warning or unverified")
	flags.BoolVarP(&f.verbose, "verbose", "v", false, "show each unverified finding in full")
}

func (f *outputFlags) validate() (err error) {
	if f.threshold, err = check.ParseSeverity(f.failOn); err != nil {
		return fmt.Errorf("--fail-on: %w", err)
	}
	if f.format != "text" && f.format != "json" {
		return fmt.Errorf("--output: %q is not a format: use text or json", f.format)
	}
	return nil
}

// write returns errBlocked if findings block.
func (a *App) write(f *outputFlags, result *report.Report) error {
	var err error
	if f.format == "json" {
		err = report.JSON(a.Stdout, result)
	} else {
		err = report.Text(a.Stdout, result, report.TextOptions{Colour: wantsColour(a.Stdout), Unfold: f.verbose})
	}
	if err == nil && result.Blocks(f.threshold) {
		return errBlocked
	}
	return err
}

func wantsColour(out io.Writer) bool { return os.Getenv("NO_COLOR") == "" && isTerminal(out) }

// isTerminal reports a terminal that understands escape sequences.
func isTerminal(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" && enableEscapes(file)
}
