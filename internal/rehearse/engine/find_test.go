package engine

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/docker/cli/cli/config"
)

// describedAs serves what Find asks, and gives the address.
func describedAs(t *testing.T, info string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Api-Version", "1.47")
		fmt.Fprint(w, info)
	}))
	t.Cleanup(server.Close)
	return "tcp://" + server.Listener.Addr().String()
}

func linux(architecture string) string {
	return fmt.Sprintf(`{"OSType": "linux", "Architecture": %q, "MemoryLimit": true, "PidsLimit": true}`, architecture)
}

func TestTheEngineIsFoundAsDockerFindsIt(t *testing.T) {
	folder := t.TempDir()
	config.SetDir(folder)
	files := map[string]string{"config.json": `{"currentContext": "current"}`}
	for name, architecture := range map[string]string{"current": "aarch64", "named": "s390x"} {
		files[fmt.Sprintf("contexts/meta/%x/meta.json", sha256.Sum256([]byte(name)))] = fmt.Sprintf(
			`{"Name": %q, "Metadata": {}, "Endpoints": {"docker": {"Host": %q}}}`, name, describedAs(t, linux(architecture)))
	}
	for name, content := range files {
		file := filepath.Join(folder, name)
		if os.MkdirAll(filepath.Dir(file), 0o700) != nil || os.WriteFile(file, []byte(content), 0o600) != nil {
			t.Fatal("cannot write", file)
		}
	}
	t.Setenv("DOCKER_TLS_VERIFY", "")
	for _, c := range []struct{ host, context, want string }{
		{"", "", "arm64"},
		{"", "named", "s390x"},
		{describedAs(t, linux("x86_64")), "named", "amd64"},
		{"", "gone", `context "gone"`},
		{"unix://" + filepath.Join(folder, "none.sock"), "", "Start Docker"},
		{describedAs(t, `{"OSType": "windows"}`), "", "Switch it to Linux containers"},
		{describedAs(t, `{"OSType": "linux"}`), "", "cgroup v2"},
	} {
		t.Setenv("DOCKER_HOST", c.host)
		t.Setenv("DOCKER_CONTEXT", c.context)
		e, err := Find(t.Context())
		got := fmt.Sprint(err)
		if err == nil {
			got = e.Architecture
			e.Close()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestASubPathStaysInItsVolume(t *testing.T) {
	part := Mount{Volume: Volume{"v", "/engine/v"}, SubPath: "../../etc", Target: "/etc/site"}
	if got := (&Engine{}).mount(part); got.Source != "/engine/v/etc" {
		t.Errorf("an old engine mounts %s", got.Source)
	}
	if got := (&Engine{subPaths: true}).mount(part); got.Type != "volume" || got.VolumeOptions.Subpath != part.SubPath {
		t.Errorf("a new engine mounts %+v", got)
	}
}
