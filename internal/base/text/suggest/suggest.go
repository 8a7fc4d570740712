// Package suggest finds what a person probably meant, and words lists and phrases.
package suggest

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest gives the candidate that word is most likely a slip for, or "" if
// none is close. Ties go to the first in sort order, so the answer is stable.
func Nearest(word string, candidates []string) string {
	best, bestDistance := "", allowedSlips(word)+1
	for _, candidate := range candidates {
		if candidate == word {
			continue
		}
		if d := Distance(word, candidate); d < bestDistance || d == bestDistance && best != "" && candidate < best {
			best, bestDistance = candidate, d
		}
	}
	return best
}

// Distance counts the slips between two words. Case is free, and two swapped
// neighbours are one slip.
func Distance(a, b string) int {
	a, b = strings.ToLower(a), strings.ToLower(b)
	if swapped(a, b) {
		return 1
	}
	return levenshtein.ComputeDistance(a, b)
}

func allowedSlips(word string) int {
	switch {
	case len(word) < 3:
		return 0
	case len(word) < 6:
		return 1
	default:
		return 2
	}
}

func swapped(a, b string) bool {
	if len(a) != len(b) {
		return false
	}
	for i := range len(a) - 1 {
		if a[i] != b[i] {
			return a[i] == b[i+1] && a[i+1] == b[i] && a[i+2:] == b[i+2:]
		}
	}
	return false
}
