package yamltree

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

var (
	indicators = byteSet("?:,[]{}#&*!|>'\"%@`\t\n")
	blockStops = byteSet(":#\t\n")
	flowStops  = byteSet(":#\t\n,?[]{}")
)

// span moves to whatever ends an unquoted scalar on this line, and gives the
// text before it.
func (s *scanner) span(stops *[256]bool) string {
	text, start, end := s.text, s.pos, s.pos
	for ; ; end++ {
		c := text[end]
		if stops[c] && (c != ':' || s.blankAt(end+1)) && (c != '#' || text[end-1] == ' ') {
			break
		}
	}
	s.pos = end
	for end > start && text[end-1] == ' ' {
		end--
	}
	return text[start:end]
}

// word reads an unquoted scalar as far as this line holds it.
func (s *scanner) word(node *Node, stops *[256]bool) (ok bool) {
	if indicators[s.text[s.pos]] || s.atDash() {
		return false
	}
	node.Kind, node.Value, ok = resolve(s.span(stops))
	return ok
}

// plain reads an unquoted scalar, which deeper lines may continue.
func (s *scanner) plain(node *Node, parent int) bool {
	start := s.pos
	if !s.word(node, &blockStops) {
		return false
	}
	var folded []byte
	for {
		end := s.pos
		if !s.endLine() {
			return false
		}
		if s.indent <= parent {
			break
		}
		gap := s.text[end:s.pos]
		if strings.Contains(gap, "#") {
			return false
		}
		if folded == nil {
			folded = append(folded, strings.TrimRight(s.text[start:end], " ")...)
		}
		folded = append(appendFold(folded, strings.Count(gap, "\n")), s.span(&blockStops)...)
	}
	if folded != nil {
		node.Kind, node.Value = String, string(folded)
	}
	return true
}

// appendFold joins two lines: one break is a space, and more are one fewer.
func appendFold(text []byte, breaks int) []byte {
	if breaks == 1 {
		return append(text, ' ')
	}
	return appendBreaks(text, breaks-1)
}

func appendBreaks(text []byte, breaks int) []byte {
	for range breaks {
		text = append(text, '\n')
	}
	return text
}

var quotedStops = byteSet("\"'\\\n\t")

func (s *scanner) quoted(node *Node) bool {
	quote, start := s.text[s.pos], s.pos+1
	end := start
	for !quotedStops[s.text[end]] {
		end++
	}
	node.Kind = String
	if s.text[end] == quote && s.text[end+1] != '\'' {
		node.Value, s.pos = s.text[start:end], end+1
		return true
	}
	value := make([]byte, 0, 2*(end-start)+16)
	for s.pos = start; s.pos < len(s.text); {
		var ok bool
		switch c := s.text[s.pos]; {
		case c == '\t':
			return false
		case c == ' ' || c == '\n':
			if gap := s.gap(); strings.Contains(gap, "\n") {
				value = appendFold(value, strings.Count(gap, "\n"))
			} else {
				value = append(value, gap...)
			}
		case c == '\\' && quote == '"':
			if value, ok = s.escape(value); !ok {
				return false
			}
		case c == '\'' && quote == '\'' && s.text[s.pos+1] == '\'':
			value = append(value, c)
			s.pos += 2
		case c == quote:
			node.Value = string(value)
			s.pos++
			return true
		default:
			value = append(value, c)
			s.pos++
		}
	}
	return false
}

// gap reads spaces and line breaks.
func (s *scanner) gap() string {
	start := s.pos
	for s.pos < len(s.text) && s.blankAt(s.pos) {
		s.pos++
	}
	return s.text[start:s.pos]
}

func (s *scanner) escape(value []byte) ([]byte, bool) {
	const written, meant, hexDigits = `nrt"\ `, "\n\r\t\"\\ ", 4
	c := s.text[s.pos+1]
	s.pos += 2
	if i := strings.IndexByte(written, c); i >= 0 {
		return append(value, meant[i]), true
	}
	if c == '\n' {
		return appendBreaks(value, strings.Count(s.gap(), "\n")), true
	}
	if c != 'u' || s.pos+hexDigits >= len(s.text) {
		return nil, false
	}
	code, err := strconv.ParseUint(s.text[s.pos:s.pos+hexDigits], 16, 16)
	s.pos += hexDigits
	return utf8.AppendRune(value, rune(code)), err == nil && utf8.ValidRune(rune(code))
}

// blockScalar reads a scalar that starts with | or >.
func (s *scanner) blockScalar(node *Node, parent int) bool {
	folds, chomping := s.text[s.pos] == '>', s.text[s.pos+1]
	if s.pos++; chomping == '-' || chomping == '+' {
		s.pos++
	}
	if s.pos = skipSpaces(s.text, s.pos); s.text[s.pos] != '\n' {
		return false
	}
	s.pos++
	indent, ok := s.blockIndent(parent)
	if !ok {
		return false
	}
	var value []byte
	breaks, flush := 0, false
	for s.pos < len(s.text) {
		content := min(skipSpaces(s.text, s.pos), s.pos+indent)
		end := s.lineEnd(content)
		if content < end {
			if content < s.pos+indent {
				break
			}
			wasFlush := flush
			if flush = s.text[content] != ' ' && s.text[content] != '\t'; folds && wasFlush && flush {
				value = appendFold(value, breaks)
			} else {
				value = appendBreaks(value, breaks)
			}
			value, breaks = append(value, s.text[content:end]...), 0
		}
		breaks++
		s.pos = end + 1
	}
	if chomping == '+' {
		value = appendBreaks(value, breaks)
	} else if chomping != '-' && len(value) > 0 {
		value = append(value, '\n')
	}
	node.Kind, node.Value = String, string(value)
	s.nextLine()
	return true
}

// blockIndent finds how deep a block scalar's text is indented.
func (s *scanner) blockIndent(parent int) (int, bool) {
	indent := parent + 1
	for line := s.pos; line < len(s.text); {
		content := skipSpaces(s.text, line)
		indent = max(indent, content-line)
		if s.text[content] != '\n' {
			return indent, s.text[content] != '\t'
		}
		line = content + 1
	}
	return indent, true
}
