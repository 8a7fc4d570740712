package recipe

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/kcheck-dev/kcheck/internal/base/files/folder"
	"github.com/kcheck-dev/kcheck/internal/base/files/vfs"
	"github.com/kcheck-dev/kcheck/internal/base/text/placeholder"
	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/load/remote"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Repository is a Git repository, as a deployer names it. Its URL may be unknown.
type Repository struct {
	remote.Revision
	// At is where its address is written, and RefAt where its revision is.
	At, RefAt object.Source
}

// Open finds a repository: the user's own if it may be that, and else the fetched one.
// The path is one that it is expected to hold.
func (r *Reader) Open(repository Repository, path string) (Tree, *Obstacle) {
	checkout := folder.Checkout(r.Home)
	known, same := r.isRemoteOf(checkout, repository.URL)
	if same {
		return Tree{Top: checkout, Whole: r.isCheckedOut(checkout, repository.Ref)}, nil
	}
	// A file may be optional or a pattern, and then its folder tells.
	before, _, isPattern := strings.Cut(path, "*")
	tree, found := r.Nearby(path)
	if !found && (isPattern || filepath.Ext(path) == ".yaml" || filepath.Ext(path) == ".yml") {
		tree, found = r.Nearby(filepath.Dir(before))
	}
	if found && !known {
		return tree, nil
	}
	switch {
	case repository.URL == "" || placeholder.Find(repository.URL+repository.Ref) != "":
		return Tree{}, NotHere()
	case !r.FetchesGit:
		return Tree{}, Unverified(nil, "its source is another Git repository", "pass --remote-bases to fetch it, or run kcheck in that repository")
	}
	fetched, failure := r.Fetcher.Git(r.Context, repository.Revision)
	if failure != nil {
		return Tree{}, NotFetched(failure, repository.At, repository.RefAt)
	}
	return Tree{Top: fetched.Path, Whole: true, Label: Label(repository.URL, fetched.Version), Declared: repository.RefAt}, nil
}

// NotHere is the obstacle of a path whose repository is not known.
func NotHere() *Obstacle {
	return Unverified(nil, "kcheck cannot find its path in this repository", "run kcheck on the folder that it deploys")
}

// Label names fetched content, without any login that its address holds.
func Label(address, version string) string {
	_, rest, found := strings.Cut(address, "://")
	if !found {
		rest = address
	}
	rest = strings.Replace(rest[strings.LastIndexByte(rest, '@')+1:], ":", "/", 1)
	return strings.TrimSuffix(strings.TrimRight(rest, "/"), ".git") + "@" + version
}

// Nearby finds the folder from which a path of an unknown source counts: the top
// of the user's repository, or a folder between that and the deployer.
func (r *Reader) Nearby(path string) (Tree, bool) {
	path = local(path)
	dirs, checkout := folder.UpFrom(r.Home), folder.Checkout(r.Home)
	if checkout != "" {
		dirs = append([]string{checkout}, dirs...)
	}
	for _, top := range dirs {
		found := filepath.Join(top, path)
		// Every repository has a ".", and a folder that holds the deployer may only share
		// its name with the one that is meant.
		chance := path == "." || folder.Holds(found, r.Home) && top != checkout && strings.Count(path, string(filepath.Separator)) == 0
		if r.IsChart(found) || r.Exists(found) && !chance {
			return Tree{Top: top}, true
		}
	}
	return Tree{}, false
}

// local reads a path as Flux and Argo CD do: from the top, and never above it.
func local(path string) string {
	return cmp.Or(filepath.Clean(string(filepath.Separator) + filepath.FromSlash(path))[1:], ".")
}

// Join gives the place of a path that counts from the top of the tree.
func (t Tree) Join(path string) string { return filepath.Join(t.Top, local(path)) }

// IsChart reports whether a path is a chart's folder or archive.
func (r *Reader) IsChart(path string) bool {
	return r.Exists(filepath.Join(path, "Chart.yaml")) || strings.HasSuffix(path, ".tgz") && r.Exists(path)
}

// Missing is the obstacle of a file or folder that a tree lacks.
func (r *Reader) Missing(tree Tree, what, path string, at object.Source) *Obstacle {
	r.Read = append(r.Read, path)
	relative, _ := filepath.Rel(tree.Top, path)
	name, near := filepath.ToSlash(relative), ""
	entries, _ := r.FS.ReadDir(filepath.Dir(path))
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	if like := suggest.Nearest(filepath.Base(path), names); like != "" {
		near = fmt.Sprintf("did you mean %s? Otherwise ", like)
	}
	if placeholder.Find(name) != "" {
		return Unverified(at, fmt.Sprintf("its %s %s has a variable with no value", what, name), "supply it with --var NAME=VALUE")
	}
	if !tree.Whole || tree.Label == "" && r.inSubmodule(tree.Top, name) {
		return Unverified(at, fmt.Sprintf("its %s %s is not in this checkout", what, name), near+"run kcheck on the revision that it deploys")
	}
	return Absent(at, fmt.Sprintf("its %s %s does not exist in %s", what, name, cmp.Or(tree.Label, "this repository")),
		near+"correct the path, or commit what is missing")
}

var (
	remoteURL     = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^\s*url\s*=\s*(\S+)`) })
	submodulePath = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^\s*path\s*=\s*(\S+)`) })
)

func (r *Reader) inSubmodule(top, name string) bool {
	modules, _ := r.FS.ReadFile(filepath.Join(top, ".gitmodules"))
	return slices.ContainsFunc(submodulePath().FindAllSubmatch(modules, -1), func(match [][]byte) bool {
		return strings.HasPrefix(name+"/", string(match[1])+"/")
	})
}

// gitFile reads a file of Git's own, also where the checkout is a linked work tree.
func gitFile(checkout, name string) string {
	dir := filepath.Join(checkout, ".git")
	resolve := func(from, path string) string {
		if path = strings.TrimSpace(path); filepath.IsAbs(path) {
			return path
		}
		return filepath.Join(from, path)
	}
	if link, err := vfs.Disk.ReadFile(dir); err == nil {
		dir = resolve(checkout, strings.TrimPrefix(string(link), "gitdir:"))
	}
	text, err := vfs.Disk.ReadFile(filepath.Join(dir, name))
	if common, linked := vfs.Disk.ReadFile(filepath.Join(dir, "commondir")); err != nil && linked == nil {
		text, _ = vfs.Disk.ReadFile(filepath.Join(resolve(dir, string(common)), name))
	}
	return string(text)
}

// isRemoteOf compares only the repositories' names, since forks and mirrors differ in the rest.
func (r *Reader) isRemoteOf(checkout, url string) (known, same bool) {
	if checkout == "" || url == "" || placeholder.Find(url) != "" {
		return false, false
	}
	name := func(url string) string {
		url = strings.TrimSuffix(strings.TrimRight(url, "/"), ".git")
		return strings.ToLower(url[strings.LastIndexAny(url, "/:")+1:])
	}
	remotes := remoteURL().FindAllStringSubmatch(gitFile(checkout, "config"), -1)
	return len(remotes) > 0, slices.ContainsFunc(remotes, func(match []string) bool { return name(match[1]) == name(url) })
}

// isCheckedOut reports whether the work tree is a revision, or is on its way to becoming it.
func (r *Reader) isCheckedOut(checkout, ref string) bool {
	ref = strings.TrimPrefix(ref, "refs/heads/")
	sparse := strings.Contains(strings.ToLower(gitFile(checkout, "config")+gitFile(checkout, "config.worktree")), "sparsecheckout = true")
	isDefault := slices.Contains([]string{"", "HEAD", "main", "master"}, ref)
	return !sparse && (isDefault || strings.HasSuffix(strings.TrimSpace(gitFile(checkout, "HEAD")), "refs/heads/"+ref))
}
