package yamltree

import (
	"strings"
	"unicode/utf8"
)

// scanner is the fast path: it reads the YAML that manifests are usually
// written in, many times faster than the library. It never reports an error.
// On anything unusual or wrong it gives up, and the library decides.
type scanner struct {
	*Parser
	text string
	pos  int
	// lineStart and indent describe the line that holds pos. Past the last
	// line, indent is -1.
	lineStart, indent int
	depth             int
}

const (
	fastDepth = 100
	// YAML allows 1024 characters between the start of a key and its colon.
	longestKey = 1000
)

func (p *Parser) fast(text string) (Node, bool) {
	if !ordinary(text) {
		return Node{}, false
	}
	p.reserve(text)
	s := scanner{Parser: p, text: text}
	s.nextLine()
	root := Node{Offset: Nowhere, KeyOffset: Nowhere}
	if s.indent < 0 {
		return root, true
	}
	ok := s.block(&root, -1)
	return root, ok && s.indent < 0 && !root.IsScalar()
}

// ordinary rules out control characters, exotic line breaks and document
// markers. Since the text ends in a line break, the scanner may look one byte
// past any other without checking bounds.
func ordinary(text string) bool {
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c-' ' < 0x7f-' ' || c == '\t' {
			continue
		}
		if c == '\n' {
			if startsMarker(text[i+1:]) {
				return false
			}
			continue
		}
		r, size := utf8.DecodeRuneInString(text[i:])
		if size == 1 || r < 0xa0 || r == 0x2028 || r == 0x2029 || r == 0xfeff || r == 0xfffe || r == 0xffff {
			return false
		}
		i += size - 1
	}
	return text == "" || text[len(text)-1] == '\n' && !startsMarker(text)
}

func startsMarker(line string) bool {
	return strings.HasPrefix(line, "---") || strings.HasPrefix(line, "...")
}

func (s *scanner) offset() int32 { return int32(s.pos) } //nolint:gosec // Files are far smaller than 2 GiB.

func (s *scanner) lineEnd(pos int) int { return pos + strings.IndexByte(s.text[pos:], '\n') }

// nextLine moves from the start of a line to the next content.
func (s *scanner) nextLine() {
	for s.pos < len(s.text) {
		s.lineStart = s.pos
		s.pos = skipSpaces(s.text, s.pos)
		if c := s.text[s.pos]; c != '\n' && c != '#' {
			s.indent = s.pos - s.lineStart
			return
		}
		s.pos = s.lineEnd(s.pos) + 1
	}
	s.indent = -1
}

// endLine moves to the next content if only a comment is left on this line,
// and else to what is left.
func (s *scanner) endLine() bool {
	s.pos = skipSpaces(s.text, s.pos)
	if s.text[s.pos] == '#' && s.text[s.pos-1] == ' ' {
		s.pos = s.lineEnd(s.pos)
	}
	if s.text[s.pos] != '\n' {
		return false
	}
	s.pos++
	s.nextLine()
	return true
}

func (s *scanner) blankAt(pos int) bool { return s.text[pos] == ' ' || s.text[pos] == '\n' }

func (s *scanner) atDash() bool { return s.text[s.pos] == '-' && s.blankAt(s.pos+1) }

// block reads any value that may start a line, inside a collection at column
// parent.
func (s *scanner) block(node *Node, parent int) bool {
	if s.depth++; s.depth > fastDepth {
		return false
	}
	var ok bool
	start := s.pos
	if s.atDash() {
		ok = s.sequence(node, start-s.lineStart)
	} else if key, isKey := s.key(); isKey {
		ok = s.mapping(node, start, key)
	} else {
		s.pos = start
		ok = s.value(node, parent)
	}
	s.depth--
	return ok
}

// mapping reads the rest of a mapping whose first key, at start, was just read.
func (s *scanner) mapping(node *Node, start int, key string) bool {
	column, mark := start-s.lineStart, len(s.pending)
	keyOffset := int32(start) //nolint:gosec // As in offset.
	node.Kind, node.Offset = Mapping, keyOffset
	var entry Node // Declared inside the loop, it would escape to the heap.
	for {
		entry = Node{Key: key, KeyOffset: keyOffset, Offset: Nowhere}
		ok := true
		switch {
		case !s.endLine():
			ok = s.value(&entry, column)
		case s.indent > column:
			ok = s.block(&entry, column)
		case s.indent == column && s.atDash():
			ok = s.sequence(&entry, column)
		}
		if !ok || s.indent > column {
			return false
		}
		s.pending = append(s.pending, entry)
		if s.indent < column {
			node.Items = s.collect(mark)
			return !repeatsKey(node.Items)
		}
		keyOffset = s.offset()
		if key, ok = s.key(); !ok {
			return false
		}
	}
}

func (s *scanner) sequence(node *Node, column int) bool {
	node.Kind, node.Offset = Sequence, s.offset()
	mark := len(s.pending)
	var item Node // As in mapping.
	for {
		item = Node{KeyOffset: Nowhere, Offset: Nowhere}
		s.pos++
		if written := !s.endLine() || s.indent > column; written && !s.block(&item, column) || s.indent > column {
			return false
		}
		s.pending = append(s.pending, item)
		if s.indent < column || !s.atDash() {
			node.Items = s.collect(mark)
			return true
		}
	}
}

// key reads a string key and its colon.
func (s *scanner) key() (string, bool) {
	start := s.pos
	var key Node
	if c := s.text[start]; c == '"' || c == '\'' {
		if !s.quoted(&key) || s.pos > s.lineEnd(start) {
			return "", false
		}
	} else if !s.word(&key, &blockStops) {
		return "", false
	}
	if key.Kind != String || s.text[s.pos] != ':' || !s.blankAt(s.pos+1) || s.pos-start > longestKey {
		return "", false
	}
	s.pos++
	return key.Value, true
}

// value reads a scalar or a flow collection, and moves to the next content.
func (s *scanner) value(node *Node, parent int) bool {
	node.Offset = s.offset()
	switch s.text[s.pos] {
	case '|', '>':
		return parent >= 0 && s.blockScalar(node, parent)
	case '"', '\'', '[', '{':
		return s.flow(node) && s.endLine()
	default:
		return s.plain(node, parent)
	}
}

// flow reads a value as written between brackets.
func (s *scanner) flow(node *Node) bool {
	node.Offset = s.offset()
	switch s.text[s.pos] {
	case '"', '\'':
		return s.quoted(node)
	case '[':
		node.Kind = Sequence
		return s.flowItems(node, ']')
	case '{':
		node.Kind = Mapping
		return s.flowItems(node, '}') && !repeatsKey(node.Items)
	default:
		return s.word(node, &flowStops)
	}
}

func (s *scanner) flowItems(node *Node, closer byte) bool {
	if s.depth++; s.depth > fastDepth {
		return false
	}
	mark := len(s.pending)
	s.pos++
	var item Node // As in mapping.
	for s.flowSpace() {
		if s.text[s.pos] == closer {
			s.pos++
			s.depth--
			node.Items = s.collect(mark)
			return true
		}
		item = Node{KeyOffset: Nowhere}
		if node.Kind == Mapping && !s.flowKey(&item) || !s.flow(&item) || !s.flowSpace() {
			return false
		}
		s.pending = append(s.pending, item)
		if s.text[s.pos] == ',' {
			s.pos++
		} else if s.text[s.pos] != closer {
			return false
		}
	}
	return false
}

func (s *scanner) flowKey(entry *Node) bool {
	start := s.pos
	var key Node
	if !s.flow(&key) || key.Kind != String || s.text[s.pos] != ':' || s.pos-start > longestKey || strings.Contains(s.text[start:s.pos], "\n") {
		return false
	}
	entry.Key, entry.KeyOffset = key.Value, key.Offset
	s.pos++
	return s.flowSpace()
}

// flowSpace skips spaces, line breaks and comments, and fails at the end.
func (s *scanner) flowSpace() bool { return !s.endLine() || s.indent >= 0 }
