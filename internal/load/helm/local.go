package helm

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/kcheck-dev/kcheck/internal/base/files/vfs"
)

// WithLocalDependencies adds to charts' folders those that they reach by file:// addresses.
func WithLocalDependencies(files vfs.FS, dirs []string) []string {
	for i := 0; i < len(dirs); i++ {
		for _, name := range []string{"Chart.yaml", "requirements.yaml"} {
			var listed struct{ Dependencies []struct{ Repository string } }
			text, _ := files.ReadFile(filepath.Join(dirs[i], name)) // The render says what is wrong with it.
			if !bytes.Contains(text, []byte("file://")) || yaml.Unmarshal(text, &listed) != nil {
				continue
			}
			for _, dependency := range listed.Dependencies {
				relative, local := strings.CutPrefix(dependency.Repository, "file://")
				if dir := filepath.Join(dirs[i], relative); local && !slices.Contains(dirs, dir) {
					dirs = append(dirs, dir)
				}
			}
		}
	}
	return dirs
}
