package suggest

import (
	"slices"
	"strings"
	"unicode"
)

// Misspelt reports whether two close names can hardly be meant for two things. They differ
// in case and punctuation, or within one word by swapped or dropped letters. That holds for
// "pasword" and "password", but not for "reports" and "exports", "db-1" and "db-2", or "ro" and "rw".
func Misspelt(written, meant string) bool {
	a, b := words(written), words(meant)
	if strings.Join(a, "") == strings.Join(b, "") {
		return true
	}
	return slices.EqualFunc(a, b, func(a, b string) bool {
		if len(a) > len(b) {
			a, b = b, a
		}
		const shortestWord = 4
		return a == b || len(b) >= shortestWord && a[0] == b[0] && digits(a) == digits(b) && (swapped(a, b) || within(a, b))
	})
}

func words(name string) []string {
	return strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

func digits(word string) string {
	return strings.Join(strings.FieldsFunc(word, unicode.IsLetter), "")
}

// within reports whether dropping letters from long can leave short.
func within(short, long string) bool {
	for _, letter := range long {
		short = strings.TrimPrefix(short, string(letter))
	}
	return short == ""
}
