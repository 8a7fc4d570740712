package load

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/kcheck-dev/kcheck/internal/base/files/folder"
)

// ignoreRule is one line of a .gitignore.
type ignoreRule struct {
	dir, pattern                string
	anchored, negated, dirsOnly bool
}

// ignoreRules holds the rules that apply in a folder, the weakest first.
type ignoreRules []ignoreRule

// Git has no {a,b}.
var literalBraces = strings.NewReplacer("{", `\{`, "}", `\}`)

// with adds the rules of a folder's own .gitignore.
func (rules ignoreRules) with(dir string) ignoreRules {
	path := filepath.Join(dir, ".gitignore")
	if !isFile(path) {
		return rules
	}
	data, _ := os.ReadFile(path) //nolint:gosec // Unreadable, it ignores nothing, as in Git.
	rules = slices.Clip(rules)
	for line := range strings.Lines(strings.TrimPrefix(string(data), "\ufeff")) {
		if line = strings.TrimRight(line, "\r\n"); !strings.HasSuffix(line, `\ `) {
			line = strings.TrimRight(line, " ")
		}
		if line == "" || line[0] == '#' {
			continue
		}
		rule := ignoreRule{dir: dir}
		line, rule.negated = strings.CutPrefix(line, "!")
		line, rule.dirsOnly = strings.CutSuffix(line, "/")
		rule.anchored = strings.Contains(line, "/")
		if strings.HasSuffix(line, "/**") {
			line += "/*" // To Git, this is what is inside, and not the folder itself.
		}
		rule.pattern = literalBraces.Replace(strings.TrimPrefix(line, "/"))
		rules = append(rules, rule)
	}
	return rules
}

// match decides on an entry of a folder that is not itself ignored.
func (rules ignoreRules) match(path string, isDir bool) bool {
	for _, rule := range slices.Backward(rules) {
		if rule.dirsOnly && !isDir {
			continue
		}
		subject := filepath.Base(path)
		if rule.anchored {
			subject = filepath.ToSlash(strings.TrimPrefix(path[len(rule.dir):], separator))
		}
		if matched, _ := doublestar.Match(rule.pattern, subject); matched {
			return !rule.negated
		}
	}
	return false
}

// inheritedRules gives the rules from above a folder, within its repository.
func inheritedRules(dir string) (rules ignoreRules) {
	if folder.Checkout(dir) != "" {
		for _, parent := range slices.Backward(upFrom(dir)[1:]) {
			rules = rules.with(parent)
		}
	}
	return rules
}

// gitIgnores reports whether Git ignores a file, or a folder above it.
func gitIgnores(path string) bool {
	var rules ignoreRules
	dirs := upFrom(path)
	for i := len(dirs) - 1; i > 0; i-- {
		if rules = rules.with(dirs[i]); rules.match(dirs[i-1], i > 1) {
			return true
		}
	}
	return false
}
