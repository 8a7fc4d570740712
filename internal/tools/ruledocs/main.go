// Command ruledocs writes the rule reference into a folder.
package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/app/catalog"
	"github.com/kcheck-dev/kcheck/internal/check"
)

const banner = "<!-- Generated from the rules' source by `make docs`. -->\n\n"

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: ruledocs FOLDER")
		os.Exit(2)
	}
	for name, text := range pages() {
		if err := os.WriteFile(filepath.Join(os.Args[1], name), []byte(text), 0o644); err != nil {
			fmt.Fprintln(os.Stderr, "ruledocs:", err)
			os.Exit(1)
		}
	}
}

// pages gives an index, and a page for each stage.
func pages() map[string]string {
	all := map[string]string{"README.md": banner + "# Rules\n\n`kcheck rules RULE` prints the same. To start from a status, see [symptoms](../symptoms.md).\n\n" +
		"| Rule | Predicts | When |\n|---|---|---|\n"}
	for _, rule := range catalog.Rules() {
		page := string(rule.Stage) + ".md"
		if all[page] == "" {
			all[page] = fmt.Sprintf("%s# Rules: %s\n", banner, rule.Stage)
		}
		all[page] += fmt.Sprintf("\n## %s\n\n%s\n\n%s\n\nPredicts %s. %s\n", rule.Name, rule.Summary, rule.Doc, rule.Statuses(), atAdmission(rule))
		all["README.md"] += fmt.Sprintf("| [%s](%s#%s) | %s | %s |\n", rule.Name, page, rule.Name, rule.Predicts[0], strings.ReplaceAll(rule.Summary, "|", `\|`))
	}
	return all
}

func atAdmission(rule *check.Rule) string {
	switch {
	case rule.Check == nil:
		return "The webhook does not use it."
	case rule.NeverHeals:
		return "By default the webhook denies on its errors."
	}
	return "By default the webhook does not deny on it."
}
