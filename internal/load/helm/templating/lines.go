package templating

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/template/parse"
	"unicode/utf8"

	"github.com/kcheck-dev/kcheck/internal/object"
)

// Private-use characters enclose a template's line number in its output.
const markStart, markEnd = "\ue000", "\ue001"

// LineOf gives the position of a whole line of a file.
func LineOf(name, text string, line int) object.Position {
	position := object.Position{File: name, Line: line, Column: 1, Rendered: true}
	for content := range strings.Lines(text) {
		if line--; line == 0 {
			position.Text = strings.TrimRight(content, " \r\n")
			position.Column = len(position.Text) - len(strings.TrimLeft(position.Text, " ")) + 1
			position.EndColumn = utf8.RuneCountInString(position.Text) + 1
			break
		}
	}
	return position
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

// readMarks gives the output without its marks, and for each of its lines, the
// last mark before its first text.
func readMarks(output string) (plain string, lines []int) {
	var text strings.Builder
	current := 1
	for line := range strings.Lines(output) {
		owner := 0
		for rest := line; ; {
			before, after, found := strings.Cut(rest, markStart)
			if text.WriteString(before); strings.TrimSpace(before) != "" {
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
	return text.String(), lines
}
