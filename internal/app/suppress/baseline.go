package suppress

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/kcheck-dev/kcheck/internal/base/files/atomicfile"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
)

const baselineVersion = 1

// Baseline holds the findings that a repository had when it adopted kcheck.
type Baseline struct {
	Version  int     `json:"kcheckBaseline"`
	Findings []Known `json:"findings"`

	// dir is the file's folder, from which its paths count.
	dir string
}

// Known is a finding without its line and list indexes, which move. It has the
// offending value, so that another wrong value in the same place is new.
type Known struct {
	File      string `json:"file"`
	Rule      string `json:"rule"`
	Severity  string `json:"severity"`
	Object    string `json:"object,omitempty"`
	Container string `json:"container,omitempty"`
	Field     string `json:"field,omitempty"`
	Value     string `json:"value,omitempty"`
}

var listIndex = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\[\d+\]`) })

// Identify describes a finding so that it is recognised after edits around it.
// Its file is given from the folder dir, which is absolute.
func Identify(f *check.Finding, dir string) Known {
	known := Known{
		File: f.Position.File, Rule: f.Rule, Severity: f.Severity.String(), Container: f.Container,
		Field: listIndex().ReplaceAllString(string(f.Field), "[]"),
	}
	if path, err := filepath.Abs(known.File); err == nil && !strings.HasPrefix(known.File, "<") {
		if relative, err := filepath.Rel(dir, path); err == nil {
			known.File = filepath.ToSlash(relative)
		}
	}
	if ref := f.Ref(); f.Object != nil {
		known.Object = ref.String()
	}
	if line, p := []rune(f.Position.Text), f.Position; p.Column >= 1 && p.Column < p.EndColumn && p.EndColumn <= len(line)+1 {
		known.Value = strings.Trim(string(line[p.Column-1:p.EndColumn-1]), `"'`)
	}
	return known
}

func folderOf(file string) string {
	path, _ := filepath.Abs(file) // Without a working directory, the input was not read.
	return filepath.Dir(path)
}

// WriteBaseline records the errors and warnings, and returns their number.
func WriteBaseline(file string, findings []check.Finding) (int, error) {
	baseline := Baseline{Version: baselineVersion, Findings: []Known{}}
	for i := range findings {
		if findings[i].Severity > check.Unverified {
			baseline.Findings = append(baseline.Findings, Identify(&findings[i], folderOf(file)))
		}
	}
	slices.SortFunc(baseline.Findings, func(a, b Known) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Object, b.Object), cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)))
	})
	text, err := json.MarshalIndent(baseline, "", "  ")
	if err != nil {
		return 0, err
	}
	return len(baseline.Findings), atomicfile.Write(file, append(text, '\n'))
}

// ReadBaseline reads a file that WriteBaseline wrote.
func ReadBaseline(file string) (*Baseline, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("cannot read the baseline: %w", err)
	}
	baseline := &Baseline{dir: folderOf(file)}
	if err := json.Unmarshal([]byte(manifest.Text(data)), baseline); err != nil {
		return nil, fmt.Errorf("%s is not a kcheck baseline: %w", file, err)
	}
	switch baseline.Version {
	case baselineVersion:
		return baseline, nil
	case 0:
		return nil, fmt.Errorf("%s is not a kcheck baseline: write one with --write-baseline", file)
	}
	return nil, fmt.Errorf("%s is a baseline of version %d, and this kcheck reads version %d: upgrade kcheck", file, baseline.Version, baselineVersion)
}

// Apply returns the new findings, and the number of known ones. Each entry
// excuses one finding, so a copy of a known mistake is new.
func (b *Baseline) Apply(findings []check.Finding) ([]check.Finding, int) {
	left, total := map[Known]int{}, len(findings)
	for _, known := range b.Findings {
		left[known]++
	}
	findings = slices.DeleteFunc(findings, func(f check.Finding) bool {
		// A known error may show as a warning in a run that sees less.
		for severity := f.Severity; f.Severity > check.Unverified && severity <= check.Error; severity++ {
			known := Identify(&f, b.dir)
			if known.Severity = severity.String(); left[known] > 0 {
				left[known]--
				return true
			}
		}
		return false
	})
	return findings, total - len(findings)
}
