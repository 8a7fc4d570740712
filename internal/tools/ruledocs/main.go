// Command ruledocs writes the rule reference into a folder.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/app/catalog"
	"github.com/kcheck-dev/kcheck/internal/check"
)

const banner = "<!-- Generated from the rules' source and fixtures by `make docs`. -->\n\n"

const index = `# Rules

Each rule's entry says what goes wrong, and shows a manifest that fails together with its fix. The tests run these examples.
To start from a status that kubectl shows, see [symptoms](../symptoms.md). In a terminal, use ` + "`kcheck rules RULE`" + `.

| Word | Meaning on these pages |
|---|---|
| The deploy | The manifests that you give to kcheck, and are about to apply |
| A live object | One that is in the cluster already |
| A workload | Anything that makes pods: a Deployment, StatefulSet, DaemonSet, Job, CronJob or Pod |
| A claim | A PersistentVolumeClaim |
| The kubelet | The program on each node that pulls images and starts containers |
| An error | kcheck can see that it fails |
| A warning | It probably fails, fails on some nodes, or works only by luck |
| Unverified | kcheck could not look |

| Rule | Predicts | When |
|---|---|---|
`

const aboutExamples = "In the examples, `# <--` marks the line that kcheck reports. Unless one says otherwise, kcheck runs with `--cluster`, " +
	"and `registry.test` stands for your registry.\n"

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: ruledocs TESTDATA FOLDER")
		os.Exit(2)
	}
	if err := write(os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, "ruledocs:", err)
		os.Exit(1)
	}
}

func write(testdata, folder string) error {
	all, err := pages(testdata)
	for name, text := range all {
		err = errors.Join(err, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o644))
	}
	return err
}

// pages gives an index, and a page for each stage. The error names each rule that lacks its example.
func pages(testdata string) (all map[string]string, faults error) {
	all = map[string]string{"README.md": banner + index}
	for _, rule := range catalog.Rules() {
		page := string(rule.Stage) + ".md"
		if all[page] == "" {
			all[page] = fmt.Sprintf("%s# Rules: %s\n\n%s", banner, rule.Stage, aboutExamples)
		}
		all["README.md"] += fmt.Sprintf("| [%s](%s#%s) | %s | %s |\n", rule.Name, page,
			rule.Name, rule.Predicts[0], strings.ReplaceAll(rule.Summary, "|", `\|`))
		all[page] += fmt.Sprintf("\n## %s\n\n%s\n\n%s\n\nPredicts %s. %s\n", rule.Name, rule.Summary, rule.Doc, rule.Statuses(), atAdmission(rule))
		if withoutExample[rule.Name] != "" {
			continue
		}
		text, err := example(testdata, rule.Name)
		if err != nil {
			faults = errors.Join(faults, fmt.Errorf("%s: %w", rule.Name, err))
			continue
		}
		all[page] += "\n" + text
	}
	return all, faults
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
