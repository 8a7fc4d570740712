// Package engine drives Docker or Podman through the Docker Engine API. It is
// the only place that makes containers, and it makes none that is not sealed.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/containerd/platforms"
	"github.com/docker/cli/cli/config"
	dockercontext "github.com/docker/cli/cli/context/docker"
	"github.com/docker/cli/cli/context/store"
	"github.com/moby/moby/api/types/system"
	"github.com/moby/moby/client"
	"github.com/moby/moby/client/pkg/versions"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// Engine is a running container engine. It is safe for concurrent use.
type Engine struct {
	// Architecture is that of the machine on which containers run, as in an image's platform.
	Architecture string
	// Memory is that machine's, in bytes.
	Memory     int64
	Processors int

	api    *client.Client
	podman bool
	// subPaths means that the engine can mount part of a volume.
	subPaths bool
}

const whatToStart = "Start Docker, or Podman's service with `podman machine start` or `systemctl --user start podman.socket`, or set DOCKER_HOST"

// Find connects to the engine that the docker command would use, or else to Podman's socket.
func Find(ctx context.Context) (*Engine, error) {
	options, err := clientOptions()
	if err != nil {
		return nil, fmt.Errorf("--rehearse cannot find the container engine: %w", err)
	}
	api, err := client.New(options...)
	if err != nil {
		return nil, fmt.Errorf("--rehearse cannot use the container engine's address: %w", err)
	}
	e := &Engine{api: api}
	if err := e.describe(ctx); err != nil {
		e.Close()
		return nil, err
	}
	return e, nil
}

// Close drops the connections.
func (e *Engine) Close() { _ = e.api.Close() }

func clientOptions() ([]client.Opt, error) {
	host, name := os.Getenv(client.EnvOverrideHost), ""
	if host == "" {
		name = cmp.Or(os.Getenv("DOCKER_CONTEXT"), config.LoadDefaultConfigFile(io.Discard).CurrentContext)
	}
	if name != "" && name != "default" {
		return contextOptions(name)
	}
	var endpoint dockercontext.Endpoint
	endpoint.Host = cmp.Or(host, localSocket())
	options, err := endpoint.ClientOpts()
	if os.Getenv(client.EnvTLSVerify) != "" && strings.HasPrefix(host, "tcp:") {
		folder := cmp.Or(os.Getenv(client.EnvOverrideCertPath), config.Dir())
		file := func(name string) string { return filepath.Join(folder, name+".pem") }
		options = append(options, client.WithTLSClientConfig(file("ca"), file("cert"), file("key")))
	}
	return options, err
}

func contextOptions(name string) ([]client.Opt, error) {
	endpointType := store.EndpointTypeGetter(dockercontext.DockerEndpoint, func() any { return &dockercontext.EndpointMeta{} })
	contexts := store.New(config.ContextStoreDir(), store.NewConfig(nil, endpointType))
	metadata, err := contexts.GetMetadata(name)
	if err != nil {
		return nil, err
	}
	described, err := dockercontext.EndpointFromContext(metadata)
	if err != nil {
		return nil, err
	}
	endpoint, err := dockercontext.WithTLSData(contexts, name, described)
	if err != nil {
		return nil, err
	}
	return endpoint.ClientOpts()
}

func localSocket() string {
	own := os.Getenv("XDG_RUNTIME_DIR")
	for _, socket := range []string{"/var/run/docker.sock", own + "/docker.sock", own + "/podman/podman.sock", "/run/podman/podman.sock"} {
		if _, err := os.Stat(socket); err == nil {
			return "unix://" + socket
		}
	}
	return client.DefaultDockerHost
}

func (e *Engine) describe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	found, err := e.api.Info(ctx, client.InfoOptions{})
	if errors.Is(err, os.ErrPermission) || err != nil && strings.Contains(err.Error(), "permission denied") {
		return fmt.Errorf("--rehearse may not use the container engine at %s\nJoin the group that owns it, or use a rootless engine", e.api.DaemonHost())
	}
	if err != nil {
		return fmt.Errorf("--rehearse needs a container engine, and none answers at %s\n%s", e.api.DaemonHost(), whatToStart)
	}
	info := found.Info
	if info.OSType != "linux" {
		return fmt.Errorf("--rehearse needs an engine for Linux containers, and this one runs %s containers\nSwitch it to Linux containers", info.OSType)
	}
	if !info.MemoryLimit || !info.PidsLimit {
		return errors.New("--rehearse caps each container's memory and processes, and this engine cannot\nA rootless engine needs cgroup v2 for that")
	}
	version, err := e.api.ServerVersion(ctx, client.ServerVersionOptions{})
	if err != nil {
		return fmt.Errorf("the container engine does not tell its version: %w", err)
	}
	e.podman = slices.ContainsFunc(version.Components, func(part system.ComponentVersion) bool { return strings.HasPrefix(part.Name, "Podman") })
	e.subPaths = !e.podman && versions.GreaterThanOrEqualTo(e.api.ClientVersion(), "1.45")
	e.Architecture = platforms.Normalize(ocispec.Platform{Architecture: info.Architecture}).Architecture
	e.Memory, e.Processors = info.MemTotal, info.NCPU
	return nil
}
