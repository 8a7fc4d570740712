package report

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/app/suppress"
	"github.com/kcheck-dev/kcheck/internal/base/text/escape"
	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
)

// Options adjust the formats that CI systems read.
type Options struct {
	// Workspace is the folder into which CI checked the repository out, if any.
	Workspace string
	// FilesURL, followed by a path from the top of the checkout, shows that file. It may be empty.
	FilesURL string
	// Threshold is the least severity that blocks. Zero stands for error.
	Threshold check.Severity
	// Unfold gives each unverified finding an entry of its own.
	Unfold bool
}

// entry is a finding, or the unverified ones with one cause, for a CI system.
// Its texts hold no control character.
type entry struct {
	*check.Finding
	file    file
	message string
	// details are the lines that follow the message, and help the last of them.
	details, help []string
	// wholeRun means that it is about how kcheck was run, and not its place.
	wholeRun bool
	blocks   bool
	// fingerprint is unique in the report, and survives edits around the finding.
	fingerprint string
}

func (r *Report) entries(files *repository, options Options) []entry {
	var entries []entry
	seen := map[string]int{}
	add := func(e entry, identity string) {
		e.blocks = e.Severity >= cmp.Or(options.Threshold, check.Error)
		sum := sha256.Sum256(fmt.Appendf(nil, "%s\x00%d", identity, seen[identity]))
		seen[identity]++
		e.fingerprint = hex.EncodeToString(sum[:16])
		entries = append(entries, e)
	}
	for i := range r.Findings {
		if f := &r.Findings[i]; f.Severity > check.Unverified || options.Unfold {
			e := r.entry(f, files)
			known := suppress.Identify(f, "")
			add(e, strings.Join([]string{e.file.path, known.Rule, known.Object, known.Container, known.Field, known.Value}, "\x00"))
		}
	}
	if options.Unfold {
		return entries
	}
	for _, g := range r.gaps() {
		e := entry{Finding: g.first, file: files.find(g.first.Position), wholeRun: g.WholeRun}
		if g.WholeRun {
			e.message = escape.Line(g.note())
		} else {
			e.message, e.help = escape.Line(g.message()), plainLines(g.Remedy)
		}
		add(e, g.Cause)
	}
	return entries
}

func (r *Report) entry(f *check.Finding, files *repository) entry {
	e := entry{Finding: f, file: files.find(f.Position), message: escape.Line(f.Message), help: plainLines(f.Help)}
	detail := func(text string) { e.details = append(e.details, plainLines(strings.ReplaceAll(text, "\n", " "))...) }
	detail(Consequence(f))
	if f.Unknown != nil && !strings.Contains(f.Message, f.Unknown.Cause) {
		detail(f.Unknown.Cause)
	}
	if via := f.Position.Via; via != nil {
		detail(fmt.Sprintf("used at %s:%d", files.find(*via).path, via.Line))
	}
	if len(f.Scopes) > 0 {
		detail("in " + suggest.List(f.Scopes, 6))
	}
	for _, note := range f.Notes {
		detail(note)
	}
	return e
}

func plainLines(text string) []string {
	var lines []string
	for line := range strings.Lines(text) {
		lines = append(lines, escape.Line(strings.TrimSuffix(line, "\n")))
	}
	return lines
}

// text is all that the entry says, on several lines.
func (e *entry) text() string {
	lines := append([]string{e.message}, e.details...)
	if len(e.help) > 0 {
		lines = append(lines, "help: "+strings.Join(e.help, "\n"))
	}
	return strings.Join(lines, "\n")
}

// path is for formats that demand one. Without a file, it names the object.
func (e *entry) path() string {
	ref := e.Ref()
	return cmp.Or(e.file.path, path.Join("cluster", ref.Namespace, ref.Kind, ref.Name))
}

// place is "deploy/web.yaml:21", for people.
func (e *entry) place() string {
	if e.Position.Line == 0 {
		return escape.Line(e.path())
	}
	return fmt.Sprintf("%s:%d", escape.Line(e.path()), e.Position.Line)
}
