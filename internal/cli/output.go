package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/kcheck-dev/kcheck/internal/app/report"
	"github.com/kcheck-dev/kcheck/internal/base/files/atomicfile"
	"github.com/kcheck-dev/kcheck/internal/check"
)

var formats = []string{"text", "json", "sarif", "junit", "github", "gitlab", "markdown"}

const formatList = "text, json, sarif, junit, github, gitlab or markdown"

// outputFlags say how to write a report, and when it blocks.
type outputFlags struct {
	asked   []string
	failOn  string
	verbose bool

	threshold check.Severity
	// printed are the formats for standard output, and saved those for files.
	printed []string
	saved   []savedReport
}

type savedReport struct{ format, file string }

func (f *outputFlags) register(flags *pflag.FlagSet) {
	flags.StringArrayVarP(&f.asked, "output", "o", nil, "write `FORMAT[=FILE]`: "+formatList+" (default text; repeatable)")
	flags.StringVar(&f.failOn, "fail-on", "error", "block on this `SEVERITY` and above: error, warning or unverified")
	flags.BoolVarP(&f.verbose, "verbose", "v", false, "show each unverified finding in full")
}

func (f *outputFlags) validate() (err error) {
	if f.threshold, err = check.ParseSeverity(f.failOn); err != nil {
		return fmt.Errorf("--fail-on: %w", err)
	}
	f.printed, f.saved = nil, nil
	for _, output := range f.asked {
		if err := f.add(output); err != nil {
			return fmt.Errorf("--output: %w", err)
		}
	}
	slices.Sort(f.printed)
	switch f.printed = slices.Compact(f.printed); {
	case len(f.printed) == 0:
		f.printed = []string{"text"}
	case len(f.printed) > 1 && !slices.Equal(f.printed, []string{"github", "text"}):
		return fmt.Errorf("--output: %s cannot share standard output: send one to a file, as in -o %s=FILE", strings.Join(f.printed, " and "), f.printed[0])
	}
	return nil
}

func (f *outputFlags) add(output string) error {
	format, file, toFile := strings.Cut(output, "=")
	switch {
	case !slices.Contains(formats, format):
		return fmt.Errorf("%q is not a format: use %s", format, formatList)
	case !toFile || file == "-" || file == "/dev/stdout":
		f.printed = append(f.printed, format)
		return nil
	case file == "":
		return fmt.Errorf("%q names no file", output)
	case slices.ContainsFunc(f.saved, func(other savedReport) bool { return samePath(other.file, file) }):
		return fmt.Errorf("two reports would go to %s", file)
	}
	f.saved = append(f.saved, savedReport{format, file})
	return aReport.mayGoTo(file, nil)
}

func samePath(a, b string) bool {
	a, _ = filepath.Abs(a)
	b, _ = filepath.Abs(b)
	return a == b
}

func (f *outputFlags) writes(format string) bool {
	return slices.Contains(f.printed, format) || slices.ContainsFunc(f.saved, func(saved savedReport) bool { return saved.format == format })
}

// files are those that reports go to.
func (f *outputFlags) files() []string {
	files := make([]string, len(f.saved))
	for i, saved := range f.saved {
		files[i] = saved.file
	}
	return files
}

// write returns errBlocked if findings block. One output that fails does not
// keep the others from being written.
func (a *App) write(f *outputFlags, result *report.Report) error {
	var failures []error
	annotated := slices.Contains(f.printed, "github")
	for _, saved := range f.saved {
		var text bytes.Buffer
		err := f.render(&text, saved.format, result)
		if err == nil {
			err = atomicfile.Write(saved.file, text.Bytes())
		}
		failures, annotated = append(failures, err), annotated || saved.format == "github"
	}
	if file := os.Getenv("GITHUB_STEP_SUMMARY"); file != "" && annotated {
		failures = append(failures, appendJobSummary(file, result, f.options()))
	}
	for _, format := range f.printed {
		failures = append(failures, f.render(a.Stdout, format, result))
	}
	err := errors.Join(failures...)
	if err == nil && result.Blocks(f.threshold) {
		return errBlocked
	}
	return err
}

func (f *outputFlags) options() report.Options {
	workspace := cmp.Or(os.Getenv("GITHUB_WORKSPACE"), os.Getenv("CI_PROJECT_DIR"))
	return report.Options{Workspace: workspace, FilesURL: filesURL(), Threshold: f.threshold, Unfold: f.verbose}
}

// filesURL is where the forge shows the commit that its CI has checked out.
func filesURL() string {
	switch {
	case os.Getenv("GITHUB_SHA") != "" && os.Getenv("GITHUB_REPOSITORY") != "":
		return cmp.Or(os.Getenv("GITHUB_SERVER_URL"), "https://github.com") + os.ExpandEnv("/$GITHUB_REPOSITORY/blob/$GITHUB_SHA/")
	case os.Getenv("CI_COMMIT_SHA") != "" && os.Getenv("CI_PROJECT_URL") != "":
		return os.ExpandEnv("$CI_PROJECT_URL/-/blob/$CI_COMMIT_SHA/")
	}
	return ""
}

func (f *outputFlags) render(out io.Writer, format string, result *report.Report) error {
	switch format {
	case "json":
		return report.JSON(out, result)
	case "sarif":
		return report.SARIF(out, result, f.options())
	case "junit":
		return report.JUnit(out, result, f.options())
	case "github":
		return report.GitHub(out, result, f.options())
	case "gitlab":
		return report.GitLab(out, result, f.options())
	case "markdown":
		return report.Markdown(out, result, f.options())
	}
	return report.Text(out, result, report.TextOptions{Colour: wantsColour(out), Unfold: f.verbose})
}

func appendJobSummary(name string, result *report.Report, options report.Options) error {
	room := report.MaxJobSummary
	if info, err := os.Stat(name); err == nil {
		room -= int(info.Size())
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err == nil {
		_, err = file.WriteString(report.JobSummary(result, options, room))
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return fmt.Errorf("cannot write the job summary to $GITHUB_STEP_SUMMARY: %w", err)
	}
	return nil
}

func wantsColour(out io.Writer) bool { return os.Getenv("NO_COLOR") == "" && isTerminal(out) }

// isTerminal reports a terminal that understands escape sequences.
func isTerminal(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" && enableEscapes(file)
}
