// Package yamltree parses one YAML or JSON document into the values that
// kubectl sees in it, each with the offset at which it was written.
package yamltree

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// Kind is a JSON type.
type Kind uint8

// The kinds of node.
const (
	Null Kind = iota
	Bool
	Number
	String
	Mapping
	Sequence
)

// Nowhere is the offset of something that is not written, such as the value in
// "key:" or the key of a list item.
const Nowhere = -1

// Node is a value. Aliases and merge keys are resolved, so a value that came
// through an alias has the offset of its anchor's text. Methods that read
// accept a nil node.
type Node struct {
	Kind Kind
	// Offset and KeyOffset count bytes from the start of the document.
	Offset, KeyOffset int32
	// Key is set on the entries of a mapping.
	Key string
	// Value is a string's content, or the JSON form of a number or boolean.
	Value string
	// Items holds a mapping's entries or a sequence's items.
	Items []Node
}

// Tree is a parsed document.
type Tree struct {
	Root Node
	// Duplicates lists the keys that a later one overrides, by Second.
	Duplicates []Duplicate
}

// Duplicate is a key written twice in one mapping.
type Duplicate struct {
	Key           string
	First, Second int32
	// Same means that both give one scalar, so that nothing is lost.
	Same bool
}

func inOrder(duplicates []Duplicate) []Duplicate {
	slices.SortFunc(duplicates, func(a, b Duplicate) int { return cmp.Compare(a.Second, b.Second) })
	return slices.Compact(duplicates)
}

// IsScalar reports whether n is a string, number or boolean.
func (n *Node) IsScalar() bool {
	return n != nil && (n.Kind == String || n.Kind == Number || n.Kind == Bool)
}

// Is reports whether n exists and has this kind.
func (n *Node) Is(kind Kind) bool { return n != nil && n.Kind == kind }

// Get follows mapping keys, and gives nil if one is missing.
func (n *Node) Get(keys ...string) *Node {
	for _, key := range keys {
		n = n.entry(key)
	}
	return n
}

func (n *Node) entry(key string) *Node {
	if n.Is(Mapping) {
		for i := range n.Items {
			if n.Items[i].Key == key {
				return &n.Items[i]
			}
		}
	}
	return nil
}

// Step gives the entry or item that one step of a field path names, or nil.
func (n *Node) Step(step string) *Node {
	if !n.Is(Sequence) {
		return n.entry(step)
	}
	if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(n.Items) {
		return &n.Items[i]
	}
	return nil
}

// Follow takes as many steps as are written, and gives the nodes on the way,
// beginning with n, and whether it took them all.
func (n *Node) Follow(steps []string) (trail []*Node, whole bool) {
	trail = append(make([]*Node, 0, len(steps)+1), n)
	for len(steps) > 0 {
		next, used := n.Step(steps[0]), 1
		// A key that holds dots may have been split into several steps.
		for next == nil && n.Is(Mapping) && used < len(steps) {
			used++
			next = n.entry(strings.Join(steps[:used], "."))
		}
		switch {
		case next != nil:
			n, steps = next, steps[used:]
			trail = append(trail, n)
		case steps[0] == "0" && n.Is(Mapping):
			steps = steps[1:] // A list of one item that lacks its dash.
		default:
			return trail, false
		}
	}
	return trail, true
}

// Text gives the scalar at the end of keys, or "".
func (n *Node) Text(keys ...string) string {
	if n = n.Get(keys...); n.IsScalar() {
		return n.Value
	}
	return ""
}

// Children gives the entries or items at the end of keys.
func (n *Node) Children(keys ...string) []*Node {
	if n = n.Get(keys...); n == nil {
		return nil
	}
	children := make([]*Node, len(n.Items))
	for i := range n.Items {
		children[i] = &n.Items[i]
	}
	return children
}

// Any reports whether n, or a node below it, passes the test.
func (n *Node) Any(test func(*Node) bool) bool {
	if test(n) {
		return true
	}
	for i := range n.Items {
		if n.Items[i].Any(test) {
			return true
		}
	}
	return false
}

// Interface gives the value in the form that unstructured objects hold.
func (n *Node) Interface() any {
	switch n.Kind {
	case Bool:
		return n.Value == "true"
	case Number:
		if whole, err := strconv.ParseInt(n.Value, 10, 64); err == nil {
			return whole
		}
		fraction, _ := strconv.ParseFloat(n.Value, 64)
		return fraction
	case String:
		return n.Value
	case Mapping:
		return n.Map()
	case Sequence:
		items := make([]any, len(n.Items))
		for i := range n.Items {
			items[i] = n.Items[i].Interface()
		}
		return items
	default:
		return nil
	}
}

// Map gives a mapping's entries, and an empty map for any other node.
func (n *Node) Map() map[string]any {
	if !n.Is(Mapping) {
		return map[string]any{}
	}
	entries := make(map[string]any, len(n.Items))
	for i := range n.Items {
		entries[n.Items[i].Key] = n.Items[i].Interface()
	}
	return entries
}
