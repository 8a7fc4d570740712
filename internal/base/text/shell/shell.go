// Package shell writes the words of commands that kcheck suggests.
package shell

import (
	"strings"
	"unicode"
)

// Word quotes text, if need be, so that a shell takes it as one word and runs none of it.
func Word(text string) string {
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-./:=@+,", r)
	}
	if text != "" && !strings.ContainsFunc(text, special) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// Path is Word for a file's name, which must not be taken for a flag either.
func Path(name string) string {
	if strings.HasPrefix(name, "-") {
		name = "./" + name
	}
	return Word(name)
}
