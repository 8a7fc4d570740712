package revision

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/base/text/shell"
)

const inCI = "\nIn GitHub Actions, give actions/checkout \"fetch-depth: 0\". In GitLab, set the variable GIT_DEPTH to 0"

// mergeBase gives "" before the first commit, when all that there is is new.
func (g git) mergeBase(ctx context.Context, ref string) (string, error) {
	head, other := g.commit(ctx, "HEAD"), g.commit(ctx, ref)
	switch {
	case head == "" && (ref == "HEAD" || other != ""):
		return other, nil
	case other == "":
		return "", g.unknown(ctx, ref)
	}
	parents := []string{head}
	// What a merge in progress brings from that branch is not part of the change.
	if merging := g.commit(ctx, "MERGE_HEAD"); merging != "" {
		parents = append(parents, merging)
	}
	if base, _ := g.run(ctx, append([]string{"merge-base", other}, parents...)...); base != "" {
		return base, nil
	}
	if g.shallow(ctx) {
		return "", fmt.Errorf("this clone is too shallow to show where it branched from %s. Fetch the history:\n  git fetch --unshallow %s%s",
			ref, shell.Word(g.remoteOf(ctx, ref)), inCI)
	}
	return "", fmt.Errorf("%s and HEAD have no commit in common: name the branch that this one started from", ref)
}

func (g git) shallow(ctx context.Context) bool {
	answer, _ := g.run(ctx, "rev-parse", "--is-shallow-repository")
	return answer == "true"
}

// remoteOf gives the remote that a name such as upstream/main starts with, else the likeliest one, or "".
func (g git) remoteOf(ctx context.Context, ref string) string {
	listed, _ := g.run(ctx, "remote")
	remotes := strings.Fields(listed)
	start, _, _ := strings.Cut(ref, "/")
	for _, name := range slices.Concat([]string{start, "origin"}, remotes) {
		if slices.Contains(remotes, name) {
			return name
		}
	}
	return ""
}

// unknown says how to get a ref that Git does not know.
func (g git) unknown(ctx context.Context, ref string) error {
	remote := g.remoteOf(ctx, ref)
	name := ref[:strings.IndexAny(ref+"~", "~^")]
	branch := strings.TrimPrefix(name, remote+"/")
	fetch, advice := "git fetch "+shell.Word(remote), ""
	if g.shallow(ctx) {
		fetch, advice = "git fetch --unshallow "+shell.Word(remote), inCI
	}
	switch exists := g.commit(ctx, name) != ""; {
	case exists && advice != "":
		return fmt.Errorf("this clone is too shallow to have %s. Fetch the history:\n  %s%s", ref, fetch, advice)
	case exists:
		return fmt.Errorf("there is no commit %s: the history of %s is not that long", ref, name)
	case remote == "" || strings.HasPrefix(ref, "-"):
		return fmt.Errorf("there is no branch, tag or commit %q here. To see the branches:\n  git branch --all", ref)
	case g.commit(ctx, remote+"/"+ref) != "":
		return fmt.Errorf("there is no local branch %s. Use the remote's:\n  --base %s", ref, shell.Word(remote+"/"+ref))
	case regexp.MustCompile(`^[0-9a-f]{40,64}$`).MatchString(name):
		return fmt.Errorf("this clone does not have the commit %s. Fetch it:\n  %s %s%s", name, fetch, name, advice)
	}
	tracking := remote + "/" + branch
	return fmt.Errorf("this clone does not have %s. Fetch it, and use --base %s:\n  %s %s%s",
		ref, shell.Word(tracking), fetch, shell.Word(branch+":refs/remotes/"+tracking), advice)
}
