package agentfile

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// cat stands for a kcheck that was built with cgo.
func TestAProgramTakesItsLibrariesAlong(t *testing.T) {
	cat := exec.CommandContext(t.Context(), "cat", "/proc/self/maps")
	maps, err := cat.Output()
	if err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(string(maps), ".so") || strings.Contains(string(maps), "busybox") {
		t.Skip("this machine's cat is no program of its own with libraries")
	}
	program, err := os.ReadFile(cat.Path)
	if err != nil {
		t.Fatal(err)
	}
	files, command, err := bundle(program, string(maps))
	if err != nil {
		t.Fatal(err)
	}
	folder := t.TempDir()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(folder, name), content, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	for i := range command {
		command[i] = strings.Replace(command[i], Folder, folder, 1)
	}
	moved, err := exec.CommandContext(t.Context(), command[0], append(command[1:], "/proc/self/maps")...).Output()
	if err != nil || !strings.Contains(string(moved), folder+"/libc") {
		t.Fatalf("%v: %s", err, moved)
	}
	for line := range strings.Lines(string(moved)) {
		if strings.Contains(line, ".so") && !strings.Contains(line, folder) {
			t.Errorf("it still uses %s", line)
		}
	}
}

func TestAnotherArchitectureSaysWhatToBuild(t *testing.T) {
	if _, err := For("mips"); err == nil || !strings.Contains(err.Error(), "go run ./internal/tools/agents mips") {
		t.Errorf("got %v", err)
	}
}
