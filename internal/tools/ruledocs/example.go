package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
	"github.com/rogpeppe/go-internal/txtar"
)

// sample is a section of a fixture file, made fit for a page.
type sample struct {
	// notes are the section's own words, and circumstances what its setting comments mean.
	notes, circumstances []string
	deploy, live         []string
}

// withoutExample gives the reason why a rule has no pair of manifests to show.
var withoutExample = map[string]string{
	"server-refuses":     "the verdict is that of a real API server, whose admission webhooks no manifest shows",
	"server-refuses-pod": "likewise",
	"snapshot-too-old":   "it is about a snapshot's date, and no manifest is involved",
	"not-audited":        "it is about the user's rights, and no manifest is involved",
}

// example gives the text that shows the sections "example" and "example, mended" of a rule's fixture file.
func example(testdata, rule string) (string, error) {
	// Rules that no checker runs have their fixtures in folders beside "rules".
	files, _ := filepath.Glob(filepath.Join(testdata, "*", rule+".txtar")) // A rule's name is no malformed pattern.
	if len(files) != 1 {
		return "", fmt.Errorf("it needs one fixture file, and has %d", len(files))
	}
	archive, err := txtar.ParseFile(files[0])
	if err != nil {
		return "", err
	}
	if len(archive.Files) < 2 || archive.Files[0].Name != "example" || archive.Files[1].Name != "example, mended" {
		return "", errors.New(`its fixture file must start with the sections "example" and "example, mended"`)
	}
	return describe(rule, string(archive.Files[0].Data), string(archive.Files[1].Data))
}

func describe(rule, failingText, mendedText string) (string, error) {
	wants := wantComment.FindAllStringSubmatch(failingText, -1)
	if !slices.ContainsFunc(wants, func(want []string) bool { return want[2] == rule }) {
		return "", errors.New("its example must expect a finding of the rule")
	}
	if wantComment.MatchString(mendedText) {
		return "", errors.New("its mended example must expect no finding")
	}
	shown, err := readSample(wantComment.ReplaceAllString(failingText, " # <-- $1"))
	if err != nil {
		return "", err
	}
	failing, _ := readSample(wantComment.ReplaceAllString(failingText, "")) // It has the same settings.
	mended, err := readSample(mendedText)
	if err != nil {
		return "", err
	}

	paragraphs := []string{lead("Example.", shown.notes, shown.circumstances), fenced("yaml", joined(shown.deploy))}
	if len(shown.live) > 0 {
		paragraphs = append(paragraphs, "The cluster already has:", fenced("yaml", joined(shown.live)))
	}
	changed := slices.DeleteFunc(mended.circumstances, func(text string) bool { return slices.Contains(failing.circumstances, text) })
	paragraphs = append(paragraphs, lead("Fix.", mended.notes, changed))
	if change := difference(failing.deploy, mended.deploy); change != "" {
		paragraphs = append(paragraphs, fenced("diff", change))
	}
	if change := difference(failing.live, mended.live); change != "" {
		paragraphs = append(paragraphs, "The cluster changes like this:", fenced("diff", change))
	}
	if paragraphs[len(paragraphs)-1] == lead("Fix.", nil, nil) {
		return "", errors.New("its mended example does not differ from the failing one")
	}
	return strings.Join(paragraphs, "\n\n") + "\n", nil
}

var wantComment = regexp.MustCompile(` # want: (\w+) ([a-z0-9-]+).*`)

func readSample(text string) (s sample, err error) {
	for document := range strings.SplitSeq(text, "\n---\n") {
		var comments, body strings.Builder
		place := &s.deploy
		for line := range strings.Lines(document) {
			comment, isComment := strings.CutPrefix(strings.TrimRight(line, "\n"), "# ")
			key, value, _ := strings.Cut(comment, ": ")
			switch {
			case !isComment:
				body.WriteString(line)
			case key == "live":
				place = &s.live
			case key == "note":
				s.notes = append(s.notes, value)
			case histories[key] != nil:
				comments.WriteString("# " + histories[key](value) + "\n")
			case circumstances[key] != nil:
				s.circumstances = append(s.circumstances, circumstances[key](value))
			default:
				return s, fmt.Errorf("settings.go has no words for the comment %q", "# "+comment)
			}
		}
		*place = append(*place, comments.String()+strings.TrimRight(body.String(), "\n")+"\n")
	}
	return s, nil
}

func lead(heading string, notes, circumstances []string) string {
	return strings.Join(slices.Concat([]string{"**" + heading + "**"}, notes, circumstances), " ")
}

func joined(documents []string) string { return strings.Join(documents, "---\n") }

func fenced(language, text string) string { return "```" + language + "\n" + text + "```" }

var hunkHeader = regexp.MustCompile(`(?m)^@@ .* @@\n`)

// difference is a unified diff without file names and line numbers.
func difference(before, after []string) string {
	hunks := hunkHeader.Split(string(diff.Diff("before", []byte(joined(before)), "after", []byte(joined(after)))), -1)
	return strings.Join(hunks[1:], " ...\n")
}
