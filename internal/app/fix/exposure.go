package fix

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/app/fix/rewrite"
	"github.com/kcheck-dev/kcheck/internal/base/text/escape"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// exposure says whether a line may be printed.
type exposure uint8

const (
	public exposure = iota
	// discreet is for a line that a patch shows only if it must.
	discreet
	// withheld is for a line that may hold a Secret's value.
	withheld
)

// secrets gives the values of the Secrets in the input.
type secrets func() [][]byte

func secretsIn(scopes []*object.Scope) secrets {
	return sync.OnceValue(func() (values [][]byte) {
		for _, scope := range scopes {
			for _, o := range scope.Objects {
				if secret, ok := o.Value.(*corev1.Secret); ok {
					for _, value := range secret.Data {
						values = append(values, value)
					}
				}
			}
		}
		return values
	})
}

func (s secrets) hold(text string) bool {
	const telling = 4
	return slices.ContainsFunc(s(), func(value []byte) bool {
		return string(value) == text || len(text) >= telling && bytes.Contains(value, []byte(text))
	})
}

var (
	secretWord = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)pass|pwd|token|credential|secret|dsn|(?:api|access|private|license)[_-]?key|://[^/\s]+@`)
	})
	// These name a Secret, and are not its content.
	secretName = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)pull-?Secret|existing\w*Secret|secret(?:Name|Ref|KeyRef)`)
	})
)

func soundsSecret(text string) bool {
	return secretWord().MatchString(text) && secretWord().MatchString(secretName().ReplaceAllString(text, ""))
}

// grading is a document's lines, with grades below the least left out, as they
// cost the most to find.
type grading struct {
	document *manifest.Document
	least    exposure
}

// isAtLeast grades a line by all the documents that have a share in it.
func (f *file) isAtLeast(least exposure, row int, known secrets) bool {
	worst := public
	for column := len(f.line(row)) + 1; column > 0; {
		document := documentAt(f.documents(), row+1, column)
		if document == nil {
			break
		}
		grades, ok := f.exposures[grading{document, least}]
		if !ok {
			grades = gradeLines(document, least, known)
			f.exposures[grading{document, least}] = grades
		}
		first, start := document.Start()
		if i := row + 1 - first; i < len(grades) {
			worst = max(worst, grades[i])
		}
		if column = start - 1; first <= row {
			break
		}
	}
	return worst >= least
}

func gradeLines(document *manifest.Document, least exposure, known secrets) []exposure {
	lines := strings.Split(strings.TrimSuffix(document.Text(), "\n"), "\n")
	parsed, err := rewrite.Parse(document.Text())
	if err != nil {
		return slices.Repeat([]exposure{withheld}, len(lines))
	}
	root := document.Value()
	first, _ := document.Start()
	grades := make([]exposure, len(lines))
	if root.Any(func(node *yamltree.Node) bool { return manifest.Confidential(trail{node}) }) {
		for i, line := range lines {
			if strings.Trim(line, " \t{}[],") != "" {
				grades[i] = withheld
			}
		}
		visit(trail{root}, func(t trail) {
			position := document.Place(t)
			row := position.Line - first
			if position.Text != "" || last(t).Key != "" && !last(t).IsScalar() && manifest.HoldsOnly(lines[row], last(t)) {
				grades[row] = public
			}
		})
	}
	// In Helm values, any scalar may end in a Secret.
	suspect := withheld
	if root.Get("apiVersion") != nil && root.Get("kind") != nil {
		suspect = discreet
	}
	if suspect < least {
		return grades
	}
	visit(trail{root}, func(t trail) {
		if node := last(t); node.Offset != yamltree.Nowhere && mayBeSecret(t, known) {
			row := document.Place(t).Line - first
			for i := range min(len(lines)-row, max(1, strings.Count(parsed.Text[node.Offset:parsed.End(node)], "\n"))) {
				grades[row+i] = max(grades[row+i], suspect)
			}
		}
	})
	for i, line := range lines {
		if soundsSecret(line) {
			grades[i] = max(grades[i], discreet)
		}
	}
	return grades
}

func mayBeSecret(t trail, known secrets) bool {
	node := last(t)
	if len(t) < 2 || !node.IsScalar() || node.Kind == yamltree.Bool || node.Value == "" || slices.Contains(imageParts, node.Key) {
		return false
	}
	parent := t[len(t)-2]
	label := parent.Key + " " + node.Key
	if node.Key == "value" {
		label += " " + parent.Text("name")
	}
	return soundsSecret(label) || strings.Contains(node.Value, "@") && strings.Contains(node.Value, "://") || known.hold(node.Value)
}

// acts reports a line that a terminal or CI runner would take for a command. A
// patch must be exact, so it cannot escape one.
func acts(line string) bool {
	line = strings.ReplaceAll(line, "\t", " ")
	return escape.Line(line) != line || strings.HasPrefix(strings.TrimSpace(line), "::") || strings.Contains(line, "##[") || strings.Contains(line, "##vso[")
}

// reveals reports whether splices touch a line that is withheld. With trailing,
// it also takes in the line after each.
func (f *file) reveals(splices []splice, trailing bool, known secrets) bool {
	for _, s := range splices {
		end := f.row(s.end)
		if s.end > f.lineStarts[end] {
			end++
		}
		start := f.row(s.start)
		if trailing {
			end++
		}
		if f.unended && start == len(f.breaks) {
			start-- // It gains a line break.
		}
		for row := start; row < min(end, len(f.breaks)); row++ {
			if f.isAtLeast(withheld, row, known) || trailing && acts(f.line(row)) {
				return true
			}
		}
	}
	return false
}
