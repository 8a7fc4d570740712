package rewrite

import (
	"regexp"
	"strings"
	"sync"

	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
)

// smallEnough is the size of a text that is quick to parse again after each change.
const smallEnough = 4 << 10

// Section is an entry of a long document that can be edited by itself, so that
// the cost of a change does not grow with the document.
type Section struct {
	// Start and End bound its text.
	Start, End int
	// Depth counts the steps that lead to it. In a path within it, Prefix takes their place.
	Depth  int
	Prefix []string

	node *yamltree.Node
}

var anchor = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[:,\[-]\s*&[\w-]|(?m:^\s*&[\w-]+\s*$)`) })

// Divisible reports a long document in which no text stands for several fields.
func (d *Document) Divisible() bool {
	return len(d.Text) > 2*smallEnough && (d.json || !strings.Contains(d.Text, "*") || !anchor().MatchString(d.Text))
}

// Section finds the outermost small entry on a path of a divisible document, or else the innermost.
func (d *Document) Section(path []string) (found Section, ok bool) {
	parent, limit := d.Root, len(d.Text)
	for depth, step := range path {
		node := parent.Step(step)
		if node == nil || node.Offset == yamltree.Nowhere || !d.json && d.isFlow(parent) {
			break
		}
		for i := range len(parent.Items) - 1 {
			if &parent.Items[i] == node {
				limit = int(max(parent.Items[i+1].KeyOffset, parent.Items[i+1].Offset))
			}
		}
		if start, prefix, alone := d.opening(node); alone {
			found, ok = Section{Start: start, Depth: depth + 1, Prefix: prefix, node: node}, true
			if limit-start <= smallEnough {
				break
			}
		}
		parent = node
	}
	if !ok {
		return found, false
	}
	if d.json {
		_, closing := d.flowEntries(found.node)
		found.End = min(closing+1, len(d.Text))
	} else {
		found.End = d.blockEnd(found.Start)
	}
	if _, alone := d.margin(found.Start); alone {
		found.Start = d.lineStart(found.Start)
	}
	return found, true
}

// opening gives where an entry starts, if its text would parse without what is before it.
func (d *Document) opening(node *yamltree.Node) (start int, prefix []string, alone bool) {
	if d.json {
		return int(node.Offset), nil, node.Kind == yamltree.Mapping
	}
	start, prefix = int(node.KeyOffset), []string{node.Key}
	if node.KeyOffset == yamltree.Nowhere {
		before := strings.TrimRight(d.Text[:node.Offset], " \n")
		if start, prefix = len(before)-1, []string{"0"}; !strings.HasSuffix(before, "-") {
			return 0, nil, false
		}
	}
	_, alone = d.margin(start)
	return start, prefix, alone
}

// Parse reads a section of the document. It gives nil if the text means something else by itself.
func (s Section) Parse(of *Document) *Document {
	alone, err := Parse(of.Text[s.Start:s.End])
	if err != nil || alone.json != of.json || len(s.Prefix) > 0 && len(alone.Root.Items) != 1 || !same(s.node, At(alone.Root, s.Prefix)) {
		return nil
	}
	return alone
}
