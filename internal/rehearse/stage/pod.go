package stage

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/rehearse/agent"
	"github.com/kcheck-dev/kcheck/internal/rehearse/engine"
	"github.com/kcheck-dev/kcheck/internal/rehearse/plan"
)

const (
	tick = 100 * time.Millisecond
	// volumesFolder is where a pod's agent has the pod's volumes.
	volumesFolder = "/.kcheck-volumes"
	// networkVolume holds the networkFiles where the engine does not share them. No volume of a pod can have this name.
	networkVolume = "network files"
)

// pod is one run of a planned pod. Only the goroutine that plays it uses its fields, unless they say otherwise.
type pod struct {
	*plan.Pod
	stage   *Stage
	sandbox *helper
	// processes holds the PID namespace of a pod that shares one.
	processes  *helper
	volumes    map[string]engine.Volume
	containers []*container
	// made is all that must be removed, oldest first.
	made []*engine.Container

	started, lastWeighed time.Time
	// waited is the time in which none of its programs did anything, and no backend kept it waiting.
	waited            time.Duration
	failedConnections int
	// tasks are the probes and watchers of its containers. stop ends them.
	tasks sync.WaitGroup
	stop  context.CancelFunc

	// The stage's lock guards these.
	names     []string
	contacts  []Contact
	routes    []*route
	listening []netip.AddrPort
	ready     bool
	// tookToServe is its waiting time before it was first ready and listened.
	tookToServe time.Duration
	lastInVain  time.Time
}

func (s *Stage) newPod(planned *plan.Pod) *pod {
	p := &pod{Pod: planned, stage: s, volumes: map[string]engine.Volume{}, stop: func() {}}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pods[planned.Address] = p
	return p
}

var links atomic.Int64

// build makes the pod's network and volumes.
func (p *pod) build(ctx context.Context) error {
	s := p.stage
	spec := &engine.Spec{
		Hostname: p.Hostname, Sysctls: maps.Clone(p.Sysctls), Processes: s.router.Container,
		Capabilities: []string{"CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "NET_ADMIN"},
	}
	if s.ipv6 {
		// A pod has ::1, which Docker takes away.
		spec.Sysctls["net.ipv6.conf.lo.disable_ipv6"] = "0"
	}
	volumes := p.Volumes
	if !s.Engine.SharesNetworkFiles() {
		volumes = append(slices.Clip(volumes), &plan.Volume{Name: networkVolume, Files: p.networkFiles()})
	}
	for _, volume := range volumes {
		made, err := s.group.NewVolume(ctx)
		if err != nil {
			return err
		}
		p.volumes[volume.Name] = made
		spec.Mounts = append(spec.Mounts, engine.Mount{Volume: made, Target: p.folderOf(volume.Name)})
	}
	var err error
	p.sandbox, err = p.startHelper(ctx, spec)
	if err != nil {
		return err
	}
	if err := p.connect(ctx); err != nil {
		return p.sandbox.explain(err)
	}
	for _, volume := range volumes {
		if err := p.sandbox.Write(ctx, p.folderOf(volume.Name), volume.Files); err != nil {
			return fmt.Errorf("cannot fill the volume %q: %w", volume.Name, err)
		}
	}
	if p.SharesProcesses {
		p.processes, err = p.startHelper(ctx, p.meterSpec(nil))
	}
	return err
}

func (p *pod) folderOf(volume string) string { return volumesFolder + "/" + p.volumes[volume].Name }

func (p *pod) startHelper(ctx context.Context, spec *engine.Spec) (*helper, error) {
	h, err := p.stage.newHelper(ctx, spec)
	if err != nil {
		return nil, err
	}
	p.made = append(p.made, h.Container)
	return h, h.start(ctx)
}

func (p *pod) meterSpec(target *engine.Container) *engine.Spec {
	return &engine.Spec{
		Pod: p.sandbox.Container, Processes: target, Env: []string{agent.Guard},
		Capabilities: []string{"DAC_OVERRIDE", "SYS_PTRACE"}, ReadOnlyRoot: true,
	}
}

func (p *pod) connect(ctx context.Context) error {
	const bits = 24
	link := agent.Link{
		Name: "pod" + strconv.FormatInt(links.Add(1), 10),
		Pod:  netip.PrefixFrom(p.Address, bits), Router: netip.PrefixFrom(p.Address.Prev(), bits),
	}
	if err := p.sandbox.Join(ctx, link); err != nil {
		return err
	}
	if err := p.stage.router.Adopt(ctx, link); err != nil {
		return err
	}
	if !p.stage.Engine.SharesNetworkFiles() {
		return nil
	}
	return p.sandbox.Write(ctx, "/etc", p.networkFiles())
}

func (p *pod) networkFiles() []agent.File {
	return []agent.File{{Path: "resolv.conf", Mode: 0o644, Data: []byte(p.Resolver)}, {Path: "hosts", Mode: 0o644, Data: []byte(p.Hosts)}}
}

// discard ends the pod at once, and has it removed in the background.
func (p *pod) discard(ctx context.Context) {
	p.stop()
	for _, c := range p.containers {
		if c.life != nil {
			c.life.meter.hangUp()
		}
	}
	p.processes.hangUp()
	p.sandbox.hangUp()
	p.tasks.Wait()
	slices.Reverse(p.made)
	p.stage.group.Discard(ctx, p.made, slices.Collect(maps.Values(p.volumes)))
}

var errTooLong = fmt.Errorf("it was still starting after %s", longestRun)

// play starts the containers in their order, and watches until the pod has passed or failed.
func (p *pod) play(ctx context.Context) *Outcome {
	ctx, p.stop = context.WithCancel(ctx)
	outcome := &Outcome{Peaks: map[string]int64{}}
	outcome.Trouble = p.build(ctx)
	if outcome.Trouble == nil {
		p.started = time.Now()
		outcome.Failure, outcome.Trouble = p.startAll(ctx)
	}
	p.stage.hear(ctx)
	outcome.Contacts, outcome.Secrets = p.met()
	for _, c := range p.containers {
		if c.peak > 0 {
			outcome.Peaks[c.Name] = c.peak
		}
		if outcome.Stumble == nil {
			outcome.Stumble = c.stumble
		}
	}
	if outcome.Passed() {
		outcome.State, outcome.After = p.reached()
	}
	return outcome
}

func (p *pod) startAll(ctx context.Context) (*Failure, error) {
	until := func(done func() bool) (*Failure, error) {
		failure, err := p.await(ctx, func() bool { return done() || time.Since(p.started) > longestRun })
		if failure == nil && err == nil && !done() {
			err = errTooLong
		}
		return failure, err
	}
	for _, planned := range p.Containers {
		c := &container{Container: planned, pod: p}
		p.containers = append(p.containers, c)
		if err := c.start(ctx); err != nil {
			return nil, err
		}
		if c.Role == workload.Regular {
			continue
		}
		if failure, err := until(c.letsNextStart); failure != nil || err != nil {
			return failure, err
		}
	}
	return until(p.passed)
}

// passed reports that every container has finished or settled. Sidecars end with the last of the others.
func (p *pod) passed() bool {
	working := slices.ContainsFunc(p.containers, func(c *container) bool { return c.Role == workload.Regular && !c.finished })
	return !working || !slices.ContainsFunc(p.containers, func(c *container) bool { return !c.finished && !c.settled() })
}

// await looks after the containers until done, or until one fails for good.
func (p *pod) await(ctx context.Context, done func() bool) (*Failure, error) {
	for {
		if err := p.look(ctx); err != nil {
			return nil, err
		}
		for _, c := range p.containers {
			if failure, err := c.tend(ctx); failure != nil || err != nil {
				return failure, err
			}
		}
		if done() {
			return nil, nil
		}
		if !sleep(ctx, tick) {
			return nil, ctx.Err()
		}
	}
}

// look takes the measurements of one tick.
func (p *pod) look(ctx context.Context) error {
	sockets, err := p.sandbox.Sockets(ctx)
	if err != nil {
		return p.sandbox.explain(fmt.Errorf("the pod's network was lost: %w", err))
	}
	var idle []time.Duration
	ready := len(p.containers) == len(p.Containers)
	for _, c := range p.containers {
		ready = ready && (c.finished || c.up())
		if c.life != nil {
			idle = append(idle, c.measure(ctx))
		}
	}
	if len(idle) > 0 && !p.waitsForBackend() {
		p.waited += slices.Min(idle)
	}
	p.stage.mu.Lock()
	p.listening, p.ready = sockets.Listening, ready
	if p.tookToServe == 0 && ready && len(p.listening) > 0 {
		p.tookToServe = max(p.waited, time.Millisecond)
	}
	if sockets.Failed > p.failedConnections {
		p.failedConnections, p.lastInVain = sockets.Failed, time.Now()
	}
	p.stage.mu.Unlock()
	return p.weigh(ctx)
}

// weigh enforces the caps on output and disk.
func (p *pod) weigh(ctx context.Context) error {
	const every = 2 * time.Second
	for _, c := range p.containers {
		if c.life != nil && c.life.output.size() > mostOutput {
			return fmt.Errorf("container %q printed more than the %d MiB that a rehearsal allows", c.Name, mostOutput>>20)
		}
	}
	if time.Since(p.started) < every || time.Since(p.lastWeighed) < every {
		return nil
	}
	used, err := p.sandbox.DiskUsed(ctx, volumesFolder)
	for _, c := range p.containers {
		if c.life != nil && !c.ReadOnlyRoot {
			used += c.life.Written(ctx)
		}
	}
	p.lastWeighed = time.Now()
	if used > mostDisk {
		return errors.Join(err, fmt.Errorf("it wrote more than the %d MiB that a rehearsal allows", mostDisk>>20))
	}
	return err
}

func (p *pod) sockets() []netip.AddrPort {
	p.stage.mu.Lock()
	defer p.stage.mu.Unlock()
	return p.listening
}

// reached says how far a pod has got that has passed. The time is its programs' own, without the engine's.
func (p *pod) reached() (State, time.Duration) {
	var before, ready, listening, finished, running time.Duration
	for _, c := range p.containers {
		switch {
		case c.Role == workload.Init:
			before += c.took
		case c.finished:
			finished = max(finished, c.took)
		case c.life == nil:
		default:
			if c.Role == workload.Regular {
				running = max(running, time.Since(c.life.started))
			}
			listening = max(listening, c.life.listeningAfter)
			if len(c.Probes) > 0 {
				ready = max(ready, c.life.upAfter)
			}
		}
	}
	switch {
	case running == 0:
		return Finished, before + finished
	case ready > 0:
		return Ready, before + ready
	case listening > 0:
		return Listening, before + listening
	}
	return Running, before + running
}
