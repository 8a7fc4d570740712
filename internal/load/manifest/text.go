package manifest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"github.com/kcheck-dev/kcheck/internal/base/files/vfs"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// MaxFileSize is the most that kcheck reads of one file, in bytes.
const MaxFileSize = vfs.MaxFileSize

const byteOrderMark = "\ufeff"

// decodeText gives UTF-8 with "\n" after every line. With a problem, it gives
// enough of the text to tell what the file is.
func decodeText(name string, data []byte) (string, *object.Problem) {
	const sample = 1 << 16
	start := data[:min(len(data), sample)]
	fail := func(kind object.ProblemKind, message, help string) (string, *object.Problem) {
		legible := strings.TrimPrefix(strings.ToValidUTF8(strings.ReplaceAll(string(start), "\x00", ""), ""), byteOrderMark)
		return legible, &object.Problem{Kind: kind, Message: message, Help: help, Position: object.Position{File: name, Line: 1, Column: 1}}
	}
	const saveAsUTF8 = "save the file as UTF-8"
	switch {
	case len(data) > MaxFileSize:
		return fail(object.NotRendered, fmt.Sprintf("this file was not read: it is larger than %d MiB", MaxFileSize>>20), "split it into smaller files")
	case WideEncoding(data) == "UTF-32":
		return fail(object.Syntax, "this file is UTF-32, which kubectl cannot read", saveAsUTF8)
	case isBareUTF16(data):
		return fail(object.Syntax, "this file is UTF-16 with no byte order mark, which kubectl cannot read", saveAsUTF8)
	case !utf8.Valid(data):
		// As in kubectl, a byte order mark selects UTF-16, and stray bytes
		// become U+FFFD.
		if decoded, err := decodeUnicode(data); err == nil {
			data = decoded
		}
	}
	text := strings.TrimPrefix(string(data), byteOrderMark)
	if strings.Contains(text, "\r") {
		text = strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
	}
	if !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return text, nil
}

// WideEncoding names a file's encoding if it is UTF-16 or UTF-32, and else gives "".
func WideEncoding(data []byte) string {
	switch {
	case bytes.HasPrefix(data, []byte("\xff\xfe\x00\x00")), bytes.HasPrefix(data, []byte("\x00\x00\xfe\xff")):
		return "UTF-32"
	case bytes.HasPrefix(data, []byte("\xff\xfe")), bytes.HasPrefix(data, []byte("\xfe\xff")), isBareUTF16(data):
		return "UTF-16"
	default:
		return ""
	}
}

func isBareUTF16(data []byte) bool {
	return len(data) >= 4 && (data[0] == 0 && data[2] == 0 || data[1] == 0 && data[3] == 0)
}

func decodeUnicode(data []byte) ([]byte, error) {
	if WideEncoding(data) == "UTF-16" {
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewDecoder().Bytes(data)
	}
	return unicode.UTF8.NewDecoder().Bytes(data)
}

// splitter cuts a file into documents, and keeps count of where they start.
type splitter struct {
	name, text        string
	pos, line, column int
	documents         []*Document
}

func split(name, text string) []*Document {
	s := splitter{name: name, text: text, line: 1, column: 1}
	s.splitJSON()
	s.splitYAML()
	return s.documents
}

func (s *splitter) skip(length int) {
	passed := s.text[s.pos : s.pos+length]
	if breaks := strings.Count(passed, "\n"); breaks > 0 {
		s.line, s.column = s.line+breaks, 1
		passed = passed[strings.LastIndexByte(passed, '\n')+1:]
	}
	s.pos, s.column = s.pos+length, s.column+utf8.RuneCountInString(passed)
}

func (s *splitter) take(length int, format format) {
	if text := s.text[s.pos : s.pos+length]; text != "" {
		s.documents = append(s.documents, &Document{file: s.name, text: text, written: text, line: s.line, column: s.column, format: format})
	}
	s.skip(length)
}

// splitJSON takes the JSON objects that the file starts with.
func (s *splitter) splitJSON() {
	const space = " \t\n"
	for {
		rest := strings.TrimLeft(s.text[s.pos:], space)
		var value json.RawMessage
		if !strings.HasPrefix(rest, "{") || json.NewDecoder(strings.NewReader(rest)).Decode(&value) != nil {
			return
		}
		after := rest[len(value):]
		length := len(s.text) - s.pos - len(after)
		if blank := len(after) - len(strings.TrimLeft(after, " \t")); after[blank] == '\n' {
			length += blank + 1
		}
		s.take(length, jsonFormat)
	}
}

// splitYAML cuts at every line that starts with "---", as kubectl does before
// any YAML parser sees the text.
func (s *splitter) splitYAML() {
	for s.pos < len(s.text) {
		rest := s.text[s.pos:]
		if after, ok := strings.CutPrefix(rest, "---"); ok {
			after, _, _ = strings.Cut(after, "\n")
			if trailer := strings.TrimSpace(after); trailer == "" || trailer[0] == '#' {
				s.skip(len("---\n") + len(after))
			} else {
				s.take(len("---\n")+len(after), badSeparator)
			}
			continue
		}
		if strings.HasPrefix(rest, byteOrderMark) && !strings.HasPrefix(rest, byteOrderMark+"---") {
			s.pos += len(byteOrderMark) // Left by joining files.
			continue
		}
		if end := strings.Index(rest, "\n---"); end >= 0 {
			rest = rest[:end+1]
		}
		s.take(len(rest), yamlFormat)
	}
}
