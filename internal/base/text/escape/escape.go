// Package escape keeps text from manifests, registries and clusters from acting
// on a terminal.
package escape

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line writes control characters, line breaks and direction overrides as
// escapes, such as \x1b.
func Line(text string) string {
	if !strings.ContainsFunc(text, acts) {
		return text
	}
	var safe strings.Builder
	for _, r := range text {
		if acts(r) && r != utf8.RuneError {
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// Commands breaks up what a CI runner takes for a command, anywhere in a line or at its start.
func Commands(line string) string {
	line = strings.ReplaceAll(line, "##[", "## [")
	line = strings.ReplaceAll(line, "##vso[", "## vso[")
	if strings.HasPrefix(strings.TrimSpace(line), "::") {
		line = strings.Replace(line, "::", ": :", 1)
	}
	return line
}

// Message makes a whole line safe, for both terminals and CI runners.
func Message(line string) string { return Commands(Line(line)) }

// acts includes RuneError, so that invalid bytes get replaced.
func acts(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' || r == 0x7f
	}
	return r == utf8.RuneError || unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control)
}
