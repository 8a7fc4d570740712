package suppress

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/kcheck-dev/kcheck/internal/base/files/atomicfile"
	"github.com/kcheck-dev/kcheck/internal/base/files/vfs"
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

// isStream reports a pipe, or a name such as /dev/stdin, which has no folder of its own.
func isStream(file string) bool {
	info, err := os.Stat(file)
	return err == nil && !info.Mode().IsRegular() || slices.Contains([]string{"/dev", "/dev/fd", "/proc/self/fd"}, filepath.Dir(file))
}

// folderOf gives the folder from which a baseline's paths count.
func folderOf(file string) string {
	dir := filepath.Dir(file)
	if isStream(file) {
		dir = "."
	}
	dir, _ = filepath.Abs(dir) // Without a working directory, the input was not read.
	return dir
}

// findFolder settles where the paths of a baseline from a stream start: here, or in a folder above.
func (b *Baseline) findFolder(file string) error {
	for dir := b.dir; len(b.Findings) > 0; dir = filepath.Dir(dir) {
		isThere := func(known Known) bool {
			_, err := os.Stat(filepath.Join(dir, known.File))
			return err == nil || strings.HasPrefix(known.File, "<")
		}
		if slices.ContainsFunc(b.Findings, isThere) {
			b.dir = dir
			break
		}
		if dir == filepath.Dir(dir) {
			return fmt.Errorf("the baseline %s names no file that is here, such as %s: "+
				"its paths count from the folder that it was written to, so save it there",
				file, b.Findings[0].File)
		}
	}
	return nil
}

func readBounded(name string) ([]byte, error) {
	file, err := os.Open(name) //nolint:gosec // The user names it.
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, vfs.MaxFileSize+1))
	if len(data) > vfs.MaxFileSize {
		return nil, vfs.ErrTooLarge
	}
	return data, err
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
	data, err := readBounded(file)
	if err != nil {
		return nil, fmt.Errorf("cannot read the baseline: %w", err)
	}
	baseline := &Baseline{dir: folderOf(file)}
	if err := json.Unmarshal([]byte(manifest.Text(data)), baseline); err != nil {
		return nil, fmt.Errorf("%s is not a kcheck baseline: %w", file, err)
	}
	switch baseline.Version {
	case baselineVersion:
		if isStream(file) {
			return baseline, baseline.findFolder(file)
		}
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
