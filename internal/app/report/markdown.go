package report

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
)

const (
	// MaxComment is the most bytes of a comment. GitHub takes 65,536 characters, and a marker needs some.
	MaxComment = 65_000
	// longestText bounds one line of a finding, so that no single one fills the comment.
	longestText = 600
)

// Markdown writes a comment for a pull request.
func Markdown(out io.Writer, r *Report, options Options) error {
	entries := r.entries(newRepository(options.Workspace), options)
	var problems, gaps []entry
	for _, e := range entries {
		if e.Severity > check.Unverified {
			problems = append(problems, e)
		} else {
			gaps = append(gaps, e)
		}
	}
	text := "### kcheck: " + r.verdict(options) + "\n\n" + prose(r.headline()) + "\n"
	if r.Change != nil {
		text += prose(r.Change.note()) + "\n"
	}
	// The later parts are small as a rule, and are measured first so that many findings do not crowd them out.
	const share = MaxComment / 5
	rest := r.effectsTable(share) + r.deletions(share) + r.unchecked(gaps, options, share)
	text += findingsByEnvironment(problems, options, MaxComment-len(text)-len(rest)) + rest
	_, err := io.WriteString(out, text)
	return err
}

func (r *Report) verdict(options Options) string {
	subject := "this deploy"
	if r.Change != nil {
		subject = "this change"
	}
	_, whole := r.coverage()
	switch {
	case r.Count(check.Error) > 0:
		return "❌ " + subject + " will fail"
	case r.Count(check.Warning) > 0:
		return "⚠️ " + subject + " may fail"
	case !whole, r.Blocks(cmp.Or(options.Threshold, check.Error)):
		return "❔ " + subject + " could not all be checked"
	}
	return "✅ no errors in " + subject
}

// fit joins as many blocks as there is room for, and counts the rest.
func fit(blocks []string, room int, noun string) string {
	const lastLine = 100
	var text strings.Builder
	for i, block := range blocks {
		if text.Len()+len(block)+lastLine > room {
			fmt.Fprintf(&text, "\nThere is no room here for %s: see the log.\n", suggest.Count(len(blocks)-i, "more "+noun))
			break
		}
		text.WriteString(block)
	}
	return text.String()
}

// findingsByEnvironment shows a finding once, under all the environments that have it. Errors come first.
func findingsByEnvironment(problems []entry, options Options, room int) string {
	type section struct {
		severity     check.Severity
		environments string
	}
	sections := map[section][]entry{}
	for _, e := range problems {
		key := section{e.Severity, suggest.List(e.Environments, 6)}
		sections[key] = append(sections[key], e)
	}
	var blocks []string
	for _, key := range slices.SortedFunc(maps.Keys(sections), func(a, b section) int {
		return cmp.Or(cmp.Compare(b.severity, a.severity), cmp.Compare(a.environments, b.environments))
	}) {
		heading := suggest.Count(len(sections[key]), key.severity.String())
		if key.environments != "" {
			heading += " in " + prose(key.environments)
		}
		heading = "\n#### " + heading + "\n\n"
		for _, e := range sections[key] {
			blocks, heading = append(blocks, heading+e.item(options)), ""
		}
	}
	return fit(blocks, room, "finding")
}

// item is an entry in a list. The lines of its help that are to be copied stand in a block of code.
func (e *entry) item(options Options) string {
	lines := []string{"- " + e.link(options) + "**" + prose(e.message) + "** " + code(e.Rule)}
	for _, detail := range e.details {
		lines = append(lines, "<br>"+prose(detail))
	}
	const mostLines = 20
	label := "Help: "
	for help := e.help[:min(len(e.help), mostLines)]; len(help) > 0; label = "" {
		copied := slices.IndexFunc(append(slices.Clip(help), ""), func(line string) bool { return !strings.HasPrefix(line, "  ") })
		if copied == 0 {
			lines, help = append(lines, "<br>"+label+prose(help[0])), help[1:]
			continue
		}
		lines, help = append(lines, fenced(help[:copied])...), help[copied:]
	}
	return strings.Join(lines, "\n  ") + "\n"
}

func (e *entry) link(options Options) string {
	if e.file.path == "" || e.wholeRun {
		return ""
	}
	if !e.file.tracked {
		return code(e.place()) + ": "
	}
	address := url.URL{Path: e.file.path}
	if e.Position.Line > 0 {
		address.Fragment = fmt.Sprint("L", e.Position.Line)
	}
	return fmt.Sprintf("[%s](<%s%s>): ", code(e.place()), options.FilesURL, address.String())
}

func (r *Report) effects(wanted ...Action) []Effect {
	if r.Change == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(r.Change.Effects), func(e Effect) bool { return !slices.Contains(wanted, e.Action) })
}

// where names the environment, or else the overlay or chart.
func (e Effect) where() string {
	if place := cmp.Or(e.Environment, e.Unit); place != "" {
		return " in " + prose(place)
	}
	return ""
}

func (r *Report) effectsTable(room int) string {
	pods := map[Action]string{Creates: "new", Restarts: "restart", Updates: "from the next one on"}
	var rows []string
	for _, e := range r.effects(Restarts, Updates, Creates) {
		var images []string
		for _, image := range e.Images {
			images = append(images, image.markdown())
		}
		rows = append(rows, fmt.Sprintf("| %s%s | %s | %s |\n", code(e.Object.String()), e.where(), pods[e.Action], strings.Join(images, "<br>")))
	}
	table := "| Workload | Pods | Images |\n|---|---|---|\n" + fit(rows, room, "workload")
	return folded(suggest.Count(len(rows), "workload")+" will change", table, len(rows), fewEnoughToShow)
}

// markdown leaves out the repository of the new image if that stays the same.
func (c ImageChange) markdown() string {
	if c.From == "" {
		return code(c.To)
	}
	name, _, _ := strings.Cut(c.From, "@")
	if colon := strings.LastIndexByte(name, ':'); colon > strings.LastIndexByte(name, '/') {
		return code(c.From) + " → " + code(strings.TrimPrefix(c.To, name[:colon+1]))
	}
	return code(c.From) + " → " + code(c.To)
}

func (r *Report) deletions(room int) (text string) {
	for _, action := range []Action{Deletes, Drops} {
		var items []string
		for _, e := range r.effects(action) {
			items = append(items, "- "+code(e.Object.String())+e.where()+"\n")
		}
		title := suggest.Count(len(items), "object") + " will be deleted"
		if action == Drops {
			title += " if your tool prunes"
		}
		text += folded(title, fit(items, room/2, "object"), len(items), fewEnoughToShow)
	}
	return text
}

func (r *Report) unchecked(gaps []entry, options Options, room int) string {
	var items []string
	for _, e := range gaps {
		if !e.wholeRun {
			items = append(items, e.item(options))
		}
	}
	for _, note := range r.notes() {
		if r.Change == nil || note != r.Change.note() {
			items = append(items, "- "+prose(note)+"\n")
		}
	}
	return folded("What was not checked, and other notes", fit(items, room, "note"), len(items), 0)
}

const fewEnoughToShow = 10

// folded gives a section that is open if it has few items, and nothing if it has none.
func folded(title, body string, items, mostOpen int) string {
	if items == 0 {
		return ""
	}
	tag := "<details>"
	if items <= mostOpen {
		tag = "<details open>"
	}
	return "\n" + tag + "<summary>" + title + "</summary>\n\n" + body + "\n</details>\n"
}
