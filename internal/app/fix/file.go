package fix

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"slices"
	"sort"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/kcheck-dev/kcheck/internal/load/manifest"
)

const (
	byteOrderMark = "\ufeff"
	// A byte that is not UTF-8 is held as this private-use character plus the byte.
	strayBytes = 0xf700
)

var errEncoding = errors.New("the file would not survive being saved again: save it as UTF-8")

// file is a text that is being edited, and how it was saved.
type file struct {
	name, key string
	original  []byte

	// utf16 is nil for UTF-8.
	utf16                byteOrder
	mark                 string
	hasStrays, hasBareCR bool
	// unended means that the last line has no line break.
	unended bool

	// text is UTF-8 with "\n" after every line, and breaks has an item for each.
	text   string
	breaks []lineBreak

	lineStarts []int
	parts      []*manifest.Document
	exposures  map[grading][]exposure
}

type byteOrder interface {
	binary.ByteOrder
	binary.AppendByteOrder
}

type lineBreak struct {
	text string
	// origin is the index of the line that it ended at first, or -1.
	origin int
}

// reset undoes all edits.
func (f *file) reset() error {
	text := f.decode()
	if rest, marked := strings.CutPrefix(text, byteOrderMark); marked {
		text, f.mark = rest, byteOrderMark
	}
	var lines strings.Builder
	lines.Grow(len(text) + 1)
	f.breaks = make([]lineBreak, 0, strings.Count(text, "\n")+1)
	for ending := "\n"; text != ""; {
		end := strings.IndexAny(text, "\r\n")
		if f.unended = end < 0; f.unended {
			end, text = len(text), text+ending
		}
		if ending = text[end : end+1]; strings.HasPrefix(text[end:], "\r\n") {
			ending = "\r\n"
		}
		f.hasBareCR = f.hasBareCR || ending == "\r"
		lines.WriteString(text[:end])
		lines.WriteByte('\n')
		f.breaks, text = append(f.breaks, lineBreak{ending, len(f.breaks)}), text[end+len(ending):]
	}
	f.setText(lines.String())
	if (f.utf16 != nil || f.hasStrays) && !bytes.Equal(f.bytes(), f.original) {
		return errEncoding
	}
	return nil
}

func (f *file) decode() string {
	data := f.original
	switch {
	case utf8.Valid(data):
		return string(data)
	case bytes.HasPrefix(data, []byte("\xff\xfe")):
		f.utf16 = binary.LittleEndian
	case bytes.HasPrefix(data, []byte("\xfe\xff")):
		f.utf16 = binary.BigEndian
	}
	if f.utf16 != nil {
		units := make([]uint16, len(data)/2)
		for i := range units {
			units[i] = f.utf16.Uint16(data[2*i:])
		}
		return string(utf16.Decode(units))
	}
	f.hasStrays = true
	var text []byte
	for len(data) > 0 {
		r, size := utf8.DecodeRune(data)
		if r == utf8.RuneError && size == 1 {
			r = strayBytes + rune(data[0])
		}
		text, data = utf8.AppendRune(text, r), data[size:]
	}
	return string(text)
}

func isStray(r rune) bool { return r >= strayBytes+utf8.RuneSelf && r <= strayBytes+0xff }

// bytes gives the text as the file was saved.
func (f *file) bytes() []byte {
	data := append(make([]byte, 0, len(f.text)+len(f.breaks)), f.mark...)
	for i, ending := range f.breaks {
		if data = append(data, f.line(i)...); !f.unended || i < len(f.breaks)-1 {
			data = append(data, ending.text...)
		}
	}
	if f.utf16 == nil && !f.hasStrays {
		return data
	}
	var encoded []byte
	for _, r := range string(data) {
		switch {
		case f.utf16 != nil:
			for _, unit := range utf16.AppendRune(nil, r) {
				encoded = f.utf16.AppendUint16(encoded, unit)
			}
		case isStray(r):
			encoded = append(encoded, byte(r-strayBytes))
		default:
			encoded = utf8.AppendRune(encoded, r)
		}
	}
	return encoded
}

func (f *file) setText(text string) {
	f.text, f.parts, f.exposures = text, nil, map[grading][]exposure{}
	f.lineStarts = append(make([]int, 0, len(f.breaks)+1), 0)
	for line := range strings.Lines(text) {
		f.lineStarts = append(f.lineStarts, f.lineStarts[len(f.lineStarts)-1]+len(line))
	}
}

// line gives a line by its index, without its break.
func (f *file) line(i int) string { return f.text[f.lineStarts[i] : f.lineStarts[i+1]-1] }

// row gives the index of the line that holds an offset.
func (f *file) row(offset int) int { return sort.SearchInts(f.lineStarts, offset+1) - 1 }

func (f *file) offset(line, column int) int {
	at := f.lineStarts[min(max(line-1, 0), len(f.breaks))]
	for ; column > 1 && at < len(f.text); column-- {
		_, size := utf8.DecodeRuneInString(f.text[at:])
		at += size
	}
	return at
}

func (f *file) position(offset int) (line, column int) {
	row := f.row(offset)
	return row + 1, utf8.RuneCountInString(f.text[f.lineStarts[row]:offset]) + 1
}

func (f *file) documents() []*manifest.Document {
	if f.parts == nil {
		f.parts = manifest.Documents(f.name, []byte(f.text))
	}
	return f.parts
}

// documentAt gives the last of some documents that starts at or before a place, or nil.
func documentAt(documents []*manifest.Document, line, column int) *manifest.Document {
	i := sort.Search(len(documents), func(i int) bool {
		l, c := documents[i].Start()
		return cmp.Or(l-line, c-column) > 0
	})
	if i == 0 {
		return nil
	}
	return documents[i-1]
}

// breakNear gives the line break that new lines at an offset take.
func (f *file) breakNear(offset int) string {
	return f.breaks[f.row(max(offset-1, 0))].text
}

// apply makes splices that do not overlap.
func (f *file) apply(splices []splice) {
	slices.SortStableFunc(splices, func(a, b splice) int { return a.start - b.start })
	var text strings.Builder
	var breaks []lineBreak
	done := 0
	for _, s := range splices {
		text.WriteString(f.text[done:s.start])
		text.WriteString(s.text)
		breaks = append(breaks, f.breaks[f.row(done):f.row(s.start)]...)
		for i := range strings.Count(s.text, "\n") {
			if row := f.row(s.start) + i; row < f.row(s.end) {
				breaks = append(breaks, f.breaks[row])
			} else {
				breaks = append(breaks, lineBreak{f.breakNear(s.start), -1})
			}
		}
		done = s.end
	}
	f.breaks = append(breaks, f.breaks[f.row(done):]...)
	f.setText(text.String() + f.text[done:])
}
