package load

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/object"
)

// dangles reports a link that leads nowhere, and is named like a manifest or a folder.
func dangles(path string) bool {
	name := filepath.Base(path)
	// Emacs locks a file with such a link.
	if strings.HasPrefix(name, ".#") || !isManifestName(name) && filepath.Ext(name) != "" {
		return false
	}
	_, err := os.Stat(path)
	return err != nil && exists(path)
}

func danglingUnit(path, name string) *unit {
	target, _ := os.Readlink(path) // Without it, the message still names the link.
	u := &unit{kind: plainFile, path: path, name: name}
	u.Problems = []object.Problem{{
		Kind:     object.NotRendered,
		Message:  fmt.Sprintf("this is a link to %s, which leads to no file, so it was not checked", target),
		Help:     "fix the link, or check out what it leads to",
		Position: object.Position{File: name, Line: 1, Column: 1},
	}}
	return u
}
