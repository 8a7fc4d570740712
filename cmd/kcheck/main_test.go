//go:build unix

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const (
	asProgram = "KCHECK_TEST_AS_PROGRAM"
	broken    = "apiVersion: v1\nkind: Pod\nmetadata: {name: p%d}\nspec:\n  containers: [{name: a, image: 'a:1', imagePullPolicy: never}]\n"
)

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
	}
	os.Exit(m.Run())
}

func program(t testing.TB, arguments ...string) (*exec.Cmd, *strings.Builder) {
	self, err := os.Executable()
	must(t, err)
	command := exec.CommandContext(t.Context(), self, append(arguments, "--offline", "--no-cluster", "--no-config")...)
	var stderr strings.Builder
	command.Env, command.Stderr = append(os.Environ(), asProgram+"=1"), &stderr
	return command, &stderr
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAClosedPipeIsQuiet(t *testing.T) {
	reader, writer, err := os.Pipe()
	must(t, err)
	must(t, reader.Close())
	defer writer.Close()
	command, stderr := program(t, "-")
	command.Stdin, command.Stdout = strings.NewReader(fmt.Sprintf(broken, 0)), writer
	if err := command.Run(); err == nil || stderr.Len() > 0 {
		t.Errorf("it ended with %v, and said %q", err, stderr)
	}
}

func TestAnInterruptEndsTheWaitForInput(t *testing.T) {
	command, stderr := program(t, "-")
	input, err := command.StdinPipe()
	must(t, err)
	must(t, command.Start())
	// More than a pipe holds, so that the program is reading once this returns.
	_, err = input.Write([]byte(strings.Repeat("# comment\n", 100_000)))
	must(t, err)
	must(t, command.Process.Signal(os.Interrupt))
	hung := time.AfterFunc(time.Minute, func() { _ = command.Process.Kill() })
	defer hung.Stop()
	if _ = command.Wait(); command.ProcessState.ExitCode() != 130 || stderr.Len() > 0 {
		t.Errorf("it ended with %v, and said %q", command.ProcessState, stderr)
	}
}

func TestAnInterruptWhileFixingDamagesNoFile(t *testing.T) {
	const files = 300
	folder := t.TempDir()
	name := func(i int) string { return filepath.Join(folder, fmt.Sprintf("%03d.yaml", i)) }
	for i := range files {
		must(t, os.WriteFile(name(i), fmt.Appendf(nil, broken, i), 0o600))
	}
	command, _ := program(t, "--fix", folder)
	must(t, command.Start())
	ended := make(chan error, 1)
	go func() { ended <- command.Wait() }()
	for written := false; !written && len(ended) == 0; time.Sleep(100 * time.Microsecond) {
		text, _ := os.ReadFile(name(0))
		written = strings.Contains(string(text), "Never")
	}
	_ = command.Process.Signal(os.Interrupt) // It may have finished.
	<-ended

	if entries, err := os.ReadDir(folder); err != nil || len(entries) != files {
		t.Errorf("%d files are left: %v", len(entries), err)
	}
	for i := range files {
		text, _ := os.ReadFile(name(i))
		before := fmt.Sprintf(broken, i)
		if after := strings.Replace(before, "never", "Never", 1); string(text) != after && (i == 0 || string(text) != before) {
			t.Errorf("%s holds %q", name(i), text)
		}
	}
}
