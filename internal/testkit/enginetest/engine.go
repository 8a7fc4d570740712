// Package enginetest gives tests a real container engine, in namespaces of their own that have no route out.
package enginetest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/moby/moby/client"
)

const insideMark = "KCHECK_TEST_ISOLATED"

// podmanSettings are its registries.conf and its containers.conf. Its own limits may be above the machine's.
const podmanSettings = `
[[registry]]
location = "127.0.0.1"
insecure = true
[containers]
default_ulimits = ["nofile=1024:1024", "nproc=8192:8192"]
`

// Main runs the test binary again in new network, mount and process namespaces. There it starts the
// engine, and calls run. It needs root, and dockerd, or podman if KCHECK_TEST_ENGINE says so.
func Main(run func() int) int {
	var code int
	var err error
	if folder := os.Getenv(insideMark); folder == "" {
		code, err = isolate()
	} else if err = start(folder); err == nil {
		code = run()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "enginetest:", err)
		return 2
	}
	return code
}

func isolate() (int, error) {
	folder, err := os.MkdirTemp("", "kcheck-engine-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(folder)
	// The shell is process 1, and buries the engine's orphans. All else dies with it.
	const script = `mount -t tmpfs tmpfs /run && ip link set lo up && "$@"; exit $?`
	flags := []string{"--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", script, "sh"}
	command := exec.CommandContext(context.Background(), "unshare", slices.Concat(flags, os.Args)...)
	command.Env = append(os.Environ(), insideMark+"="+folder, "DOCKER_HOST=unix:///run/engine.sock", "DOCKER_CONFIG="+folder,
		"KUBECONFIG="+os.DevNull, "HTTPS_PROXY=", "HTTP_PROXY=", "https_proxy=", "http_proxy=")
	command.Stdout, command.Stderr = os.Stdout, os.Stderr
	err = command.Run()
	if failure, ok := errors.AsType[*exec.ExitError](err); ok {
		return failure.ExitCode(), nil
	}
	return 0, err
}

func start(folder string) error {
	ctx, settings := context.Background(), filepath.Join(folder, "settings")
	// A relative cgroup keeps the containers within the limits of whoever runs the test.
	words, content := []string{
		"dockerd", "--host", os.Getenv("DOCKER_HOST"), "--config-file", settings, "--data-root", filepath.Join(folder, "data"),
		"--bridge", "none", "--iptables=false", "--exec-opt", "native.cgroupdriver=cgroupfs", "--cgroup-parent", ".",
	}, fmt.Sprintf(`{"deprecated-key-path": %q}`, filepath.Join(folder, "key"))
	if os.Getenv("KCHECK_TEST_ENGINE") == "podman" {
		words, content = []string{
			"podman", "--root", filepath.Join(folder, "data"), "--runroot", "/run/storage", "--storage-driver", "overlay", "--cgroup-manager", "cgroupfs",
			"--runtime", "runc", "--events-backend", "file", "system", "service", "--time", "0", os.Getenv("DOCKER_HOST"),
		}, podmanSettings
	}
	log, err := os.Create(filepath.Join(folder, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	engine := exec.CommandContext(ctx, words[0], words[1:]...)
	engine.Env, engine.Stdout, engine.Stderr = append(os.Environ(), "CONTAINERS_REGISTRIES_CONF="+settings, "CONTAINERS_CONF="+settings), log, log
	err = errors.Join(os.WriteFile(settings, []byte(content), 0o600), exec.CommandContext(ctx, "mount", "--make-rshared", "/").Run(), engine.Start())
	if err != nil {
		return err
	}
	api, err := client.New(client.FromEnv)
	if err != nil {
		return err
	}
	defer api.Close()
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(200 * time.Millisecond) {
		if _, err := api.Ping(ctx, client.PingOptions{}); err == nil {
			return nil
		}
	}
	said, _ := os.ReadFile(log.Name())
	return fmt.Errorf("the engine did not start:\n%s", said)
}
