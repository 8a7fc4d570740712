package manifest

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/kcheck-dev/kcheck/internal/object"
)

var (
	// An action where YAML expects a key or a value, or a variable in place of
	// a whole line.
	actionLine = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?:- +)*(?:[^#"'\s][^#]*?: +|"[^"]*": *)?(?:\{\{|\{%|<%|%\{|\[\[ *[.$-])|^(?:- +)*\$\{.*\}$|\{\{[^}]*"[^}]*\}\}|` +
			`^(?:- +)*(?:[^#"'\s][^#]*?: +)?(?:\{[A-Z][A-Z0-9_]+\}|@[A-Z][A-Z0-9_]+@)`)
	})
	sedMark     = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[:-] +(?:\{[A-Z][A-Z0-9_]+\}|@[A-Z][A-Z0-9_]+@)`) })
	blockHeader = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?:^-|:) +[|>][-+0-9]*$`) })
	// ytt hides its code in comments, so its templates parse.
	yttLine = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?m)^ *#@(?: load\(|data/values|overlay/| (?:def|if|for|if/end|for/end) .*:$)|[:-] #@ \S`)
	})
)

// asTemplate reads a file again if it is evidently an unrendered template, and
// else gives nil. Braces in a file that parses are data.
func asTemplate(text string, documents []*Document, read *File, options Options) *File {
	usesYTT := strings.Contains(text, "#@") && yttLine().MatchString(text)
	if !usesYTT && len(read.Problems)+len(read.strays) == 0 {
		return nil
	}
	for _, document := range documents {
		offset := findAction(document, usesYTT)
		if offset < 0 {
			continue
		}
		if !resemblesManifest(text) && len(read.Objects) == 0 {
			return &File{Skipped: 1}
		}
		file := readAll(slices.DeleteFunc(slices.Clone(documents), hasTemplateMarks), options)
		position := (&view{Document: document}).span(offset, offset)
		position.Text = ""
		file.Problems = append(file.Problems, object.Problem{
			Kind:     object.NotRendered,
			Message:  "this file is a template, so its objects were not checked",
			Help:     "render it with the tool that it was written for, and pipe the result to kcheck -",
			Position: position,
		})
		slices.SortStableFunc(file.Problems, byPosition)
		return file
	}
	return nil
}

func hasTemplateMarks(document *Document) bool {
	return slices.ContainsFunc([]string{"{{", "{%", "<%", "%{", "${", "[[", "#@"}, func(mark string) bool {
		return strings.Contains(document.text, mark)
	}) || sedMark().MatchString(document.text)
}

// findAction gives the offset of the first template action outside comments and
// block scalars in a document that does not parse, or -1.
func findAction(document *Document, usesYTT bool) int {
	if usesYTT {
		if match := yttLine().FindStringIndex(document.text); match != nil {
			return match[0]
		}
		return -1
	}
	if document.Value().Items != nil || !hasTemplateMarks(document) {
		return -1
	}
	offset, blockParent := 0, -1
	for line := range strings.Lines(document.text) {
		content := strings.TrimSpace(line)
		indent := len(line) - len(strings.TrimLeft(line, " "))
		if inBlock := blockParent >= 0 && indent > blockParent; !inBlock && content != "" && content[0] != '#' {
			if actionLine().MatchString(content) {
				return offset + indent
			}
			if blockParent = -1; blockHeader().MatchString(content) {
				blockParent = indent
			}
		}
		offset += len(line)
	}
	return -1
}
