//go:build e2e

package cli_test

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"sigs.k8s.io/yaml"
)

// TestPipelines installs kcheck from a Git URL, as pre-commit and CI jobs do.
func TestPipelines(t *testing.T) {
	run := func(name string, arguments ...string) string {
		output, err := exec.Command(name, arguments...).CombinedOutput()
		if err != nil {
			t.Fatalf("this test needs git, kubectl and pre-commit: %s: %v\n%s", name, err, output)
		}
		return strings.TrimSpace(string(output))
	}
	run("pre-commit", "--version")
	// A repository of its own holds the files as they are now, committed or not.
	repository := t.TempDir()
	run("git", "init", "--quiet", "--bare", repository)
	git := []string{"-C", checkout(t), "--git-dir", repository, "--work-tree", ".", "-c", "user.name=test", "-c", "user.email=test@example.com"}
	for _, step := range []string{"add --all", "commit --quiet --no-gpg-sign --no-verify --message test", "tag --no-sign v0.0.1"} {
		run("git", slices.Concat(git, strings.Fields(step))...)
	}

	var jobs map[string]struct {
		Before []string `json:"before_script"`
		Script []string `json:"script"`
	}
	text, err := os.ReadFile("../../examples/ci/gitlab.yaml")
	if err != nil || yaml.Unmarshal(text, &jobs) != nil {
		t.Fatal("cannot read the GitLab job: ", err)
	}
	environment := []string{
		"KCHECK_GIT_URL=file://" + repository, "HOME=" + t.TempDir(),
		"GITLAB_JOB=" + strings.Join(slices.Concat(jobs["kcheck"].Before, jobs["kcheck"].Script), "\n"),
	}
	for _, name := range []string{"GOCACHE", "GOMODCACHE", "GOPROXY", "GOFLAGS", "GOSUMDB", "GOTOOLCHAIN", "CGO_ENABLED"} {
		environment = append(environment, name+"="+run("go", "env", name))
	}
	testscript.Run(t, scripts("testdata/pipelines", append(environment, "CHECKOUT="+checkout(t))...))
}
