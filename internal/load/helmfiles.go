package load

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/load/helmfile"
)

// readHelmfiles plans their releases. One that another includes is not read by itself.
func (l *loader) readHelmfiles(ctx context.Context, paths []string) error {
	read, included := make([][]helmfile.Release, len(paths)), map[string]bool{}
	for i, path := range paths {
		read[i] = helmfile.Read(l.reader(ctx, filepath.Dir(path), Place{Path: l.name(path)}), path)
		for _, release := range read[i] {
			for _, file := range release.Read {
				included[file] = included[file] || file != path
			}
		}
	}
	for i, path := range paths {
		for _, release := range read[i] {
			if included[path] {
				break
			}
			envs := l.environmentsOf(path)
			if name := strings.Trim(release.Environment+"/"+release.Cluster, "/"); name != "" {
				envs = []*environment{l.environment(name)}
			}
			for _, env := range envs {
				u := l.newDeployed(release.Recipe, filepath.Dir(path), append(release.Read, path))
				u.env, u.origins, u.path = env, []string{l.name(path)}, cmp.Or(u.path, path)
				for _, file := range u.inputs {
					l.covered[file] = true
				}
				l.releases = append(l.releases, u)
			}
		}
	}
	return ctx.Err()
}
