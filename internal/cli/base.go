package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/pflag"

	"github.com/kcheck-dev/kcheck/internal/app/compare"
	"github.com/kcheck-dev/kcheck/internal/base/files/folder"
	"github.com/kcheck-dev/kcheck/internal/load"
	"github.com/kcheck-dev/kcheck/internal/load/revision"
)

// baseFlags say which earlier revision to compare the input with.
type baseFlags struct {
	ref, tool    string
	staged, hook bool

	// change is nil unless revisions are compared.
	change *revision.Change
	// base writes the merge base out, once. head is nil for the work tree.
	base func() (*load.Copy, error)
	head *load.Copy
}

func (f *baseFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.ref, "base", "", "report only what has broken since the merge base with the Git `REF`")
	flags.BoolVar(&f.staged, "staged", false, "check what is staged in Git, compared with HEAD or with --base")
	flags.StringVar(&f.tool, "tool", "", "with --base, the `TOOL` that deploys, where the input does not tell: "+strings.Join(compare.Tools(), ", "))
	flags.BoolVar(&f.hook, "hook", false, "with no path, act as --staged: a commit that only deletes gives a hook no file")
	_ = flags.MarkHidden("hook") // It was defined just now.
}

func (f *baseFlags) on() bool { return f.ref != "" || f.staged }

func (f *checkFlags) validateBase(paths []string) error {
	if f.base.hook = f.base.hook && len(paths) == 0; f.base.hook {
		f.base.staged, f.fix = true, fixFlags{}
	}
	switch {
	case f.base.tool != "" && !slices.Contains(compare.Tools(), f.base.tool):
		return fmt.Errorf("--tool: %q is not one of %s", f.base.tool, strings.Join(compare.Tools(), ", "))
	case !f.base.on() && f.base.tool != "":
		return errors.New("--tool needs --base or --staged: a cluster shows by itself which tool has deployed to it")
	case !f.base.on():
		return nil
	case slices.Contains(paths, "-"):
		return errors.New("--base and --staged read files from Git, and standard input is in no revision: name the chart, kustomization or folder")
	case f.writeBaseline != "":
		return errors.New("--write-baseline records all findings, and cannot be used with --base or --staged")
	case f.base.staged && f.fix.on():
		return errors.New("--fix and --diff change the work tree, and cannot be used with --staged: use --base HEAD")
	}
	return nil
}

// open asks Git what has changed.
func (f *baseFlags) open(ctx context.Context, paths []string, offline bool) (closeChange func(), err error) {
	if !f.on() {
		return func() {}, nil
	}
	first, _ := filepath.Abs(folderOf(paths[0])) // Without a working directory, Git fails.
	f.change, err = revision.Open(ctx, revision.Options{Dir: first, Ref: cmp.Or(f.ref, "HEAD"), Staged: f.staged, Offline: offline})
	if err != nil {
		return nil, err
	}
	f.base = sync.OnceValues(func() (*load.Copy, error) { return f.copyBy(ctx, f.change.WriteBase) })
	err = f.holdsAll(paths)
	if err == nil && f.staged && !f.hasNothingToDo() {
		f.head, err = f.copyBy(ctx, f.change.WriteStaged)
	}
	if err != nil {
		f.change.Close()
		return nil, err
	}
	var writing sync.WaitGroup
	if f.touchesManifests() {
		writing.Go(func() { _, _ = f.base() }) // Whoever needs it gets the error.
	}
	return func() {
		writing.Wait()
		f.change.Close()
	}, nil
}

func (f *baseFlags) copyBy(ctx context.Context, write func(context.Context) (string, error)) (*load.Copy, error) {
	dir, err := write(ctx)
	return &load.Copy{Of: f.change.Top, At: dir}, err
}

func (f *baseFlags) holdsAll(paths []string) error {
	for _, path := range paths {
		absolute, _ := filepath.Abs(folderOf(path))
		if !folder.Holds(f.change.Top, folder.RealPath(absolute)) {
			return fmt.Errorf("%s is not in the Git checkout %s: compare one repository at a time", path, f.change.Top)
		}
	}
	return nil
}

func (f *baseFlags) touchesManifests() bool {
	return slices.ContainsFunc(f.change.Files, func(file string) bool {
		return slices.Contains([]string{".yaml", ".yml", ".json", ".tpl", ".gotmpl"}, strings.ToLower(filepath.Ext(file)))
	})
}

// hasNothingToDo spares the commits that a hook would not have run on, were it not for deletions.
func (f *baseFlags) hasNothingToDo() bool { return f.hook && !f.touchesManifests() }

// formerly gives what the base calls those of the paths that it lacks.
func (f *baseFlags) formerly(ctx context.Context, paths []string, base *load.Copy) ([]string, error) {
	var lacking []string
	for _, path := range paths {
		absolute, _ := filepath.Abs(path) // Git has run in the working directory.
		absolute = folder.RealPath(absolute)
		relative, _ := filepath.Rel(base.Of, absolute)
		if _, err := os.Lstat(filepath.Join(base.At, relative)); err != nil {
			lacking = append(lacking, absolute)
		}
	}
	if len(lacking) == 0 {
		return nil, nil
	}
	return f.change.Formerly(ctx, lacking)
}
