package suggest

import (
	"fmt"
	"strings"
)

// List joins up to limit items, and counts the rest: "a, b and 3 more".
func List(items []string, limit int) string {
	if len(items) <= limit {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:limit], ", "), len(items)-limit)
}

// Count gives "1 node" or "3 nodes".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Capitalised makes a sentence of a phrase that starts with an ASCII character.
func Capitalised(text string) string {
	if text == "" {
		return ""
	}
	return strings.ToUpper(text[:1]) + text[1:]
}

// Shortened cuts a text to so many characters, and marks the cut.
func Shortened(text string, limit int) string {
	if runes := []rune(text); len(runes) > limit {
		return string(runes[:limit]) + "..."
	}
	return text
}

// OneLine is like Shortened, and also turns each run of white space into one blank.
func OneLine(text string, limit int) string {
	return Shortened(strings.Join(strings.Fields(text), " "), limit)
}
