//go:build e2e

package lsp_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// Neovim gets the very lines that the docs give.
func TestE2ENeovim(t *testing.T) {
	page, err := os.ReadFile("../../docs/editors.md")
	must(t, err)
	script, err := os.ReadFile("testdata/neovim.lua")
	must(t, err)
	program, err := os.Executable()
	must(t, err)
	home, setUp := t.TempDir(), regexp.MustCompile("(?s)```lua\n(.*?)```").FindSubmatch(page)[1]
	must(t, os.Symlink(program, filepath.Join(home, "kcheck")))
	must(t, os.WriteFile(filepath.Join(home, "test.lua"), append(setUp, script...), 0o600))

	neovim := exec.CommandContext(t.Context(), "nvim", "--headless", "--clean", "-n", "-l", filepath.Join(home, "test.lua"))
	var stderr strings.Builder
	neovim.Dir, neovim.Stderr = checkout(t, shop), &stderr
	neovim.Env = append(os.Environ(), "PATH="+home+string(filepath.ListSeparator)+os.Getenv("PATH"), "XDG_STATE_HOME="+home)
	printed, err := neovim.Output()
	if wanted := "invalid-pull-policy 5:8-14\npolicy: Always\nUser: 1000\ntag of registry.test/uid\n"; err != nil || string(printed) != wanted {
		t.Errorf("Neovim ended with %v, and printed\n%s%s", err, printed, &stderr)
	}
}
