package engine

import (
	"cmp"
	"context"
	"path"
	"slices"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"
)

// MostProcesses caps the processes and threads of each container.
const MostProcesses = 4096

// Spec describes a container. It has no way to ask for the host's network, files, devices or privileges.
type Spec struct {
	Image string
	// Command replaces the image's entrypoint and arguments.
	Command, Env              []string
	User, WorkingDir          string
	Groups, Capabilities      []string
	ReadOnlyRoot, NoNewRights bool
	Stdin, TTY                bool
	// NotRoot means that its user, or else the image's, is another than root.
	NotRoot bool
	// Memory is the limit in bytes. It must be set.
	Memory int64
	Mounts []Mount
	// Lifetime, if set, is when the engine itself ends the container, whatever has become of kcheck.
	Lifetime time.Duration

	// Pod is the container whose network, host name and shared memory it has. With none, it gets a
	// network that holds only loopback, and Hostname and Sysctls apply.
	Pod      *Container
	Hostname string
	Sysctls  map[string]string
	// Processes is the container whose processes it sees, if any.
	Processes *Container
	// Leader means that its group is in use for as long as it runs.
	Leader bool
}

// Mount puts a volume, or part of it, into a container.
type Mount struct {
	Volume          Volume
	SubPath, Target string
	ReadOnly        bool
	// Fill copies what the image has at Target into the volume.
	Fill bool
}

// folder is where the engine keeps what is mounted. On some engines that is the only way to a part of a volume.
func (m Mount) folder() string { return path.Join(m.Volume.folder, path.Join("/", m.SubPath)) }

// SharesNetworkFiles reports whether a container gets /etc/hosts and /etc/resolv.conf from its Pod.
func (e *Engine) SharesNetworkFiles() bool { return !e.podman }

// ResolvesSubPaths reports whether the engine itself keeps a subPath inside its volume.
// If not, nothing may write to the volume between checking the path and starting the container.
func (e *Engine) ResolvesSubPaths() bool { return e.subPaths }

func (g *Group) labelsOf(spec *Spec) map[string]string {
	labels := g.labels()
	if spec.Leader {
		labels[leaderLabel] = "true"
	}
	return labels
}

func (g *Group) createOnDocker(ctx context.Context, spec *Spec) (id string, err error) {
	config, host := g.configure(spec)
	made, err := g.api.ContainerCreate(ctx, client.ContainerCreateOptions{Name: g.Name(), Config: config, HostConfig: host})
	return made.ID, plain(err)
}

func (g *Group) configure(spec *Spec) (*container.Config, *container.HostConfig) {
	config := &container.Config{
		Image: spec.Image, Entrypoint: spec.Command[:1], Cmd: spec.Command[1:], Env: spec.Env, User: spec.User, WorkingDir: spec.WorkingDir,
		Tty: spec.TTY, OpenStdin: spec.Stdin, StdinOnce: spec.Stdin, AttachStdin: spec.Stdin, AttachStdout: true, AttachStderr: true,
		Labels: g.labelsOf(spec), Healthcheck: &container.HealthConfig{Test: []string{"NONE"}}, StopSignal: harmlessSignal,
	}
	host := &container.HostConfig{
		NetworkMode: "none", IpcMode: container.IPCModeShareable, Init: new(false), LogConfig: container.LogConfig{Type: "none"},
		CapDrop: []string{"ALL"}, CapAdd: spec.Capabilities, GroupAdd: spec.Groups, ReadonlyRootfs: spec.ReadOnlyRoot,
		Resources: container.Resources{
			Memory: spec.Memory, MemorySwap: spec.Memory, PidsLimit: new(int64(MostProcesses)),
			Ulimits: []*container.Ulimit{{Name: "core"}},
		},
	}
	if spec.NoNewRights {
		host.SecurityOpt = []string{"no-new-privileges"}
	}
	if spec.Pod == nil {
		config.Hostname, host.Sysctls = spec.Hostname, spec.Sysctls
	} else {
		joined := "container:" + spec.Pod.ID
		host.NetworkMode, host.IpcMode = container.NetworkMode(joined), container.IpcMode(joined)
	}
	if spec.Processes != nil {
		host.PidMode = container.PidMode("container:" + spec.Processes.ID)
	}
	mounts := slices.SortedStableFunc(slices.Values(spec.Mounts), func(a, b Mount) int { return cmp.Compare(a.Target, b.Target) })
	for _, m := range mounts {
		host.Mounts = append(host.Mounts, g.mount(m))
	}
	return config, host
}

func (e *Engine) mount(m Mount) mount.Mount {
	if m.SubPath != "" && !e.subPaths {
		return mount.Mount{Type: mount.TypeBind, Source: m.folder(), Target: m.Target, ReadOnly: m.ReadOnly}
	}
	return mount.Mount{
		Type: mount.TypeVolume, Source: m.Volume.Name, Target: m.Target, ReadOnly: m.ReadOnly,
		VolumeOptions: &mount.VolumeOptions{NoCopy: !m.Fill, Subpath: m.SubPath},
	}
}
