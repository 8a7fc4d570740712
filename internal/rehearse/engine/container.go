package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
)

// harmlessSignal does nothing to a running program.
const harmlessSignal = "SIGCONT"

// Container is one that a Group has made.
type Container struct {
	ID string

	engine   *Engine
	tty      bool
	stdin    bool
	lifetime time.Duration
	attached client.HijackedResponse
}

// Create makes a container, and does not start it.
func (g *Group) Create(ctx context.Context, spec *Spec) (*Container, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	// The engine would finish a request that was cut off, after the group has been removed.
	ctx, cancel := outlast(ctx)
	defer cancel()
	create := g.createOnDocker
	if g.podman {
		create = g.createOnPodman
	}
	id, err := create(ctx, spec)
	if err != nil {
		return nil, err
	}
	return &Container{ID: id, engine: g.Engine, tty: spec.TTY, stdin: spec.Stdin, lifetime: spec.Lifetime}, nil
}

// Unpack copies the files of a tar archive into a folder.
func (c *Container) Unpack(ctx context.Context, folder string, archive []byte) error {
	_, err := c.engine.api.CopyToContainer(ctx, c.ID, client.CopyToContainerOptions{DestinationPath: folder, Content: bytes.NewReader(archive)})
	return plain(err)
}

// Start runs the container, and copies what it writes. The channel closes after the last of that.
func (c *Container) Start(ctx context.Context, stdout, stderr io.Writer) (<-chan struct{}, error) {
	attached, err := c.engine.api.ContainerAttach(ctx, c.ID, client.ContainerAttachOptions{Stream: true, Stdin: c.stdin, Stdout: true, Stderr: true})
	if err != nil && c.engine.podman {
		// Podman makes the process when a client attaches, and tells only a client that starts it why it could not.
		_, refusal := c.engine.api.ContainerStart(ctx, c.ID, client.ContainerStartOptions{})
		err = cmp.Or(refusal, err)
	}
	if err != nil {
		return nil, plain(err)
	}
	c.attached = attached.HijackedResponse
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		if c.tty {
			_, _ = io.Copy(stdout, attached.Reader)
		} else {
			_, _ = stdcopy.StdCopy(stdout, stderr, attached.Reader)
		}
	}()
	starting, cancel := outlast(ctx)
	defer cancel()
	if _, err := c.engine.api.ContainerStart(starting, c.ID, client.ContainerStartOptions{}); err != nil {
		c.detach()
		return nil, plain(err)
	}
	if c.lifetime > 0 && !c.engine.podman {
		// Docker has no such setting, but carries on with a stop whose client has gone. The stop signal is harmless.
		go func() {
			_, _ = c.engine.api.ContainerStop(ctx, c.ID, client.ContainerStopOptions{Timeout: new(int(c.lifetime.Seconds()))})
		}()
	}
	return drained, nil
}

// Input is the standard input of a container that has been started with one. Closing it detaches.
func (c *Container) Input() io.WriteCloser { return c.attached.Conn }

func (c *Container) detach() {
	if c.attached.Conn != nil {
		c.attached.Close()
	}
}

// Kill ends the container now, if it runs.
func (c *Container) Kill(ctx context.Context) {
	_, _ = c.engine.api.ContainerKill(ctx, c.ID, client.ContainerKillOptions{Signal: "KILL"})
}

// Exit is how a container ended.
type Exit struct {
	Code int
	// OutOfMemory means that the kernel killed one of its processes at the memory limit.
	OutOfMemory bool
}

// Wait blocks until the container ends.
func (c *Container) Wait(ctx context.Context) (Exit, error) {
	waiting := c.engine.api.ContainerWait(ctx, c.ID, client.ContainerWaitOptions{Condition: container.WaitConditionNotRunning})
	select {
	case err := <-waiting.Error:
		return Exit{}, plain(err)
	case result := <-waiting.Result:
		return Exit{Code: int(result.StatusCode), OutOfMemory: c.OutOfMemory(ctx)}, nil
	}
}

// OutOfMemory reports whether the kernel has killed one of its processes at the memory limit.
func (c *Container) OutOfMemory(ctx context.Context) bool {
	found, err := c.engine.api.ContainerInspect(ctx, c.ID, client.ContainerInspectOptions{})
	return err == nil && found.Container.State != nil && found.Container.State.OOMKilled
}

// Written gives the bytes that the container has added to its root file system.
func (c *Container) Written(ctx context.Context) int64 {
	found, err := c.engine.api.ContainerInspect(ctx, c.ID, client.ContainerInspectOptions{Size: true})
	if err != nil || found.Container.SizeRw == nil {
		return 0
	}
	return *found.Container.SizeRw
}

// Pause freezes the container until the function is called.
func (c *Container) Pause(ctx context.Context) (resume func(), err error) {
	_, err = c.engine.api.ContainerPause(ctx, c.ID, client.ContainerPauseOptions{})
	return func() {
		_, _ = c.engine.api.ContainerUnpause(context.WithoutCancel(ctx), c.ID, client.ContainerUnpauseOptions{})
	}, plain(err)
}

// Exec runs a command in the container, and gives its exit code.
func (c *Container) Exec(ctx context.Context, command []string, output io.Writer) (int, error) {
	api := c.engine.api
	made, err := api.ExecCreate(ctx, c.ID, client.ExecCreateOptions{Cmd: command, AttachStdout: true, AttachStderr: true})
	if err != nil {
		return 0, plain(err)
	}
	attached, err := api.ExecAttach(ctx, made.ID, client.ExecAttachOptions{})
	if err != nil {
		return 0, plain(err)
	}
	defer attached.Close()
	defer context.AfterFunc(ctx, attached.Close)()
	_, _ = stdcopy.StdCopy(output, output, attached.Reader)
	for ctx.Err() == nil {
		state, err := api.ExecInspect(ctx, made.ID, client.ExecInspectOptions{})
		if err != nil || !state.Running {
			return state.ExitCode, errors.Join(ctx.Err(), plain(err))
		}
		time.Sleep(50 * time.Millisecond)
	}
	return 0, ctx.Err()
}

// Change is a path that a container has touched in its root file system.
type Change struct {
	Path  string
	Added bool
}

// Changes lists what the container has touched, with the folders that lead there.
func (c *Container) Changes(ctx context.Context) ([]Change, error) {
	found, err := c.engine.api.ContainerDiff(ctx, c.ID, client.ContainerDiffOptions{})
	changes := make([]Change, len(found.Changes))
	for i, change := range found.Changes {
		changes[i] = Change{change.Path, change.Kind == container.ChangeAdd}
	}
	return changes, plain(err)
}

// IsFolder reports whether a path of the container is a folder.
func (c *Container) IsFolder(ctx context.Context, path string) bool {
	found, err := c.engine.api.ContainerStatPath(ctx, c.ID, client.ContainerStatPathOptions{Path: path})
	return err == nil && found.Stat.Mode.IsDir()
}
