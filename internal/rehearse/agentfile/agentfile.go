// Package agentfile finds an agent to copy into the container engine.
package agentfile

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"embed"
	"fmt"
	"io"
	"os"
	"path"
	"runtime"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/rehearse/agent"
)

// Folder is where a container holds the agent.
const Folder = "/.kcheck"

//go:embed built
var built embed.FS

// Agent is the agent's files, and how to start it.
type Agent struct {
	// Archive is a tar file to unpack in Folder.
	Archive []byte
	Command []string
}

// For gives the agent for an engine's architecture. A kcheck that was built by the
// go command alone holds none, and on Linux then stands in for it.
func For(architecture string) (*Agent, error) {
	if program, err := built.ReadFile("built/linux-" + architecture); err == nil {
		archive, err := pack(map[string][]byte{"agent": program})
		return &Agent{archive, []string{Folder + "/agent"}}, err
	}
	if runtime.GOOS != "linux" || runtime.GOARCH != architecture {
		return nil, fmt.Errorf("this kcheck was built without the agent for linux/%[1]s that --rehearse needs\n"+
			"In its source folder, run `go run ./internal/tools/agents %[1]s`, and install it again", architecture)
	}
	self, err := itself()
	if err != nil {
		return nil, fmt.Errorf("cannot copy kcheck into the container engine: %w", err)
	}
	return self, nil
}

func itself() (*Agent, error) {
	program, err := os.ReadFile("/proc/self/exe")
	if err != nil {
		return nil, err
	}
	maps, err := os.ReadFile("/proc/self/maps")
	if err != nil {
		return nil, err
	}
	files, command, err := bundle(program, string(maps))
	if err != nil {
		return nil, err
	}
	archive, err := pack(files)
	return &Agent{archive, append(command, agent.Argument)}, err
}

// bundle gives the files that a running program needs in Folder, and its command there.
// Built with cgo, it needs this machine's C library in an image that may have another, or none.
func bundle(program []byte, maps string) (files map[string][]byte, command []string, err error) {
	files = map[string][]byte{"agent": program}
	loader, err := loaderOf(program)
	if err != nil || loader == "" {
		return files, []string{Folder + "/agent"}, err
	}
	for name, file := range libraries(maps, loader) {
		files[name], err = os.ReadFile(file)
		if err != nil {
			return nil, nil, err
		}
	}
	return files, []string{Folder + "/loader", "--library-path", Folder, Folder + "/agent"}, nil
}

func loaderOf(program []byte) (string, error) {
	file, err := elf.NewFile(bytes.NewReader(program))
	if err != nil {
		return "", err
	}
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_INTERP {
			name, err := io.ReadAll(segment.Open())
			return strings.TrimRight(string(name), "\x00"), err
		}
	}
	return "", nil
}

// libraries gives the files that the process has loaded, by the names under which a loader seeks them.
func libraries(maps, loader string) map[string]string {
	found := map[string]string{"loader": loader}
	for line := range strings.Lines(maps) {
		_, file, _ := strings.Cut(strings.TrimSpace(line), " /")
		if !strings.Contains(path.Base(file), ".so") {
			continue
		}
		if library, err := elf.Open("/" + file); err == nil {
			names, _ := library.DynString(elf.DT_SONAME)
			for _, name := range names {
				found[name] = "/" + file
			}
			_ = library.Close()
		}
	}
	return found
}

func pack(files map[string][]byte) ([]byte, error) {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for name, content := range files {
		if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(content))}); err != nil {
			return nil, err
		}
		if _, err := archive.Write(content); err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return packed.Bytes(), err
}
