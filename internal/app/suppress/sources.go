package suppress

import (
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kcheck-dev/kcheck/internal/app/config"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Annotation suppresses findings on its object, one "RULE[,RULE] REASON" a line.
const Annotation = "kcheck.dev/ignore"

// Marker begins a comment that suppresses findings.
const Marker = "kcheck:ignore"

// InComments finds a file's suppressions. One at the end of a line covers that
// line. One on a line of its own covers the next, and all that is nested in it.
func InComments(file, text string) []Suppression {
	var all []Suppression
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		before, directive, found := strings.Cut(line, Marker)
		code, commented := strings.CutSuffix(strings.TrimRight(before, " \t"), "#")
		if !found || !commented {
			continue
		}
		first, last := i, i
		if rest, wholeFile := strings.CutPrefix(directive, "-file"); wholeFile {
			directive, first, last = rest, 0, len(lines)
		} else if strings.TrimSpace(code) == "" {
			first, last = blockAfter(lines, i)
		}
		covered := func(p *object.Position) bool { return p != nil && p.File == file && first < p.Line && p.Line <= last+1 }
		covers := func(f *check.Finding) bool { return covered(&f.Position) || covered(f.Position.Via) }
		// No excerpt: the line may hold a Secret's value.
		position := object.Position{File: file, Line: i + 1, Column: utf8.RuneCountInString(code) + 1}
		all = append(all, parse(directive, position, reach{file: file, first: first + 1, last: last + 1}, covers)...)
	}
	return all
}

// blockAfter gives the indexes of the next line of YAML and of its last child.
func blockAfter(lines []string, comment int) (first, last int) {
	first, last = len(lines), len(lines)
	depth, isItem := 0, false
	for i := comment + 1; i < len(lines); i++ {
		content := strings.TrimLeft(lines[i], " ")
		indent, item := len(lines[i])-len(content), strings.HasPrefix(content, "- ")
		switch {
		case strings.TrimSpace(content) == "" || content[0] == '#':
		case first == len(lines):
			first, last, depth, isItem = i, i, indent, item
		case indent > depth, indent == depth && item && !isItem: // A list may stand level with its key.
			last = i
		default:
			return first, last
		}
	}
	return first, last
}

// InAnnotations finds the suppressions on objects.
func InAnnotations(objects []*object.Object) []Suppression {
	var all []Suppression
	for _, o := range objects {
		text, annotated := o.Value.GetAnnotations()[Annotation]
		if !annotated {
			continue
		}
		var position object.Position
		if o.Source != nil {
			position = o.Source.Locate(object.Path("metadata.annotations").Key(Annotation))
		}
		for line := range strings.SplitSeq(strings.TrimSpace(text), "\n") {
			all = append(all, parse(line, position, reach{object: o}, func(f *check.Finding) bool { return f.Object == o })...)
		}
	}
	return all
}

// InConfig lists the configuration's suppressions. They are partial unless
// the run took in all of the configuration's folder.
func InConfig(c *config.Config, partial bool) []Suppression {
	var all []Suppression
	uses := map[string]int{}
	for _, entry := range c.Ignore {
		for _, step := range literalSteps(entry.Path) {
			uses[step]++
		}
	}
	for i, entry := range c.Ignore {
		var within reach
		if entry.Object != "" {
			within.name = strings.ToLower(path.Base(entry.Object))
		} else if steps := literalSteps(entry.Path); len(steps) > 0 {
			within.step = slices.MinFunc(steps, func(a, b string) int { return uses[a] - uses[b] })
		}
		all = append(all, Suppression{
			reach: within,
			Rule:  entry.Rule, Reason: entry.Reason, Partial: partial, Position: c.Locate(object.Path("ignore").Index(i).Child("rule")),
			Covers: func(f *check.Finding) bool {
				ref := f.Ref()
				named := strings.EqualFold(entry.Object, ref.Kind+"/"+ref.Name) || strings.EqualFold(entry.Object, ref.Kind+"/"+ref.Namespace+"/"+ref.Name)
				return (entry.Object == "" || named) && (entry.Path == "" || c.Matches(entry.Path, f.Position.File))
			},
		})
	}
	return all
}

// literalSteps gives names that every path which a pattern matches has among its steps.
func literalSteps(pattern string) []string {
	// Alternatives and classes may hold slashes.
	if open := strings.IndexAny(pattern, `{[\`); open >= 0 {
		pattern = pattern[:open] + "*"
	}
	return slices.DeleteFunc(strings.Split(pattern, "/"), func(step string) bool { return strings.ContainsAny(step, "*?") || strings.Trim(step, ".") == "" })
}
