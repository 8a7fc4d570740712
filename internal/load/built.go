package load

import (
	"bytes"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
)

// noteBuildFiles looks in a folder above the input.
func (l *loader) noteBuildFiles(dir string) {
	for _, name := range []string{"skaffold.yaml", "skaffold.yml"} {
		l.noteSkaffold(manifest.Documents(name, readIfThere(filepath.Join(dir, name))))
	}
	l.noteTiltfile(filepath.Join(dir, "Tiltfile"))
}

func readIfThere(path string) []byte {
	var text bytes.Buffer
	if !isFile(path) || readInto(&text, path) != nil {
		return nil
	}
	return text.Bytes()
}

func (l *loader) noteSkaffold(documents []*manifest.Document) {
	for _, document := range documents {
		root := document.Value()
		if !strings.HasPrefix(root.Text("apiVersion"), "skaffold/") {
			continue
		}
		for _, config := range append([]*yamltree.Node{root}, root.Children("profiles")...) {
			for _, artifact := range config.Children("build", "artifacts") {
				if image := artifact.Text("image"); image != "" {
					l.builtImages[image] = true
				}
			}
		}
	}
}

var tiltBuild = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^[^#\n]*\b(?:docker|custom|ko|podman|nerdctl)_build(?:_with_restart)?\(\s*(?:ref\s*=\s*)?["']([\w./:-]+)["']\s*[,)]`)
})

// noteTiltfile finds the images whose names are written out; it runs no code.
func (l *loader) noteTiltfile(path string) {
	if text := readIfThere(path); text != nil {
		for _, match := range tiltBuild().FindAllSubmatch(text, -1) {
			l.builtImages[string(match[1])] = true
		}
	}
}
