package engine

import (
	"context"
	"crypto/rand"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
)

// label marks all that kcheck makes. Its value is the group's name.
const label = "dev.kcheck.rehearsal"

// leaderLabel marks the container that a group lives and dies with.
const leaderLabel = label + ".leader"

// Group is containers and volumes that are made for one purpose, and removed together.
type Group struct {
	*Engine
	name    string
	counter atomic.Int64
	// removals are under way in the background.
	removals sync.WaitGroup
}

// NewGroup makes nothing yet.
func (e *Engine) NewGroup() *Group {
	return &Group{Engine: e, name: "kcheck-" + strings.ToLower(rand.Text()[:10])}
}

// Name gives a new name for a container or volume of the group.
func (g *Group) Name() string { return g.name + "-" + strconv.FormatInt(g.counter.Add(1), 10) }

func (g *Group) labels() map[string]string { return map[string]string{label: g.name} }

// Remove takes away all of the group, even if the context has ended.
func (g *Group) Remove(ctx context.Context) {
	g.removals.Wait()
	g.removeGroup(ctx, g.name)
}

func (e *Engine) removeGroup(ctx context.Context, group string) {
	ctx, cancel := outlast(ctx)
	defer cancel()
	// A container cannot go while its volumes are being mounted, nor in Podman before those that have joined it.
	// The longest such chain is the router, a pod, the holder of its processes, and a program.
	for range 6 {
		if e.remove(ctx, group) {
			return
		}
		time.Sleep(200 * time.Millisecond)
	}
}

// outlast gives a context for a step that must not stop half-way.
func outlast(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
}

// remove reports whether nothing is left.
func (e *Engine) remove(ctx context.Context, group string) bool {
	filter := client.Filters{}.Add("label", label+"="+group)
	containers, err := e.api.ContainerList(ctx, client.ContainerListOptions{All: true, Filters: filter})
	var failed atomic.Bool
	var removals sync.WaitGroup
	for _, c := range containers.Items {
		removals.Go(func() {
			if e.removeContainer(ctx, c.ID) != nil {
				failed.Store(true)
			}
		})
	}
	removals.Wait()
	volumes, volumesErr := e.api.VolumeList(ctx, client.VolumeListOptions{Filters: filter})
	for _, volume := range volumes.Items {
		if _, err := e.api.VolumeRemove(ctx, volume.Name, client.VolumeRemoveOptions{}); err != nil {
			failed.Store(true)
		}
	}
	return err == nil && volumesErr == nil && !failed.Load()
}

func (e *Engine) removeContainer(ctx context.Context, id string) error {
	if e.podman {
		// It would wait ten seconds for a program that ignores SIGTERM.
		_, _ = e.api.ContainerKill(ctx, id, client.ContainerKillOptions{Signal: "KILL"})
	}
	_, err := e.api.ContainerRemove(ctx, id, client.ContainerRemoveOptions{Force: true, RemoveVolumes: true})
	return err
}

// Sweep removes what a kcheck that was killed has left, and spares what another is using now.
func (e *Engine) Sweep(ctx context.Context) {
	const timeToStart = 2 * time.Minute
	filter := client.Filters{}.Add("label", label)
	volumes, _ := e.api.VolumeList(ctx, client.VolumeListOptions{Filters: filter})
	containers, err := e.api.ContainerList(ctx, client.ContainerListOptions{All: true, Filters: filter})
	if err != nil {
		return
	}
	alive := map[string]bool{}
	for _, volume := range volumes.Items {
		created, _ := time.Parse(time.RFC3339, volume.CreatedAt)
		alive[volume.Labels[label]] = time.Since(created) < timeToStart
	}
	for _, c := range containers.Items {
		alive[c.Labels[label]] = false
	}
	for _, c := range containers.Items {
		starting := c.State == container.StateCreated && time.Since(time.Unix(c.Created, 0)) < timeToStart
		if c.Labels[leaderLabel] != "" && (starting || c.State == container.StateRunning) {
			alive[c.Labels[label]] = true
		}
	}
	for group, inUse := range alive {
		if !inUse {
			e.removeGroup(ctx, group)
		}
	}
}

// Volume is a folder that the engine keeps.
type Volume struct {
	Name string
	// folder is where the engine's machine has it.
	folder string
}

// NewVolume makes an empty volume.
func (g *Group) NewVolume(ctx context.Context) (Volume, error) {
	if err := ctx.Err(); err != nil {
		return Volume{}, err
	}
	ctx, cancel := outlast(ctx)
	defer cancel()
	made, err := g.api.VolumeCreate(ctx, client.VolumeCreateOptions{Name: g.Name(), Labels: g.labels()})
	return Volume{made.Volume.Name, made.Volume.Mountpoint}, plain(err)
}

// Discard removes containers in their order, and then volumes, in the background.
func (g *Group) Discard(ctx context.Context, containers []*Container, volumes []Volume) {
	g.removals.Go(func() {
		ctx, cancel := outlast(ctx)
		defer cancel()
		// Remove deals with whatever stays.
		for _, c := range containers {
			_ = g.removeContainer(ctx, c.ID)
			c.detach()
		}
		for _, volume := range volumes {
			_, _ = g.api.VolumeRemove(ctx, volume.Name, client.VolumeRemoveOptions{})
		}
	})
}
