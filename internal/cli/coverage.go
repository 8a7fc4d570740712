package cli

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/app/report"
	"github.com/kcheck-dev/kcheck/internal/app/run"
	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/load"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// tellCoverage says how much of the input was checked, and what was left out.
func tellCoverage(result *report.Report, loaded *load.Result, jobs []run.Job) {
	checked := &result.Checked
	checked.Files, checked.Skipped, checked.Kustomizations, checked.Charts = loaded.Files, loaded.Skipped, loaded.Kustomizations, loaded.Charts
	result.Units, result.Environments = map[string]report.Coverage{}, loaded.Environments
	for noun, count := range loaded.Coverage {
		result.Units[noun] = report.Coverage(count)
	}
	for _, files := range loaded.LeftOut {
		checked.LeftOut += files
	}
	note := func(format string, arguments ...any) {
		result.Notes = append(result.Notes, fmt.Sprintf(format, arguments...))
	}
	if checked.LeftOut > 0 {
		note("Left out %s in %s, which nothing deploys. Name a folder to check it.",
			suggest.Count(checked.LeftOut, "file"), suggest.List(slices.Sorted(maps.Keys(loaded.LeftOut)), 3))
	}
	if unused := loaded.UnusedValues; len(unused) > 0 {
		note("Nothing was rendered with %s. Pass such a file with --values, or name it under environments in .kcheck.yaml.", suggest.List(unused, 3))
	}
	if names := sharingACluster(jobs); len(names) > 1 {
		note("The environments %s were all checked against one cluster. Pick its own with --env, or give each a target in .kcheck.yaml.",
			suggest.List(names, 4))
	}
}

// sharingACluster names the environments of the real cluster that has the most.
func sharingACluster(jobs []run.Job) (most []string) {
	byTarget := map[*cluster.Target][]string{}
	for _, job := range jobs {
		target := job.Checker.Target
		if target.IsReal() {
			byTarget[target] = withText(byTarget[target], load.PlaceOf(job.Scope).Environment)
		}
		if len(byTarget[target]) > len(most) {
			most = slices.Clone(byTarget[target])
		}
	}
	return most
}

// These words in a folder's name suggest that nobody deploys what it holds.
var fixtureWords = []string{
	"backup", "backups", "boilerplate", "deprecated", "disabled", "docs", "e2e", "example", "examples", "fixture", "fixtures", "golden",
	"mocks", "old", "sample", "samples", "scaffold", "scaffolding", "skeleton", "snapshots", "templates", "testcases", "tests", "unused",
}

// fixturesNote offers to exclude the folders in which most errors lie, if they look like fixtures and the user did not ask for them.
func fixturesNote(findings []check.Finding, projects []*project) []string {
	const fewest = 3
	var folders []string
	total, inFixtures := 0, 0
	for i := range findings {
		if f := &findings[i]; f.Severity == check.Error {
			total++
			if folder := fixtureFolder(f.Position); folder != "" && !namedWithin(folder, projects) {
				inFixtures, folders = inFixtures+1, withText(folders, folder)
			}
		}
	}
	if inFixtures < fewest || 2*inFixtures < total {
		return nil
	}
	patterns, _ := json.Marshal(folders[:min(len(folders), 8)]) // Texts always encode.
	return []string{fmt.Sprintf("%d of the errors lie in what looks like fixtures or examples. If nothing deploys those, put this in .kcheck.yaml: exclude: %s",
		inFixtures, patterns)}
}

func namedWithin(dir string, projects []*project) bool {
	within := func(path string) bool { return strings.HasPrefix(filepath.ToSlash(filepath.Clean(path))+"/", dir+"/") }
	return slices.ContainsFunc(projects, func(p *project) bool { return slices.ContainsFunc(p.paths, within) })
}

func fixtureFolder(position object.Position) string {
	if position.Template || !filepath.IsLocal(position.File) {
		return ""
	}
	steps := strings.Split(filepath.ToSlash(filepath.Dir(position.File)), "/")
	at := slices.IndexFunc(steps, func(name string) bool {
		words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return strings.ContainsRune("-_. ", r) })
		return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(fixtureWords, word) })
	})
	return strings.Join(steps[:at+1], "/")
}
