package revision

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/base/files/folder"
)

// addLinks counts a file as changed under each name that a tracked link gives it.
func (c *Change) addLinks(ctx context.Context) error {
	entries, err := c.git.paths(ctx, "ls-files", "--stage")
	changed := slices.Clone(c.Files)
	for _, entry := range entries {
		mode, name, _ := strings.Cut(entry, "\t")
		if !strings.HasPrefix(mode, "120000 ") {
			continue
		}
		link := filepath.Join(c.Top, name)
		target := folder.RealPath(link)
		for _, file := range changed {
			if folder.Holds(target, file) && target != link {
				c.Files = append(c.Files, link+file[len(target):])
			}
		}
	}
	return err
}

// Formerly gives the absolute paths that the change has renamed to some of these. Git knows of a rename once it is staged.
func (c *Change) Formerly(ctx context.Context, paths []string) (earlier []string, err error) {
	if c.Commit == "" {
		return nil, nil
	}
	command := []string{"diff", "--name-status", "--find-renames", "--diff-filter=R", "--no-ext-diff", "--no-relative", c.Commit}
	if c.staged {
		command = append(command, "--cached")
	}
	fields, err := c.git.paths(ctx, append(command, "--")...)
	for rename := range slices.Chunk(fields, 3) {
		from, to := filepath.Join(c.Top, rename[1]), filepath.Join(c.Top, rename[2])
		for _, path := range paths {
			if !folder.Holds(path, to) {
				continue
			}
			was, alike := strings.CutSuffix(from, to[len(path):])
			// A folder that is still there has only given up some files.
			if _, gone := os.Lstat(was); gone == nil || !alike {
				was = from
			}
			if !slices.Contains(earlier, was) {
				earlier = append(earlier, was)
			}
		}
	}
	return earlier, err
}
