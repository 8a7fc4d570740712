package stage

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/rehearse/engine"
	"github.com/kcheck-dev/kcheck/internal/rehearse/plan"
)

// written lists the folders of its root file system to which a container has written.
func (p *pod) written(ctx context.Context, name string) []string {
	c := p.containers[slices.IndexFunc(p.containers, func(c *container) bool { return c.Name == name })]
	changes, _ := c.last.Changes(ctx) // Without them, there is only no fix to offer.
	return writtenFolders(changes, c.Mounts, func(path string) bool { return c.last.IsFolder(ctx, path) })
}

// Within reports whether a path is a folder, or lies below it.
func Within(name, folder string) bool {
	return name == folder || strings.HasPrefix(name, strings.TrimSuffix(folder, "/")+"/")
}

// writtenFolders gives the folders that the image has and the program wrote in, or else those that it made at the top.
func writtenFolders(changes []engine.Change, mounts []plan.Mount, isFolder func(string) bool) []string {
	const mostChanges = 2000
	changes = changes[:min(len(changes), mostChanges)]
	added, parents := map[string]bool{}, map[string]bool{}
	for _, change := range changes {
		added[change.Path], parents[path.Dir(change.Path)] = change.Added, true
	}
	var folders []string
	for _, change := range changes {
		// The engine makes the mount points. In most images, /var/run is a link to /run.
		mountPoint := slices.ContainsFunc(mounts, func(m plan.Mount) bool { return Within(m.Target, change.Path) || Within(m.Target, "/var"+change.Path) })
		if parents[change.Path] || mountPoint {
			continue
		}
		top := change.Path
		for added[path.Dir(top)] {
			top = path.Dir(top)
		}
		if parent := path.Dir(top); parent != "/" && added[top] || !isFolder(top) {
			top = parent
		}
		folders = append(folders, top)
	}
	slices.Sort(folders)
	return slices.Compact(folders)
}
