// Package ignore reads .gitignore, and other files of its form.
package ignore

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/kcheck-dev/kcheck/internal/base/files/folder"
	"github.com/kcheck-dev/kcheck/internal/base/files/vfs"
)

// rule is one line of a .gitignore.
type rule struct {
	dir, pattern                string
	anchored, negated, dirsOnly bool
}

// Rules holds the rules that apply in a folder, the weakest first.
type Rules []rule

// Git has no {a,b}.
var literalBraces = strings.NewReplacer("{", `\{`, "}", `\}`)

// In adds the rules of a folder's own .gitignore.
func (rules Rules) In(dir string) Rules {
	data, _ := vfs.Disk.ReadFile(filepath.Join(dir, ".gitignore")) // Unreadable, it ignores nothing, as in Git.
	return rules.With(dir, string(data))
}

// With adds rules that count from a folder.
func (rules Rules) With(dir, text string) Rules {
	rules = slices.Clip(rules)
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		if line = strings.TrimRight(line, "\r\n"); !strings.HasSuffix(line, `\ `) {
			line = strings.TrimRight(line, " ")
		}
		if line == "" || line[0] == '#' {
			continue
		}
		next := rule{dir: dir}
		line, next.negated = strings.CutPrefix(line, "!")
		line, next.dirsOnly = strings.CutSuffix(line, "/")
		next.anchored = strings.Contains(line, "/")
		if strings.HasSuffix(line, "/**") {
			line += "/*" // To Git, this is what is inside, and not the folder itself.
		}
		next.pattern = literalBraces.Replace(strings.TrimPrefix(line, "/"))
		rules = append(rules, next)
	}
	return rules
}

// Match decides on an entry of a folder that is not itself ignored.
func (rules Rules) Match(path string, isDir bool) bool {
	for _, rule := range slices.Backward(rules) {
		if rule.dirsOnly && !isDir || len(path) <= len(rule.dir) {
			continue
		}
		subject := filepath.Base(path)
		if rule.anchored {
			subject = filepath.ToSlash(strings.TrimPrefix(path[len(rule.dir):], string(filepath.Separator)))
		}
		if matched, _ := doublestar.Match(rule.pattern, subject); matched {
			return !rule.negated
		}
	}
	return false
}

// Hide reports whether the rules leave out a file, or a folder above it.
func (rules Rules) Hide(file string) bool {
	for path := file; path != filepath.Dir(path); path = filepath.Dir(path) {
		if rules.Match(path, path != file) {
			return true
		}
	}
	return false
}

// Inherited gives the rules from above a folder, within its repository.
func Inherited(dir string) (rules Rules) {
	if folder.Checkout(dir) != "" {
		for _, parent := range slices.Backward(folder.UpFrom(dir)[1:]) {
			rules = rules.In(parent)
		}
	}
	return rules
}

// ByGit reports whether Git ignores a file, or a folder above it.
func ByGit(path string) bool {
	var rules Rules
	dirs := folder.UpFrom(path)
	for i := len(dirs) - 1; i > 0; i-- {
		if rules = rules.In(dirs[i]); rules.Match(dirs[i-1], i > 1) {
			return true
		}
	}
	return false
}
