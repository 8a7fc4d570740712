package remote

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

// Revision is a state of a Git repository.
type Revision struct {
	URL string
	// Ref is a branch, tag, commit or range of tags. The default is the repository's HEAD.
	Ref   string
	Login Login
}

var (
	commitPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[0-9a-f]{7,64}$`) })
	// scpPattern matches git@github.com:acme/web.git.
	scpPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(\w[\w.-]*@)?(\w[\w.-]+):([^/].*)$`) })
)

const fullCommit = 40

// Git fetches the files of a revision, with the git program and the user's settings for it.
func (f *Fetcher) Git(ctx context.Context, revision Revision) (Fetched, *Failure) {
	address, err := url.Parse(scpPattern().ReplaceAllString(revision.URL, "ssh://$1$2/$3"))
	if err != nil || address.Hostname() == "" || address.Host[0] == '-' || !slices.Contains([]string{"https", "http", "ssh"}, address.Scheme) {
		return Fetched{}, &Failure{Cause: "its repository has no https or ssh address", Remedy: "clone the repository, and run kcheck there"}
	}
	key := fmt.Sprintf("git %q %q", address.Redacted(), revision.Ref)
	pinned := isExact(revision.Ref) || len(revision.Ref) >= fullCommit && commitPattern().MatchString(revision.Ref)
	return f.resolve(ctx, key, revision.Login, pinned, func(ctx context.Context) (Fetched, *Failure) {
		if err := f.vet(ctx, address, revision.Login); err != nil {
			return Fetched{}, unreachable(address.Host, err)
		}
		scratch, err := os.MkdirTemp("", "kcheck-git-")
		if err != nil {
			return Fetched{}, unreachable(address.Host, storeError{err})
		}
		defer func() { _ = os.RemoveAll(scratch) }()
		return clone{Revision: revision, address: address, dir: scratch, store: f.store}.fetch(ctx)
	})
}

// vet applies the rules on addresses and plain HTTP, which git does not know.
func (f *Fetcher) vet(ctx context.Context, address *url.URL, login Login) error {
	target := url.URL{Scheme: strings.Replace(address.Scheme, "ssh", "https", 1), Host: address.Host}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return err
	}
	if login.Password != "" || address.User != nil {
		request.SetBasicAuth("", "")
	}
	return f.options.Network.Vet(request)
}

// clone is a bare repository that lasts for one fetch.
type clone struct {
	Revision
	address *url.URL
	dir     string
	store   *store
}

func (c clone) command(ctx context.Context, arguments ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, "git", append([]string{"--git-dir", c.dir}, arguments...)...)
	command.Dir, command.WaitDelay = c.dir, time.Second
	// Inside a Git hook, these name the user's own repository.
	command.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains([]string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"}, name)
	})
	command.Env = append(command.Env, "GIT_TERMINAL_PROMPT=0", "GCM_INTERACTIVE=never", "GIT_ALLOW_PROTOCOL=https:http:ssh", "GIT_LFS_SKIP_SMUDGE=1")
	if os.Getenv("GIT_SSH_COMMAND")+os.Getenv("GIT_SSH") == "" {
		command.Env = append(command.Env, "GIT_SSH_COMMAND=ssh -o BatchMode=yes -o ConnectTimeout=10")
	}
	if c.Login.Password != "" {
		login := base64.StdEncoding.EncodeToString([]byte(c.Login.Username + ":" + c.Login.Password))
		command.Env = append(command.Env, "GIT_CONFIG_COUNT=2", "GIT_CONFIG_KEY_0=http.extraHeader", "GIT_CONFIG_VALUE_0=Authorization: Basic "+login,
			"GIT_CONFIG_KEY_1=http.followRedirects", "GIT_CONFIG_VALUE_1=false")
	}
	return command
}

func (c clone) fetch(ctx context.Context) (Fetched, *Failure) {
	refused := &Failure{
		Cause: "git could not fetch from " + c.address.Host, Remedy: "check that git ls-remote works for that repository without asking for a login",
	}
	if err := c.command(ctx, "init", "--bare", "--quiet", "--template=").Run(); errors.Is(err, exec.ErrNotFound) {
		return Fetched{}, &Failure{Cause: "git is not installed", Remedy: "install git"}
	}
	listing, err := c.command(ctx, "ls-remote", "--", c.URL).Output()
	if err != nil {
		return Fetched{}, refused
	}
	ref, commit, failure := c.choose(string(listing))
	if failure != nil {
		return Fetched{}, failure
	}
	entry, version := hashOf([]byte("commit "+c.address.Host+c.address.Path+" "+commit)),
		strings.TrimPrefix(strings.TrimPrefix(ref, "refs/tags/"), "refs/heads/")
	if path, held := c.store.held(entry); held {
		return Fetched{Path: path, Version: version}, nil
	}
	download := []string{"fetch", "--quiet", "--no-tags", "--depth=1", "--", c.URL, ref}
	if len(commit) < fullCommit {
		download = []string{"fetch", "--quiet", "--", c.URL, "+refs/heads/*:refs/heads/*"} // A server knows no short names.
	}
	if c.command(ctx, download...).Run() != nil {
		return Fetched{}, refused
	}
	path, err := c.store.add(entry, func(dir string) error { return c.export(ctx, commit, dir) })
	if err != nil {
		return Fetched{}, unreachable(c.address.Host, err)
	}
	return Fetched{Path: path, Version: version}, nil
}

// choose finds the revision in what git ls-remote printed.
func (c clone) choose(listing string) (ref, commit string, failure *Failure) {
	commits, wanted := map[string]string{}, cmp.Or(c.Ref, "HEAD")
	var tags, names []string
	for line := range strings.Lines(listing) {
		commit, ref, _ := strings.Cut(strings.TrimSpace(line), "\t")
		if strings.HasSuffix(ref, "^{}") || !commitPattern().MatchString(commit) {
			continue
		}
		commits[ref] = commit
		if tag, isTag := strings.CutPrefix(ref, "refs/tags/"); isTag {
			tags, names = append(tags, tag), append(names, tag)
		} else if branch, isBranch := strings.CutPrefix(ref, "refs/heads/"); isBranch {
			names = append(names, branch)
		}
	}
	for _, ref := range []string{wanted, "refs/heads/" + wanted, "refs/tags/" + wanted} {
		if commit, found := commits[ref]; found {
			return ref, commit, nil
		}
	}
	if commitPattern().MatchString(wanted) {
		return wanted, wanted, nil
	}
	if tag, found := pick(tags, wanted); found {
		return "refs/tags/" + tag, commits["refs/tags/"+tag], nil
	}
	return "", "", noSuchVersion(c.address.Host+c.address.Path, wanted, names)
}

// export runs no hook and no filter, as a checkout might.
func (c clone) export(ctx context.Context, commit, dir string) error {
	info := filepath.Join(c.dir, "info")
	err := errors.Join(os.MkdirAll(info, 0o700),
		os.WriteFile(filepath.Join(info, "attributes"), []byte("* -export-ignore -export-subst -filter -text\n"), 0o600))
	if err != nil {
		return storeError{err}
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	command := c.command(ctx, "archive", "--format=tar", commit)
	archive, err := command.StdoutPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		return err
	}
	if err := unpack(archive, dir); err != nil {
		stop()
		_ = command.Wait() // It was stopped.
		return err
	}
	_, _ = io.Copy(io.Discard, archive) // The padding after the last file.
	if command.Wait() != nil {
		return contentError("it does not have that commit")
	}
	return nil
}
