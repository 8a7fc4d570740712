package yamltree

import (
	"encoding/json"
	"errors"
	"strconv"
	"strings"
)

// JSON parses one JSON value.
func (p *Parser) JSON(text string) (Tree, *SyntaxError) {
	if data := []byte(text); !json.Valid(data) {
		failure := &SyntaxError{Reason: "invalid JSON"}
		if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data, &struct{}{})); ok {
			offset := max(0, int(syntax.Offset)-1)
			if strings.Contains(syntax.Error(), "exceeded max depth") {
				return Tree{}, tooDeep(offset)
			}
			failure = &SyntaxError{Reason: syntax.Error(), Offset: offset, Start: offset}
		}
		return Tree{}, failure
	}
	return p.ValidJSON(text)
}

// ValidJSON is JSON for text that is known to be one valid value.
func (p *Parser) ValidJSON(text string) (Tree, *SyntaxError) {
	p.reserve(text)
	s := jsonScanner{scanner: scanner{Parser: p, text: text}}
	root := Node{KeyOffset: Nowhere}
	if !s.read(&root) {
		return Tree{}, tooDeep(s.pos)
	}
	return Tree{Root: root, Duplicates: inOrder(s.duplicates)}, nil
}

// jsonScanner reads text that is known to be valid.
type jsonScanner struct {
	scanner
	duplicates []Duplicate
}

var (
	jsonFiller = byteSet(" \t\r\n,:")
	jsonEnders = byteSet(" \t\r\n,]}")
)

func (s *jsonScanner) peek() byte {
	for jsonFiller[s.text[s.pos]] {
		s.pos++
	}
	return s.text[s.pos]
}

func (s *jsonScanner) read(node *Node) bool {
	c := s.peek()
	node.Offset = s.offset()
	switch c {
	case '{':
		node.Kind = Mapping
		return s.items(node)
	case '[':
		node.Kind = Sequence
		return s.items(node)
	case '"':
		node.Kind, node.Value = String, s.string()
	default:
		start := s.pos
		for s.pos < len(s.text) && !jsonEnders[s.text[s.pos]] {
			s.pos++
		}
		node.Kind, node.Value = jsonLiteral(s.text[start:s.pos])
	}
	return true
}

func jsonLiteral(text string) (Kind, string) {
	switch text {
	case "null":
		return Null, ""
	case "true", "false":
		return Bool, text
	}
	if _, err := strconv.ParseInt(text, 10, 64); err == nil && text != "-0" {
		return Number, text
	}
	if fraction, err := strconv.ParseFloat(text, 64); err == nil {
		return Number, formatFloat(fraction)
	}
	return Number, text
}

func (s *jsonScanner) items(node *Node) bool {
	if s.depth++; s.depth > MaxDepth {
		return false
	}
	mark := len(s.pending)
	var item Node // Declared inside the loop, it would escape to the heap.
	for s.pos++; s.peek() != '}' && s.peek() != ']'; {
		item = Node{KeyOffset: Nowhere}
		if node.Kind == Mapping {
			item.KeyOffset = s.offset()
			item.Key = s.string()
		}
		if !s.read(&item) {
			return false
		}
		s.pending = append(s.pending, item)
	}
	s.pos++
	s.depth--
	if node.Items = s.collect(mark); node.Kind == Mapping && repeatsKey(node.Items) {
		node.Items = s.keepLast(node.Items)
	}
	return true
}

func (s *jsonScanner) keepLast(entries []Node) []Node {
	kept, places := entries[:0], map[string]int{}
	for _, entry := range entries {
		if i, seen := places[entry.Key]; seen {
			same := entry.IsScalar() && entry.Value == kept[i].Value
			s.duplicates = append(s.duplicates, Duplicate{Key: entry.Key, First: kept[i].KeyOffset, Second: entry.KeyOffset, Same: same})
			kept[i] = entry
			continue
		}
		places[entry.Key] = len(kept)
		kept = append(kept, entry)
	}
	return kept
}

func (s *jsonScanner) string() string {
	start, escaped := s.pos, false
	for s.pos++; s.text[s.pos] != '"'; s.pos++ {
		if s.text[s.pos] == '\\' {
			escaped = true
			s.pos++
		}
	}
	s.pos++
	if escaped {
		var value string
		if json.Unmarshal([]byte(s.text[start:s.pos]), &value) == nil {
			return value
		}
	}
	return s.text[start+1 : s.pos-1]
}

// AppendJSON writes n as JSON, with keys in the order that they were written.
func (n *Node) AppendJSON(out []byte) []byte {
	switch n.Kind {
	case Null:
		return append(out, "null"...)
	case String:
		return appendString(out, n.Value)
	case Mapping:
		return append(n.appendItems(append(out, '{')), '}')
	case Sequence:
		return append(n.appendItems(append(out, '[')), ']')
	default:
		return append(out, n.Value...)
	}
}

func (n *Node) appendItems(out []byte) []byte {
	for i := range n.Items {
		if i > 0 {
			out = append(out, ',')
		}
		if n.Kind == Mapping {
			out = append(appendString(out, n.Items[i].Key), ':')
		}
		out = n.Items[i].AppendJSON(out)
	}
	return out
}

func appendString(out []byte, text string) []byte {
	const hex = "0123456789abcdef"
	out = append(out, '"')
	start := 0
	for i := range len(text) {
		c := text[i]
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		out, start = append(out, text[start:i]...), i+1
		switch c {
		case '"', '\\':
			out = append(out, '\\', c)
		case '\n':
			out = append(out, `\n`...)
		default:
			out = append(out, '\\', 'u', '0', '0', hex[c>>4], hex[c&0xf])
		}
	}
	return append(append(out, text[start:]...), '"')
}
