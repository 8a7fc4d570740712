package revision

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/base/files/folder"
)

// No manifest or settings file that Git ignores is larger than this.
const largestLent = 4 << 20

// lendUntracked gives a copy what no commit holds, and what rendering may yet need:
// ignored files, such as a generator's .env or a chart's downloaded dependencies.
func (c *Change) lendUntracked(ctx context.Context, dir string) error {
	ignored, err := c.git.paths(ctx, "ls-files", "--others", "--ignored", "--exclude-standard", "--directory")
	if err != nil {
		return err
	}
	bumped := c.bumpedCharts()
	for _, name := range ignored {
		from := filepath.Join(c.Top, name)
		// What was downloaded for the new versions is not what the old ones had.
		if !slices.ContainsFunc(bumped, func(chart string) bool { return folder.Holds(filepath.Join(chart, "charts"), from) }) {
			lend(from, filepath.Join(dir, name))
		}
	}
	return nil
}

// writeSubmodules fills in those that are checked out, each at the commit that the revision names.
// One that cannot be written stays empty, and the unit that needs it says so.
func (c *Change) writeSubmodules(ctx context.Context, dir, commit string) {
	// Git fails if there is no such file, and then there is no submodule.
	declared, _ := c.git.paths(ctx, "config", "--file", ".gitmodules", "--get-regexp", `\.path$`)
	for i, entry := range declared {
		_, name, _ := strings.Cut(entry, "\n")
		to, gitDir := filepath.Join(dir, name), filepath.Join(c.Top, name, ".git")
		id, _ := c.git.run(ctx, "rev-parse", "--verify", "--quiet", commit+":"+name)
		if id == "" || !filepath.IsLocal(name) || folder.RealPath(to) != to {
			continue
		}
		own := c.git.with("GIT_DIR="+gitDir, "GIT_WORK_TREE="+to, fmt.Sprintf("GIT_INDEX_FILE=%s.%d.index", dir, i))
		own.dir = to
		_, _ = own.run(ctx, "read-tree", "--reset", "-u", id)
	}
}

func (c *Change) bumpedCharts() (dirs []string) {
	for _, file := range c.Files {
		if slices.Contains([]string{"Chart.yaml", "Chart.lock", "requirements.yaml", "requirements.lock"}, filepath.Base(file)) {
			dirs = append(dirs, filepath.Dir(file))
		}
	}
	return dirs
}

// lend copies a file, since kustomize follows no link out of a folder. What cannot
// be lent is missing, and the unit that needs it says so.
func lend(from, to string) {
	info, err := os.Stat(from)
	_, taken := os.Lstat(to)
	// A link that the revision holds could lead the write out of the copy.
	if parent := filepath.Dir(to); err != nil || taken == nil || folder.RealPath(parent) != parent {
		return
	}
	if info.IsDir() {
		_ = os.Symlink(from, to)
	} else if info.Mode().IsRegular() && info.Size() <= largestLent {
		_ = copyFile(from, to)
	}
}
