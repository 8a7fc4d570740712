package load

import (
	"bytes"
	"maps"
	"path/filepath"
	"slices"
	"unicode"

	"github.com/kcheck-dev/kcheck/internal/object"
)

// Past this many variants, the files are a collection of applications or examples
// rather than one deploy, and showing each to all the others would take long.
const mostVariants = 64

const mostOffers = 8

// withHomes also sets apart each folder that holds a dispute, so that the rest of
// its files belong to that application, and not to everybody.
func (r rivalries) withHomes() rivalries {
	all := maps.Clone(r)
	for side := range r {
		if home := filepath.Dir(side); all[home] == nil {
			all[home] = []int{}
		}
	}
	return all
}

// collection finds the few variants that have to do with each other.
type collection struct {
	order map[*variant]int
	// inLine holds those above and below each variant in the tree of folders.
	inLine map[*variant][]*variant
	// offering holds, by an object's name, the variants in no dispute that define it.
	offering map[string][]*variant
}

func newCollection(variants []*variant) *collection {
	c := &collection{order: map[*variant]int{}, inLine: map[*variant][]*variant{}, offering: map[string][]*variant{}}
	bySide := map[string]*variant{}
	for i, v := range variants {
		bySide[v.side], c.order[v] = v, i
	}
	for _, v := range variants {
		sides := []string{""}
		for side := v.side; side != "" && side != filepath.Dir(side); side = filepath.Dir(side) {
			sides = append(sides, filepath.Dir(side))
		}
		for _, side := range sides {
			if above := bySide[side]; above != nil && above != v {
				c.inLine[v], c.inLine[above] = append(c.inLine[v], above), append(c.inLine[above], v)
			}
		}
		for _, o := range v.objects() {
			// A name that many applications define for themselves is not another's to use.
			if len(v.sides) == 0 && len(c.offering[o.Name()]) < mostOffers {
				c.offering[o.Name()] = append(c.offering[o.Name()], v)
			}
		}
	}
	return c
}

func (v *variant) objects() (all []*object.Object) {
	for _, u := range v.files {
		all = append(all, u.Objects...)
	}
	return all
}

// related gives the variants in line with v, and those that define a name that it mentions.
func (c *collection) related(v *variant) []*variant {
	found := slices.Clone(c.inLine[v])
	endsName := func(r rune) bool { return r != '-' && r != '.' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	for _, o := range v.objects() {
		for word := range bytes.FieldsFuncSeq(o.JSON, endsName) {
			service, _, _ := bytes.Cut(word, []byte("."))
			found = append(append(found, c.offering[string(word)]...), c.offering[string(service)]...)
		}
	}
	slices.SortFunc(found, func(a, b *variant) int { return c.order[a] - c.order[b] })
	return slices.Compact(found)
}
