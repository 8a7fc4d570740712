package cli

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// The page's patch is committed on a branch of the example, and its commands must print what it shows.
func TestDocumentedPullRequest(t *testing.T) {
	page, err := os.ReadFile("../../docs/pull-requests.md")
	checkout := t.TempDir()
	if err != nil || os.CopyFS(checkout, os.DirFS("../../examples/pull-request")) != nil {
		t.Fatal("cannot read the page or its example: ", err)
	}
	t.Chdir(checkout)
	for name, value := range map[string]string{"KUBECONFIG": os.DevNull, "GIT_CONFIG_GLOBAL": os.DevNull,
		"KCHECK_CACHE_DIR": t.TempDir(), "GITHUB_STEP_SUMMARY": ""} {
		t.Setenv(name, value)
	}
	git := func(input string, commands ...string) {
		for _, words := range commands {
			command := exec.Command("git", strings.Fields("-c user.name=test -c user.email=test@example.com "+words)...)
			command.Stdin = strings.NewReader(input)
			if output, err := command.CombinedOutput(); err != nil {
				t.Fatalf("git %s: %v\n%s", words, err, output)
			}
		}
	}
	git("", "init --initial-branch main", "add .", "commit --message base", "switch --create rename")
	sessions := 0
	for _, block := range fenced.FindAllStringSubmatch(string(page), -1) {
		command, shown, _ := strings.Cut(block[2], "\n")
		switch block[1] {
		case "diff":
			git(block[2], "apply --unidiff-zero", "commit --all --message change")
		case "console":
			var out strings.Builder
			code := (&App{Stdout: &out, Stderr: &out}).Run(t.Context(), strings.Fields(command)[2:])
			pattern := strings.ReplaceAll(regexp.QuoteMeta(shown), `\.\.\.`+"\n", "(?s:.*)")
			if sessions++; code != exitBlocked || !regexp.MustCompile(`\A`+pattern+`\z`).MatchString(out.String()) {
				t.Errorf("%s exits with %d, and prints:\n%s", command, code, &out)
			}
		}
	}
	if sessions == 0 {
		t.Error("the page shows no command")
	}
}
