// Package revision reads the two sides of a change from Git. It writes to neither the work tree nor the index.
package revision

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/base/files/folder"
)

// Options say which change to read.
type Options struct {
	// Dir is a folder in the checkout.
	Dir string
	// Ref names a commit. The change starts at its merge base with HEAD.
	Ref string
	// Staged ends the change at the index, and not at the work tree.
	Staged bool
	// Offline keeps a partial clone from fetching the files that it lacks.
	Offline bool
}

// Change is what differs between two revisions. All its paths are absolute.
type Change struct {
	// Top is the top of the checkout.
	Top string
	// Commit is the merge base. It is empty before the first commit.
	Commit string
	// Files are those that were added, edited or deleted, also by the names that links give them.
	Files []string

	git git
	// scratch holds the copies, and a copy of the index, which Git would otherwise refresh.
	scratch, gitDir string
	staged          bool
}

// Open finds the merge base, and the files that differ from it. The caller closes the change.
func Open(ctx context.Context, options Options) (*Change, error) {
	top := folder.Checkout(folder.RealPath(options.Dir))
	if top == "" {
		return nil, fmt.Errorf("%s is not in a Git checkout, so there is no earlier revision to compare with", options.Dir)
	}
	c := &Change{Top: top, git: git{dir: top}, staged: options.Staged}
	if options.Offline {
		c.git = c.git.with("GIT_NO_LAZY_FETCH=1")
	}
	places, err := c.git.run(ctx, "rev-parse", "--absolute-git-dir", "--git-path", "index")
	if err != nil {
		return nil, err
	}
	gitDir, index, _ := strings.Cut(places, "\n")
	if c.gitDir = gitDir; !filepath.IsAbs(index) {
		index = filepath.Join(top, index)
	}
	if c.Commit, err = c.git.mergeBase(ctx, options.Ref); err != nil {
		return nil, err
	}
	if c.scratch, err = os.MkdirTemp("", "kcheck-base-"); err != nil {
		return nil, err
	}
	c.scratch = folder.RealPath(c.scratch)
	c.git = c.git.with("GIT_INDEX_FILE=" + filepath.Join(c.scratch, "index"))
	if err = copyIndex(index, filepath.Join(c.scratch, "index")); err == nil {
		err = c.listFiles(ctx)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// copyIndex keeps the time, by which Git tells the files that may have changed in the second in which it was written.
func copyIndex(from, to string) error {
	info, err := os.Stat(from)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // Nothing was ever added.
	}
	if err = errors.Join(err, copyFile(from, to)); err != nil {
		return err
	}
	return os.Chtimes(to, info.ModTime(), info.ModTime())
}

func copyFile(from, to string) error {
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return os.WriteFile(to, content, 0o600)
}

func (c *Change) listFiles(ctx context.Context) error {
	diff := []string{"diff", "--name-only", "--no-renames", "--no-ext-diff", "--no-relative"}
	listings := [][]string{append(diff, c.Commit, "--"), {"ls-files", "--others", "--exclude-standard"}}
	switch {
	case c.Commit == "":
		listings[0] = []string{"ls-files"}
	case c.staged:
		listings[0] = append(slices.Clone(diff), "--cached", c.Commit, "--")
	}
	if c.staged {
		listings = listings[:1]
	}
	c.Files = []string{}
	for _, listing := range listings {
		names, err := c.git.paths(ctx, listing...)
		if err != nil {
			return err
		}
		for _, name := range names {
			c.Files = append(c.Files, filepath.Join(c.Top, name))
		}
	}
	return c.addLinks(ctx)
}

// Close removes the copies.
func (c *Change) Close() { _ = os.RemoveAll(c.scratch) } // It is a temporary folder.

// WriteBase puts the merge base into a folder that lasts until Close.
func (c *Change) WriteBase(ctx context.Context) (dir string, err error) {
	if c.Commit == "" {
		return c.write(ctx, "base", "", c.git, "rev-parse")
	}
	own := c.git.with("GIT_INDEX_FILE=" + filepath.Join(c.scratch, "base.index"))
	return c.write(ctx, "base", c.Commit, own, "read-tree", "--reset", "-u", c.Commit)
}

// WriteStaged does the same for what the index holds.
func (c *Change) WriteStaged(ctx context.Context) (dir string, err error) {
	return c.write(ctx, "staged", "", c.git, "checkout-index", "--all", "--ignore-skip-worktree-bits")
}

// write takes an empty commit for the index.
func (c *Change) write(ctx context.Context, name, commit string, g git, command ...string) (string, error) {
	dir := filepath.Join(c.scratch, name)
	if err := os.Mkdir(dir, 0o700); err != nil {
		return "", err
	}
	g = g.with("GIT_DIR="+c.gitDir, "GIT_WORK_TREE="+dir)
	g.dir = dir
	if _, err := g.run(ctx, command...); err != nil {
		return "", err
	}
	// This leads to the remotes, by which Flux's and Argo CD's sources are recognised.
	if err := os.WriteFile(filepath.Join(dir, ".git"), []byte("gitdir: "+c.gitDir+"\n"), 0o600); err != nil {
		return "", err
	}
	c.writeSubmodules(ctx, dir, commit)
	return dir, c.lendUntracked(ctx, dir)
}
