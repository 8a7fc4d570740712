package suppress

import (
	"iter"
	"path/filepath"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// reach bounds what a suppression covers, in one of four ways. The zero reach is everything.
type reach struct {
	// first and last are lines of the file.
	file        string
	first, last int
	object      *object.Object
	// name is an object's, in lower case.
	name string
	// step is a file or folder name in the finding's path.
	step string
}

const (
	anyRule = "*"
	// linesPerShelf keeps both the shelves of a long block and the suppressions on each few.
	linesPerShelf = 64
)

// shelf is a reach whose lines are cut down to one stretch.
type shelf struct {
	rule string
	reach
}

// index finds the few suppressions that may cover a finding.
type index map[shelf][]*Suppression

func newIndex(suppressions []Suppression) index {
	all := index{}
	for i := range suppressions {
		s := &suppressions[i]
		for stretch := s.reach.first / linesPerShelf; stretch <= s.reach.last/linesPerShelf; stretch++ {
			at := s.reach
			at.first, at.last = stretch, 0
			for _, key := range []shelf{{s.Rule, at}, {anyRule, at}} {
				all[key] = append(all[key], s)
			}
		}
	}
	return all
}

// covering may give a suppression twice.
func (all index) covering(f *check.Finding, rule string) iter.Seq[*Suppression] {
	reaches := []reach{{}, {file: f.Position.File, first: f.Position.Line / linesPerShelf}}
	if via := f.Position.Via; via != nil {
		reaches = append(reaches, reach{file: via.File, first: via.Line / linesPerShelf})
	}
	if f.Object != nil {
		reaches = append(reaches, reach{object: f.Object}, reach{name: strings.ToLower(f.Object.Name())})
	}
	path, _ := filepath.Abs(f.Position.File) // Without a working directory, the input was not read.
	for step := range strings.SplitSeq(filepath.ToSlash(path), "/") {
		reaches = append(reaches, reach{step: step})
	}
	return func(yield func(*Suppression) bool) {
		for _, at := range reaches {
			for _, s := range all[shelf{rule, at}] {
				if s.Covers(f) && !yield(s) {
					return
				}
			}
		}
	}
}
