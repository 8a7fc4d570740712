package load

import (
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
)

// FuzzDeployers replaces one file of a repository that Flux, Argo CD or helmfile deploys. With no fetcher, nothing is contacted.
func FuzzDeployers(f *testing.F) {
	names, _ := filepath.Glob("testdata/deploys/*.txtar")
	common := fixture(f, "common")
	var archives []*txtar.Archive
	for i, name := range names {
		archive, err := txtar.ParseFile(name)
		if err != nil {
			f.Fatal(err)
		}
		archives = append(archives, &txtar.Archive{Files: archive.Files})
		for j, file := range archive.Files {
			if mentionsGitOps(file.Data) || filepath.Base(file.Name) == "helmfile.yaml.gotmpl" {
				f.Add(uint8(i), uint8(j), string(file.Data))
			}
		}
	}
	f.Fuzz(func(t *testing.T, repository, file uint8, text string) {
		archive := archives[int(repository)%len(archives)]
		checkout(t, common+string(txtar.Format(archive)))
		write(t, archive.Files[int(file)%len(archive.Files)].Name, text)
		// A fault in a file is a finding, and never the end of the run.
		for _, scope := range load(t, Options{Namespace: "default"}, ".").Scopes {
			for _, problem := range scope.Problems {
				if problem.Message == "" {
					t.Errorf("%s has a problem with no message: %+v", scope.Name, problem)
				}
			}
		}
	})
}
