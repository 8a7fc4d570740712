package helm

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"text/template/parse"
	"unicode/utf8"

	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/kcheck-dev/kcheck/internal/object"
)

// Private-use characters enclose a template's line number in its output.
const markStart, markEnd = "\ue000", "\ue001"

// templateLine gives the line of a template that wrote a line of its output.
func (r *release) templateLine(name string, outputLine int, show bool) object.Position {
	file := r.files[name]
	line := outputLine
	if strings.HasPrefix(file.Name, "templates/") {
		r.linesOnce.Do(r.mapLines)
		if line = 1; outputLine >= 1 && outputLine <= len(r.lines[name]) {
			line = r.lines[name][outputLine-1]
		}
	}
	return r.lineOf(file, line, show)
}

func (r *release) lineOf(file chartFile, line int, show bool) object.Position {
	position := object.Position{File: r.nameOf(file), Line: line, Column: 1, Rendered: true, Template: strings.HasPrefix(file.Name, "templates/"), Unwritable: file.archived}
	if lines := strings.Split(string(file.Data), "\n"); line >= 1 && line <= len(lines) {
		text := strings.TrimRight(lines[line-1], " \r")
		position.Column, position.EndColumn = len(text)-len(strings.TrimLeft(text, " "))+1, utf8.RuneCountInString(text)+1
		if show {
			position.Text = text
		}
	}
	return position
}

// mapLines renders the chart again with each template's line numbers written
// into its output.
func (r *release) mapLines() {
	marked, err := r.render(context.Background(), withMarks(r.chart), copyValues(r.top["Values"]))
	if err != nil {
		return
	}
	r.lines = map[string][]int{}
	for name, output := range marked {
		if strings.Count(output, "\n") == strings.Count(r.output[name], "\n") {
			r.lines[name] = readMarks(output)
		}
	}
}

func withMarks(original *chart.Chart) *chart.Chart {
	marked := *original
	marked.Templates = slices.Clone(original.Templates)
	for i, file := range marked.Templates {
		if !strings.HasPrefix(path.Base(file.Name), "_") {
			marked.Templates[i] = &common.File{Name: file.Name, Data: []byte(markLines(string(file.Data)))}
		}
	}
	marked.SetDependencies()
	for _, child := range original.Dependencies() {
		marked.AddDependency(withMarks(child))
	}
	return &marked
}

// markLines adds marks to the text and actions that write straight to the
// output. Named templates get none, since their output may be computed with.
func markLines(text string) string {
	tree := parse.New("marked")
	tree.Mode = parse.SkipFuncCheck
	if _, err := tree.Parse(text, "", "", map[string]*parse.Tree{}); err != nil || tree.Root == nil {
		return text
	}
	places := markPlaces(text, tree.Root)
	slices.Sort(places)
	var out strings.Builder
	done, line := 0, 1
	for _, place := range slices.Compact(places) {
		line += strings.Count(text[done:place], "\n")
		out.WriteString(text[done:place])
		done = place
		if strings.HasPrefix(text[place:], "{{-") {
			fmt.Fprintf(&out, `{{- "%s%d%s"}}`, markStart, line, markEnd) // It must trim as before.
		} else {
			fmt.Fprintf(&out, "%s%d%s", markStart, line, markEnd)
		}
	}
	return out.String() + text[done:]
}

func markPlaces(text string, list *parse.ListNode) (places []int) {
	if list == nil {
		return nil
	}
	branches := func(node parse.BranchNode) []int {
		return append(markPlaces(text, node.List), markPlaces(text, node.ElseList)...)
	}
	action := func(node parse.Node) int { return max(0, strings.LastIndex(text[:node.Position()], "{{")) }
	for _, node := range list.Nodes {
		switch node := node.(type) {
		case *parse.TextNode:
			offset := int(node.Pos)
			for line := range strings.Lines(string(node.Text)) {
				if content := strings.TrimLeft(line, " \t\r\n"); content != "" {
					places = append(places, offset+len(line)-len(content))
				}
				offset += len(line)
			}
		case *parse.ActionNode:
			if len(node.Pipe.Decl) == 0 {
				places = append(places, action(node))
			}
		case *parse.TemplateNode:
			places = append(places, action(node))
		case *parse.IfNode:
			places = append(places, branches(node.BranchNode)...)
		case *parse.RangeNode:
			places = append(places, branches(node.BranchNode)...)
		case *parse.WithNode:
			places = append(places, branches(node.BranchNode)...)
		}
	}
	return places
}

// readMarks gives, for each line of output, the last mark before its first text.
func readMarks(output string) []int {
	var lines []int
	current := 1
	for line := range strings.Lines(output) {
		owner := 0
		for rest := line; ; {
			before, after, found := strings.Cut(rest, markStart)
			if strings.TrimSpace(before) != "" {
				owner = cmp.Or(owner, current)
			}
			if !found {
				break
			}
			var number string
			number, rest, _ = strings.Cut(after, markEnd)
			if parsed, err := strconv.Atoi(number); err == nil {
				current = parsed
			}
		}
		lines = append(lines, cmp.Or(owner, current))
	}
	return lines
}
