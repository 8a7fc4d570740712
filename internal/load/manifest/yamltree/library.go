package yamltree

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	yaml "go.yaml.in/yaml/v4"
	kubectlyaml "sigs.k8s.io/yaml"
)

// library takes the meaning of a document from kubectl's own parser, which
// keeps no positions, and the positions from a second parser, which does not
// agree with it on every meaning.
func (p *Parser) library(text string) (Tree, *SyntaxError) {
	places := newPlacer(text)
	written, placeErr := compose(text)
	if failure := places.checkLimits(written, placeErr); failure != nil {
		return Tree{}, failure
	}
	data, err := kubectlyaml.YAMLToJSON([]byte(text))
	if err != nil {
		return Tree{}, places.explain(err, written, placeErr)
	}
	if load, ok := errors.AsType[*yaml.LoadError](placeErr); ok {
		// kubectl stops reading where the document ends, and so misses a fault
		// after it.
		written, _ = compose(text[:places.offset(load.Mark.Line, 1)])
	}
	tree, failure := p.ValidJSON(string(data))
	if failure != nil {
		return Tree{}, tooDeep(0)
	}
	tree.Root.Any(func(node *Node) bool {
		node.Offset, node.KeyOffset = Nowhere, Nowhere
		return false
	})
	if written != nil {
		places.place(&tree.Root, written)
	}
	tree.Duplicates = inOrder(places.duplicates)
	return tree, nil
}

// compose gives the first document's root, or nil if there is none.
func compose(text string) (*yaml.Node, error) {
	var document yaml.Node
	if err := yaml.NewDecoder(strings.NewReader(text)).Decode(&document); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if len(document.Content) == 0 {
		return nil, nil //nolint:nilnil // An empty document is no error.
	}
	return document.Content[0], nil
}

// placer turns the library's lines and columns into offsets.
type placer struct {
	text       string
	lines      []int
	duplicates []Duplicate
	// The last answer, from which a long line is walked on.
	line, column, last int
}

func newPlacer(text string) *placer {
	lines := []int{len(text) - len(strings.TrimPrefix(text, "\ufeff"))}
	for i, r := range text {
		if r == '\n' || r == 0x85 || r == 0x2028 || r == 0x2029 {
			lines = append(lines, i+utf8.RuneLen(r))
		}
	}
	return &placer{text: text, lines: lines}
}

func (p *placer) offset(line, column int) int {
	if line = max(line, 1); line > len(p.lines) {
		return len(p.text)
	}
	if line != p.line || column < p.column {
		p.line, p.column, p.last = line, 1, p.lines[line-1]
	}
	for ; p.column < column && p.last < len(p.text); p.column++ {
		_, size := utf8.DecodeRuneInString(p.text[p.last:])
		p.last += size
	}
	return p.last
}

func (p *placer) at(node *yaml.Node) int32 {
	return int32(p.offset(node.Line, node.Column)) //nolint:gosec // Files are far smaller than 2 GiB.
}

func (p *placer) place(node *Node, written *yaml.Node) {
	if written.Alias != nil {
		written = written.Alias
	}
	if node.Kind != Null || written.Value != "" {
		node.Offset = p.at(written)
	}
	switch {
	case node.Kind == Sequence && len(node.Items) == len(written.Content):
		for i := range node.Items {
			p.place(&node.Items[i], written.Content[i])
		}
	case node.Kind == Mapping:
		entries := map[string]writtenEntry{}
		p.gather(written, entries)
		for i := range node.Items {
			if entry, ok := entries[node.Items[i].Key]; ok {
				node.Items[i].KeyOffset = entry.key
			}
		}
		slices.SortStableFunc(node.Items, func(a, b Node) int { return cmp.Compare(a.KeyOffset, b.KeyOffset) })
		for i := range node.Items {
			if entry, ok := entries[node.Items[i].Key]; ok {
				p.place(&node.Items[i], entry.value)
			}
		}
	}
}

type writtenEntry struct {
	key   int32
	value *yaml.Node
}

// gather finds the entry that wins for each key. To kubectl, a merge key
// overrides the entries before it.
func (p *placer) gather(written *yaml.Node, entries map[string]writtenEntry) {
	if written.Alias != nil {
		written = written.Alias
	}
	if written.Kind == yaml.SequenceNode {
		for _, merged := range slices.Backward(written.Content) {
			p.gather(merged, entries)
		}
		return
	}
	own := map[string]int32{}
	for i := 0; i+1 < len(written.Content); i += 2 {
		key, value := written.Content[i], written.Content[i+1]
		if key.Value == "<<" && key.Style == 0 {
			p.gather(value, entries)
			continue
		}
		name, offset := keyName(key), p.at(key)
		if first, seen := own[name]; seen {
			earlier := entries[name].value
			same := value.Kind == yaml.ScalarNode && earlier.Kind == yaml.ScalarNode && value.Value == earlier.Value
			p.duplicates = append(p.duplicates, Duplicate{Key: name, First: first, Second: offset, Same: same})
		}
		own[name], entries[name] = offset, writtenEntry{key: offset, value: value}
	}
}

func keyName(key *yaml.Node) string {
	if key.Alias != nil {
		key = key.Alias
	}
	if key.Style == 0 && key.Value != "" {
		if _, name, ok := resolve(key.Value); ok {
			return name
		}
	}
	return key.Value
}

// checkLimits refuses a document before anything expands its aliases.
func (p *placer) checkLimits(written *yaml.Node, placeErr error) *SyntaxError {
	if placeErr != nil && strings.Contains(placeErr.Error(), "exceeded max depth") {
		return tooDeep(0)
	}
	const nodeCost = 16
	limit := MaxExpansion + 2*nodeCost*len(p.text)
	sizes := map[*yaml.Node]int{}
	var measure func(*yaml.Node) int
	measure = func(node *yaml.Node) int {
		if node.Alias != nil {
			return cmp.Or(sizes[node.Alias], nodeCost)
		}
		size := nodeCost + len(node.Value)
		for _, child := range node.Content {
			size = min(size+measure(child), limit+1)
		}
		if node.Anchor != "" {
			sizes[node] = size
		}
		return size
	}
	if written != nil && measure(written) > limit {
		return &SyntaxError{Reason: fmt.Sprintf("the document's aliases expand to more than %d MiB", MaxExpansion>>20), Limit: true}
	}
	// Unmeasured, it might expand to anything: go by the parser that refused it.
	if placeErr != nil && strings.Contains(p.text, "&") && strings.Count(p.text, "*")*len(p.text) > limit {
		return p.explain(placeErr, nil, placeErr)
	}
	return nil
}

// explain places kubectl's refusal, which has at best a line.
func (p *placer) explain(err error, written *yaml.Node, placeErr error) *SyntaxError {
	if load, ok := errors.AsType[*yaml.LoadError](placeErr); ok && load.Mark.Line > 0 {
		failure := &SyntaxError{Reason: load.Message, Offset: p.offset(load.Mark.Line, load.Mark.Column)}
		if failure.Start = failure.Offset; load.ContextMark.Line > 0 {
			failure.Start = p.offset(load.ContextMark.Line, load.ContextMark.Column)
		}
		return failure
	}
	failure := &SyntaxError{Reason: strings.TrimPrefix(err.Error(), "yaml: ")}
	failure.Limit = strings.Contains(failure.Reason, "excessive aliasing")
	if rest, ok := strings.CutPrefix(failure.Reason, "line "); ok {
		number, reason, _ := strings.Cut(rest, ": ")
		line, _ := strconv.Atoi(number)
		failure.Reason, failure.Offset = reason, p.offset(line, 1)
	} else if culprit := notJSON(written); culprit != nil {
		failure.Offset = int(p.at(culprit))
	} else if strings.Contains(failure.Reason, "control characters") {
		failure.Offset = max(0, strings.IndexFunc(p.text, isControl))
	}
	failure.Start = failure.Offset
	return failure
}

func isControl(r rune) bool {
	return r < ' ' && r != '\n' && r != '\t' || r >= 0x7f && r < 0xa0 && r != 0x85
}

// notJSON finds the first key or number that JSON has no form for.
func notJSON(node *yaml.Node) *yaml.Node {
	if node == nil {
		return nil
	}
	if name := strings.ToLower(strings.TrimLeft(node.Value, "+-")); node.Style == 0 && (name == ".inf" || name == ".nan") {
		return node
	}
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 && (child.Kind == yaml.MappingNode || child.Kind == yaml.SequenceNode || child.ShortTag() == "!!null") {
			return child
		}
		if culprit := notJSON(child); culprit != nil {
			return culprit
		}
	}
	return nil
}
