package report

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/kcheck-dev/kcheck/internal/base/text/escape"
	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
)

// reference matches what a forge turns into a mention, a link to an issue, or an emoji, even if it is escaped.
var reference = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[@#!~%&$][\w"]|:[\w+-]+:`) })

// prose keeps a user's text from being anything else. An invisible word joiner breaks up references.
func prose(text string) string {
	text = strings.TrimSpace(escape.Line(suggest.Shortened(text, longestText)))
	return markdown(reference().ReplaceAllStringFunc(text, func(match string) string { return match[:1] + "\u2060" + match[1:] }))
}

// code needs no such joiner, so what it shows can be copied.
func code(text string) string {
	return "<code>" + markdown(escape.Line(suggest.Shortened(text, longestText))) + "</code>"
}

func fenced(lines []string) []string {
	fence := "```"
	for slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, fence) }) {
		fence += fence
	}
	block := []string{fence}
	for _, line := range lines {
		block = append(block, escape.Commands(suggest.Shortened(line[2:], longestText)))
	}
	return append(block, fence)
}

// markup matches the punctuation that can act: anywhere, around a word, in an address, or at the start of a line.
var markup = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile("[\\\\`*<>\\[\\]|~&$@{]|" + `\b_+|_+\b|(?i:www)\.|:/|^[[:punct:]]|^\d+[.)]`)
})

// markdown escapes only that, so that the text can also be read raw.
func markdown(text string) string {
	return markup().ReplaceAllStringFunc(text, func(match string) string {
		var escaped strings.Builder
		for _, r := range match {
			if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
				escaped.WriteByte('\\')
			}
			escaped.WriteRune(r)
		}
		return escaped.String()
	})
}
