package load

import (
	"path/filepath"
	"slices"
	"strings"
)

// otherValues lists the values files that lie with a chart, and that nothing has used.
func (l *loader) otherValues(dir string) (beside, forTests []string) {
	unused := func(dir string, wanted func(name string) bool) (files []string) {
		entries, _ := l.files.ReadDir(dir)
		for _, entry := range entries {
			path, extension := filepath.Join(dir, entry.Name()), filepath.Ext(entry.Name())
			isValues := (extension == ".yaml" || extension == ".yml") && wanted(strings.TrimSuffix(entry.Name(), extension))
			if isValues && !l.covered[path] && !l.wasGiven(path) && !l.excluded(path) {
				files = append(files, path)
			}
		}
		return files
	}
	return unused(dir, func(name string) bool {
			return name != "values" && strings.Contains(name, "values") && !strings.Contains(name, "schema")
		}),
		unused(filepath.Join(dir, "ci"), func(string) bool { return true })
}

// wasGiven reports whether the user's settings have named a values file.
func (n *names) wasGiven(path string) bool {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	for name := range n.values {
		if n.resolve(name) == path {
			return true
		}
	}
	return false
}

// withOtherValues gives a further seed for each values-NAME.yaml of the charts that are given no values at all.
func (l *loader) withOtherValues(seeds []*unit) (more []*unit) {
	const mostPerChart = 8
	for _, u := range seeds {
		if u.kind != chartUnit || u.values != "" || u.env != l.unnamed {
			continue
		}
		if settings := l.settings(l.place(u)); len(settings.Values)+len(settings.Set) > 0 {
			continue
		}
		files, _ := l.otherValues(u.path)
		files = slices.DeleteFunc(files, func(file string) bool {
			return l.wasAsked(file) || slices.ContainsFunc([]string{"example", "sample", "secret", "template", "test"}, func(word string) bool {
				return strings.Contains(filepath.Base(file), word)
			})
		})
		for _, file := range files[:min(len(files), mostPerChart)] {
			other := l.chartSeed(chartJob{path: u.path, values: file})
			other.selected, other.wholly, other.guessedValues = true, true, true
			more = append(more, other)
		}
	}
	return more
}

// unusedValues names the values files of the user's charts that no unit was rendered with.
func (l *loader) unusedValues(work *plan) (names []string) {
	for _, job := range work.charts {
		if job.values == "" && l.isNamed(job.path) && len(l.Only) == 0 {
			beside, forTests := l.otherValues(job.path)
			for _, file := range append(beside, forTests...) {
				names = append(names, l.name(file))
			}
		}
	}
	return names
}
