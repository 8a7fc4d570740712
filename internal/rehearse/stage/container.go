package stage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/rehearse/agent"
	"github.com/kcheck-dev/kcheck/internal/rehearse/engine"
	"github.com/kcheck-dev/kcheck/internal/rehearse/plan"
)

// container is a planned container through all its restarts.
type container struct {
	*plan.Container
	pod *pod
	// life is nil while it does not run, and last is the latest that it had.
	life, last *life
	lives      int
	finished   bool
	took       time.Duration
	peak       int64
	// stumble is how its last life ended, and stumbledAt the pod's waiting time by then.
	stumble    *Failure
	stumbledAt time.Duration
	// hadExcuse means that the life which ended so was early.
	hadExcuse bool
	// final is set by a failure that no restart can mend.
	final *Failure
}

// life is one start of a container.
type life struct {
	*engine.Container
	output  *output
	started time.Time
	// meter is nil if the container was gone before the agent could join it.
	meter *helper
	usage agent.Usage
	stop  context.CancelFunc
	// bornAt and upAt are the pod's waiting time when it started, and when its probes had all passed.
	bornAt, upAt            time.Duration
	upAfter, listeningAfter time.Duration
	// early means that something which it may need was not there yet.
	early bool

	// mu guards what its goroutines report.
	mu               sync.Mutex
	waited, computed time.Duration
	end              *ending
	hooked           bool
	probes           []probing
}

type ending struct {
	engine.Exit
	after time.Duration
	// hook is what a postStart hook said when it failed.
	hook *output
	err  error
}

// Allowance is the memory limit that a container gets here: its own, if the machine can afford that.
func Allowance(e *engine.Engine, c *plan.Container) int64 {
	const leastOfDocker, withoutLimit = 6 << 20, 4 << 30
	if c.Memory == 0 {
		return min(withoutLimit, e.Memory/2)
	}
	return min(max(c.Memory, leastOfDocker), e.Memory/4*3)
}

func (c *container) spec() *engine.Spec {
	p := c.pod
	user, _, _ := strings.Cut(cmp.Or(c.User, c.Image.Config.User), ":")
	spec := &engine.Spec{
		Image: c.Image.Name, Command: c.Command, Env: c.Env, User: c.User, WorkingDir: c.WorkingDir, Groups: c.Groups, Capabilities: c.Capabilities,
		ReadOnlyRoot: c.ReadOnlyRoot, NoNewRights: c.NoNewRights, Stdin: c.Stdin, TTY: c.TTY, NotRoot: user != "" && user != "0" && user != "root",
		Memory: Allowance(p.stage.Engine, c.Container), Lifetime: longestLife, Pod: p.sandbox.Container,
	}
	if p.processes != nil {
		spec.Processes = p.processes.Container
	}
	for _, m := range c.Mounts {
		spec.Mounts = append(spec.Mounts, engine.Mount{
			Volume: p.volumes[m.Volume], SubPath: m.SubPath, Target: m.Target, ReadOnly: m.ReadOnly, Fill: p.Volume(m.Volume).FromImage,
		})
	}
	if p.stage.Engine.SharesNetworkFiles() {
		return spec
	}
	for _, file := range p.networkFiles() {
		target := "/etc/" + file.Path
		if !slices.ContainsFunc(c.Mounts, func(m plan.Mount) bool { return m.Target == target }) {
			spec.Mounts = append(spec.Mounts, engine.Mount{Volume: p.volumes[networkVolume], SubPath: file.Path, Target: target, ReadOnly: c.ReadOnlyRoot})
		}
	}
	return spec
}

// refusals are the runtime's complaints about a container that it would make on a node too.
var refusals = []string{
	"executable file not found", "executable file `", "exec: ", "exec format error", "chdir to cwd", "unable to find user", "unable to find group",
	"container init was OOM-killed",
}

func (c *container) start(ctx context.Context) error {
	p := c.pod
	switch {
	case len(c.Command) == 0:
		c.final = &Failure{Kind: NotStarted, Container: c.Container, Output: "no command specified"}
		return nil
	case c.WorkingDir != "" && !path.IsAbs(c.WorkingDir):
		c.final = &Failure{Kind: NotStarted, Container: c.Container, Output: fmt.Sprintf("the working directory %q is not an absolute path", c.WorkingDir)}
		return nil
	}
	resume, err := c.prepareSubPaths(ctx)
	defer resume()
	if err != nil {
		return err
	}
	made, err := p.stage.group.Create(ctx, c.spec())
	if err != nil {
		return err
	}
	p.made = append(p.made, made)
	l := &life{Container: made, output: &output{}, bornAt: p.waited, probes: make([]probing, len(c.Probes)), meter: p.processes}
	// The meter is made first, so that it joins as soon as can be.
	if p.processes == nil {
		l.meter, err = p.stage.newHelper(ctx, p.meterSpec(made))
		if err != nil {
			return err
		}
		p.made = append(p.made, l.meter.Container)
	}
	drained, err := made.Start(ctx, l.output, l.output)
	if err != nil {
		return c.refused(err)
	}
	ctx, l.stop = context.WithCancel(ctx)
	l.started, c.life, c.last, c.lives = time.Now(), l, l, c.lives+1
	p.tasks.Go(func() { l.watch(ctx, drained) })
	p.tasks.Go(func() { c.attend(ctx, l) })
	if p.processes == nil && l.meter.start(ctx) != nil {
		l.meter = nil
	}
	return nil
}

func (c *container) refused(err error) error {
	if !slices.ContainsFunc(refusals, func(words string) bool { return strings.Contains(err.Error(), words) }) {
		return fmt.Errorf("the engine cannot start container %q: %w", c.Name, err)
	}
	c.final = &Failure{Kind: NotStarted, Container: c.Container, Output: err.Error()}
	if strings.Contains(err.Error(), "OOM-killed") {
		c.final.Kind = OutOfMemory
	}
	return nil
}

// prepareSubPaths makes sure that each stays inside its volume until the container has started.
func (c *container) prepareSubPaths(ctx context.Context) (resume func(), err error) {
	p := c.pod
	var paused []func()
	resume = func() {
		for _, resume := range paused {
			resume()
		}
	}
	parts := slices.DeleteFunc(slices.Clone(c.Mounts), func(m plan.Mount) bool { return m.SubPath == "" })
	for _, other := range p.containers {
		mayRedirect := slices.ContainsFunc(parts, func(part plan.Mount) bool {
			return slices.ContainsFunc(other.Mounts, func(m plan.Mount) bool { return m.Volume == part.Volume && !m.ReadOnly })
		})
		if other.life == nil || !mayRedirect || p.stage.Engine.ResolvesSubPaths() {
			continue
		}
		resumeOther, err := other.life.Pause(ctx)
		if err == nil {
			paused = append(paused, resumeOther)
		} else {
			// It has most likely ended. If not, it must not go on.
			other.life.Kill(ctx)
		}
	}
	for _, part := range parts {
		if err := p.sandbox.SubPath(ctx, p.folderOf(part.Volume), part.SubPath); err != nil {
			return resume, fmt.Errorf("a subPath of the volume %q cannot be mounted: %w", part.Volume, err)
		}
	}
	return resume, nil
}

func (l *life) watch(ctx context.Context, drained <-chan struct{}) {
	exit, err := l.Wait(ctx)
	end := &ending{Exit: exit, after: time.Since(l.started), err: err}
	select {
	case <-drained:
	case <-ctx.Done():
	case <-time.After(5 * time.Second):
	}
	// The engine may hear of the kill only after the exit.
	if exit.Code == killed && !exit.OutOfMemory && sleep(ctx, 3*tick) {
		end.OutOfMemory = l.OutOfMemory(ctx)
	}
	l.finish(end)
}

// killed is the exit code after SIGKILL.
const killed = 137

func (l *life) finish(end *ending) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.end == nil {
		l.end = end
	}
}

// measure gives the time for which the container has been idle since the last call.
func (c *container) measure(ctx context.Context) time.Duration {
	l := c.life
	if l.listeningAfter == 0 && len(c.pod.sockets()) > 0 {
		l.listeningAfter = time.Since(l.started)
	}
	if l.meter == nil {
		return 0
	}
	usage, err := l.meter.Usage(ctx)
	if err != nil {
		return 0
	}
	idle := usage.Idle - l.usage.Idle
	l.usage, c.peak = usage, max(c.peak, usage.Peak)
	return idle
}

// tend restarts the container or gives it up, as is due.
func (c *container) tend(ctx context.Context) (*Failure, error) {
	p, l := c.pod, c.life
	switch {
	case c.final != nil || c.finished:
		return c.final, nil
	case l == nil:
		if p.waitsForBackend() || c.waitsForPeer() && p.waited-c.stumbledAt < peerPatience {
			return nil, nil
		}
		return nil, c.start(ctx)
	}
	l.mu.Lock()
	l.waited, l.computed = p.waited-l.bornAt, l.usage.CPU
	end := l.end
	l.mu.Unlock()
	if end != nil {
		p.stage.hear(ctx)
	}
	l.early = l.early || p.waitsForBackend() || c.lives == 1 && c.waitsForPeer()
	if end != nil {
		return c.ended(ctx, end)
	}
	if l.upAfter == 0 && c.up() {
		l.upAt, l.upAfter = p.waited, max(l.passedAfter(), time.Millisecond)
	}
	return c.judge(ctx)
}

// waitsForPeer reports that a container beside this one may still come up.
func (c *container) waitsForPeer() bool {
	return slices.ContainsFunc(c.pod.containers, func(other *container) bool { return other != c && other.life != nil && !other.settled() }) ||
		c.Role != workload.Init && len(c.pod.containers) < len(c.pod.Containers)
}

func (c *container) ended(ctx context.Context, end *ending) (*Failure, error) {
	p, l := c.pod, c.life
	if end.err != nil {
		return nil, fmt.Errorf("the engine lost container %q: %w", c.Name, end.err)
	}
	l.stop()
	if end.hook != nil {
		l.Kill(ctx)
	}
	c.life, c.took = nil, end.after
	if l.meter != p.processes {
		l.meter.hangUp()
	}
	mayEnd := c.Role == workload.Init || c.Role == workload.Regular && c.restartPolicy() != corev1.RestartPolicyAlways
	c.finished = end.Code == 0 && end.hook == nil && mayEnd
	if c.finished {
		return nil, nil
	}
	failure := &Failure{Kind: Exited, Container: c.Container, Code: end.Code, Output: l.output.text(), After: end.after, Waited: p.waited - l.bornAt}
	failure.Starved = end.after - l.usage.Idle - l.usage.CPU
	switch {
	case end.hook != nil:
		failure.Kind, failure.Output = HookFailed, end.hook.text()
	case end.OutOfMemory && (c.Memory == 0 || Allowance(p.stage.Engine, c.Container) < c.Memory):
		return nil, errors.New("it needs more memory than a rehearsal on this machine can give")
	case end.OutOfMemory:
		failure.Kind = OutOfMemory
	}
	// The kubelet would start it again, so one failure proves little. A second that has no excuse is final.
	again := l.early || c.lives == 1 && failure.Waited < longLife && failure.Kind != OutOfMemory && c.restartPolicy() != corev1.RestartPolicyNever
	if again && c.lives < mostLives {
		c.stumble, c.stumbledAt, c.hadExcuse = failure, p.waited, l.early
		return nil, nil
	}
	// What the first life left in the volumes may have changed the second's words.
	if c.lives == 2 && !c.hadExcuse {
		return c.stumble, nil
	}
	return failure, nil
}

func (c *container) restartPolicy() corev1.RestartPolicy {
	if own := c.Process.Container.RestartPolicy; own != nil {
		return corev1.RestartPolicy(*own)
	}
	return c.pod.Restart
}
