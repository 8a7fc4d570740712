package revision

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// git runs the user's own Git, so that their filters and line endings apply as in the work tree.
type git struct {
	dir         string
	environment []string
}

// refusal is Git's own word on why it failed.
type refusal struct{ command, said string }

func (r *refusal) Error() string { return fmt.Sprintf("git %s failed: %s", r.command, r.said) }

// These keep Git from running hooks, and from taking the user's partial view for the whole revision.
var settings = []string{"core.hooksPath=" + os.DevNull, "core.fsmonitor=false", "core.sparseCheckout=false", "core.splitIndex=false", "submodule.recurse=false"}

func (g git) with(variables ...string) git {
	g.environment = slices.Concat(g.environment, variables)
	return g
}

func (g git) run(ctx context.Context, arguments ...string) (string, error) {
	var options []string
	for _, setting := range settings {
		options = append(options, "-c", setting)
	}
	command := exec.CommandContext(ctx, "git", append(options, arguments...)...)
	command.Dir, command.Env = g.dir, slices.Concat(os.Environ(), []string{"GIT_LFS_SKIP_SMUDGE=1", "GIT_TERMINAL_PROMPT=0", "LC_ALL=C"}, g.environment)
	output, err := command.Output()
	if failure, ok := errors.AsType[*exec.ExitError](err); ok {
		return "", &refusal{arguments[0], strings.TrimPrefix(string(bytes.TrimSpace(failure.Stderr)), "fatal: ")}
	}
	if errors.Is(err, exec.ErrNotFound) {
		return "", errors.New("comparing revisions needs the program git, which is not on the PATH")
	}
	return strings.TrimSuffix(string(output), "\n"), err
}

// paths runs a command that lists paths from the top of the checkout.
func (g git) paths(ctx context.Context, arguments ...string) ([]string, error) {
	output, err := g.run(ctx, slices.Insert(arguments, 1, "-z")...)
	return strings.FieldsFunc(output, func(r rune) bool { return r == 0 }), err
}

// commit gives "" for a name that is no commit here.
func (g git) commit(ctx context.Context, name string) string {
	id, _ := g.run(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", name+"^{commit}")
	return id
}
