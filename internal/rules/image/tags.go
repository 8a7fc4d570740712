package image

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
)

const otherTagsShown = 4

// tagAdvice is what a repository's tags say about one that is missing.
type tagAdvice struct {
	// meant is the tag that was probably meant, if any.
	meant string
	// newest is set if the missing tag would come after all others of its form. It is the last of those.
	newest string
	// downgrade means that a change to meant might deploy an older version than the author wants.
	downgrade bool
	// others are the next closest.
	others []string
}

func adviseOnTag(wanted string, tags []string) tagAdvice {
	// Signatures and attestations are stored under tags too.
	tags = slices.DeleteFunc(slices.Clone(tags), func(tag string) bool { return tag == wanted || strings.HasPrefix(tag, "sha256-") })
	if len(tags) == 0 {
		return tagAdvice{}
	}
	closest, missing := byCloseness(wanted, tags), readVersion(wanted)
	earlier, later := missing.series(tags)
	var advice tagAdvice
	if len(earlier) > 0 && len(later) == 0 {
		advice.newest = earlier[len(earlier)-1].tag
	}
	inFull := slices.DeleteFunc(later, func(v version) bool { return !v.completes(missing) })
	switch nearest := readVersion(closest[0]); {
	case strings.EqualFold(bareTag(wanted), bareTag(nearest.tag)), wanted == "latest" && len(tags) == 1:
		advice.meant, advice.newest = nearest.tag, ""
	case len(inFull) > 0:
		advice.meant = inFull[len(inFull)-1].tag
	case suggest.Nearest(bareTag(wanted), []string{bareTag(nearest.tag)}) == "":
	case len(earlier) > 0 && missing.follows(earlier[len(earlier)-1]):
	case nearest.compare(missing) >= 0:
		advice.meant = nearest.tag
	case len(bareTag(nearest.tag)) != len(bareTag(wanted)):
		// A digit too many, as in 1.4.20. That is sure to be a slip only if later releases exist.
		advice.meant = nearest.tag
		advice.downgrade = !slices.ContainsFunc(tags, func(tag string) bool { return readVersion(tag).laterThan(missing) })
	}
	others := slices.DeleteFunc(closest, func(tag string) bool { return tag == advice.meant })
	advice.others = others[:min(len(others), otherTagsShown)]
	return advice
}

func bareTag(tag string) string { return strings.TrimPrefix(tag, "v") }

func byCloseness(wanted string, tags []string) []string {
	distances := make(map[string]int, len(tags))
	for _, tag := range tags {
		distances[tag] = suggest.Distance(bareTag(wanted), bareTag(tag))
	}
	shared := func(tag string) int { return sharedPrefix(bareTag(wanted), bareTag(tag)) }
	return slices.SortedFunc(slices.Values(tags), func(a, b string) int {
		return cmp.Or(distances[a]-distances[b], shared(b)-shared(a), strings.Compare(b, a))
	})
}

func sharedPrefix(a, b string) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

// version is a tag, read as numbers and the text around them. Tags follow no one
// standard: 1.32-alpine3.21 has the form "#-alpine#", and build-124 "build-#".
type version struct {
	tag, form string
	numbers   [][]int
}

var (
	dottedNumber = regexp.MustCompile(`\d+(\.\d+)*`)
	commitHash   = regexp.MustCompile(`[0-9a-f]{7,}`)
)

func readVersion(tag string) version {
	v := version{tag: tag, form: tag}
	if strings.ContainsAny(commitHash.FindString(tag), "abcdef") {
		return v // Hashes have no order.
	}
	v.form = dottedNumber.ReplaceAllStringFunc(bareTag(tag), func(dotted string) string {
		var parts []int
		for digits := range strings.SplitSeq(dotted, ".") {
			n, _ := strconv.Atoi(digits) // One that is too large gives the largest.
			parts = append(parts, n)
		}
		v.numbers = append(v.numbers, parts)
		return "#"
	})
	return v
}

func (v version) compare(other version) int {
	return slices.CompareFunc(v.numbers, other.numbers, slices.Compare)
}

// laterThan also compares across suffixes, so 2.0.0-rc.1 is later than 1.4.2.
func (v version) laterThan(other version) bool {
	prefix, _, _ := strings.Cut(other.form, "#")
	return strings.HasPrefix(v.form, prefix+"#") && v.compare(other) > 0
}

// series sorts the tags of the same form, and parts them at this one.
func (v version) series(tags []string) (earlier, later []version) {
	var all []version
	for _, tag := range tags {
		if other := readVersion(tag); other.form == v.form {
			all = append(all, other)
		}
	}
	slices.SortStableFunc(all, version.compare)
	at, _ := slices.BinarySearchFunc(all, v, version.compare)
	return all[:at], all[at:]
}

// completes reports that this is a release of a shorter version of the same form, as 1.32.1 is of 1.32.
func (v version) completes(short version) bool {
	return slices.EqualFunc(v.numbers, short.numbers, func(whole, start []int) bool {
		return len(whole) >= len(start) && slices.Equal(whole[:len(start)], start)
	})
}

// follows reports that this may well be the release after another, or the one after that.
func (v version) follows(previous version) bool {
	mine, theirs := slices.Concat(v.numbers...), slices.Concat(previous.numbers...)
	for i := range min(len(mine), len(theirs)) {
		if step := mine[i] - theirs[i]; step != 0 {
			return step <= 2
		}
	}
	return true
}
