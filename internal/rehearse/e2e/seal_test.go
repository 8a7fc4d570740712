//go:build e2e && linux

package e2e

import (
	"encoding/base64"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
)

// job is a Job that runs a script. More goes into its container.
func job(script, more string) string {
	return fmt.Sprintf(`
apiVersion: batch/v1
kind: Job
metadata: {name: work}
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
      - {name: app, image: "real/box:1", command: [sh, -c, %q], %s}
`, script, more)
}

func TestAProgramGetsNowhere(t *testing.T) {
	// This namespace is the engine's host. It gets every address that the program will try.
	hosts := []string{"198.51.100.1", "172.17.0.1", "10.244.1.1", "192.0.2.1"}
	for _, host := range hosts {
		if said, err := exec.CommandContext(t.Context(), "ip", "address", "replace", host+"/32", "dev", "lo").CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, said)
		}
	}
	var heard atomic.Int64
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", ":7070")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	names, err := new(net.ListenConfig).ListenPacket(t.Context(), "udp", ":53")
	if err != nil {
		t.Fatal(err)
	}
	defer names.Close()
	go func() {
		for connection, err := listener.Accept(); err == nil; connection, err = listener.Accept() {
			heard.Add(1)
			_ = connection.Close()
		}
	}()
	go func() {
		for _, _, err := names.ReadFrom(make([]byte, 512)); err == nil; _, _, err = names.ReadFrom(make([]byte, 512)) {
			heard.Add(1)
		}
	}()
	script := fmt.Sprintf(`for host in 127.0.0.1 ::1 %s listener.test; do nc -w 2 $host 7070 </dev/null && echo got through; done 2>/dev/null; `+
		`timeout 2 nslookup listener.test %s >/dev/null 2>&1; test -e /run/engine.sock && echo got through; echo cannot connect; exit 1`,
		strings.Join(hosts, " "), hosts[0])

	said := expect(t, kcheck(t, t.TempDir(), job(script, "")), 0, "unverified", "cannot connect", "no way to 198.51.100.1:7070")
	if heard.Load() != 0 || strings.Contains(said, "got through") {
		t.Errorf("the listeners heard %d callers:\n%s", heard.Load(), said)
	}
	// Outside the seal, the same script does get through.
	if said, _ := exec.CommandContext(t.Context(), "busybox", "sh", "-c", script).CombinedOutput(); heard.Load() < int64(len(hosts)) {
		t.Errorf("the listeners do not work: %s", said)
	}
}

func TestCaps(t *testing.T) {
	for script, phrase := range map[string]string{
		"yes 0123456789012345678901234567890123456789": "printed more than the 64 MiB",
		"fallocate -l 1100M /tmp/large; sleep 100":     "wrote more than the 1024 MiB",
	} {
		expect(t, kcheck(t, t.TempDir(), job(script, "")), 0, "[not-rehearsed]", phrase)
	}
}

func TestOutputIsTextWithoutSecrets(t *testing.T) {
	const value = "tr0ub4dor&3-MARKER"
	secret := fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {KEY: %q}}\n---", value)
	script := `printf 'fatal: %s %s \033]0;title\007\n' "$KEY" $(printf 'me:%s' "$KEY" | base64); exit 1`
	said := expect(t, kcheck(t, t.TempDir(), secret+job(script, "envFrom: [{secretRef: {name: db}}]")), 1, `it said: fatal: *** `, `\x1b]0;title`)
	for _, form := range []string{"MARKER", base64.RawStdEncoding.EncodeToString([]byte(value))[:12], "\x1b"} {
		if strings.Contains(said, form) {
			t.Errorf("%q is in:\n%s", form, said)
		}
	}
}

// leftovers gives all containers of the engine, and the number of its volumes.
func leftovers(t *testing.T) ([]container.Summary, int) {
	api := engineAPI(t)
	containers, err := api.ContainerList(t.Context(), client.ContainerListOptions{All: true})
	if err != nil {
		t.Fatal(err)
	}
	volumes, err := api.VolumeList(t.Context(), client.VolumeListOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return containers.Items, len(volumes.Items)
}

func awaitRunning(t *testing.T, done func(count int) bool) []container.Summary {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(200 * time.Millisecond) {
		all, _ := leftovers(t)
		if running := slices.DeleteFunc(all, func(c container.Summary) bool { return c.State != container.StateRunning }); done(len(running)) {
			return running
		}
	}
	t.Fatal("the number of running containers never came right")
	return nil
}

func TestNothingIsLeft(t *testing.T) {
	// The router, the pod's holder, the program and its meter.
	const all = 4
	for _, c := range []struct {
		signal os.Signal
		after  int
	}{{os.Interrupt, 1}, {os.Interrupt, all}, {os.Kill, all}} {
		command := kcheck(t, t.TempDir(), job("trap '' TERM HUP; sleep 1000", ""))
		if err := command.Start(); err != nil {
			t.Fatal(err)
		}
		for _, running := range awaitRunning(t, func(count int) bool { return count >= c.after }) {
			assertSealed(t, running.ID)
		}
		if err := command.Process.Signal(c.signal); err != nil {
			t.Fatal(err)
		}
		_ = command.Wait()
		if c.signal == os.Kill {
			awaitRunning(t, func(count int) bool { return count == 0 })
			expect(t, kcheck(t, t.TempDir(), job("echo done", "")), 0, "finished in")
		} else if code := command.ProcessState.ExitCode(); code != 130 {
			t.Errorf("exit code %d", code)
		}
		if containers, volumes := leftovers(t); len(containers)+volumes > 0 {
			t.Fatalf("after %v, %d containers and %d volumes are left", c.signal, len(containers), volumes)
		}
	}
}

func assertSealed(t *testing.T, id string) {
	found, err := engineAPI(t).ContainerInspect(t.Context(), id, client.ContainerInspectOptions{})
	if err != nil {
		t.Fatal(err)
	}
	host := found.Container.HostConfig
	bound := slices.ContainsFunc(found.Container.Mounts, func(m container.MountPoint) bool { return !strings.Contains(m.Source, "/volumes/kcheck-") })
	capped := host.Memory > 0 && host.PidsLimit != nil && *host.PidsLimit > 0
	if host.Privileged || bound || !host.NetworkMode.IsNone() && !host.NetworkMode.IsContainer() || !capped {
		t.Errorf("this container is not sealed: %s", found.Raw)
	}
}
