// Package stage runs planned pods as the kubelet would, and tells what happened.
//
// A stage is one router and the pods that are cabled to it. The router's network has
// nothing else, so no packet can leave. The agent in it plays the node, DNS, the API
// server and the Services. Each pod has another agent that holds its network and fills
// its volumes, and each container a third that measures it.
package stage

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/netip"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/rehearse/agent"
	"github.com/kcheck-dev/kcheck/internal/rehearse/agentfile"
	"github.com/kcheck-dev/kcheck/internal/rehearse/engine"
	"github.com/kcheck-dev/kcheck/internal/rehearse/plan"
	"github.com/kcheck-dev/kcheck/internal/rehearse/standin"
)

// Cast supplies the pods behind Services. It is safe for concurrent use.
type Cast interface {
	// Behind gives a workload of the deploy that the Service selects, or nil.
	Behind(service *corev1.Service) *workload.Workload
	// Admit plans a pod of such a workload, with its images in the engine and memory set aside for it.
	Admit(ctx context.Context, w *workload.Workload, address netip.Addr) (*plan.Pod, error)
}

// Setting is what a stage is made of.
type Setting struct {
	Engine    *engine.Engine
	Agent     *agentfile.Agent
	Identity  *standin.Identity
	Facts     *check.Facts
	Addresses *plan.Addresses
	Cast      Cast
	// Image is any that the engine holds. The agents run in it, and use nothing of it.
	Image string
}

// SubjectAddress is that of the pod which Run runs.
var SubjectAddress = plan.PodAddress(1)

// Stage runs one workload's pod, again and again, beside the pods that it calls.
type Stage struct {
	Setting
	group     *engine.Group
	agentHome engine.Volume
	router    *helper
	ipv6      bool
	// ctx ends with the stage. Backends outlive the run that first asks for them.
	ctx        context.Context
	end        context.CancelFunc
	background sync.WaitGroup
	// hearing is held while attempts are fetched and noted.
	hearing sync.Mutex

	mu       sync.Mutex
	subject  *object.Object
	pods     map[netip.Addr]*pod
	backends map[*object.Object]*backend
	routes   map[object.Ref]*route
}

// Open starts the router. The caller must Close the stage.
func Open(ctx context.Context, setting Setting) (*Stage, error) {
	s := &Stage{
		Setting: setting, group: setting.Engine.NewGroup(),
		pods: map[netip.Addr]*pod{}, backends: map[*object.Object]*backend{}, routes: map[object.Ref]*route{},
	}
	s.ctx, s.end = context.WithCancel(ctx)
	if err := s.startRouter(); err != nil {
		s.Close()
		return nil, err
	}
	s.background.Go(s.serve)
	s.background.Go(s.keepHearing)
	return s, nil
}

func (s *Stage) startRouter() error {
	var err error
	s.agentHome, err = s.group.NewVolume(s.ctx)
	if err != nil {
		return err
	}
	s.router, err = s.newHelper(s.ctx, &engine.Spec{
		Leader: true, Capabilities: []string{"NET_ADMIN", "NET_BIND_SERVICE", "NET_RAW"},
		// Without a limit on ICMP, each attempt on the outside fails at once.
		Sysctls: map[string]string{"net.ipv4.ip_forward": "1", "net.ipv4.icmp_ratemask": "0"},
	})
	if err != nil {
		return err
	}
	if err := s.router.Unpack(s.ctx, agentfile.Folder, s.Agent.Archive); err != nil {
		return err
	}
	if err := s.router.start(s.ctx); err != nil {
		return err
	}
	s.ipv6, err = s.router.Route(s.ctx, plan.Services)
	if err != nil {
		return s.router.explain(err)
	}
	return cmp.Or(
		s.router.Listen(s.ctx, agent.UDP, netip.AddrPortFrom(plan.NameServer, 53)),
		s.router.Listen(s.ctx, agent.TCP, netip.AddrPortFrom(plan.APIServer, 443)),
	)
}

// Close stops and removes everything, even if the context has ended.
func (s *Stage) Close() {
	s.mu.Lock()
	s.end()
	s.mu.Unlock()
	s.router.hangUp()
	s.background.Wait()
	s.group.Remove(s.ctx)
}

// Run rehearses a pod that is planned for SubjectAddress. Calls must not overlap.
// The writer, if not empty, names the container whose writes to its root file system are wanted.
func (s *Stage) Run(ctx context.Context, planned *plan.Pod, writer string) *Outcome {
	s.mu.Lock()
	s.subject = planned.Workload.Object
	s.mu.Unlock()
	p := s.newPod(planned)
	defer p.discard(ctx)
	outcome := p.play(ctx)
	if writer != "" && outcome.Passed() {
		outcome.Written = p.written(ctx, writer)
	}
	return outcome
}

// helper is a container in which the agent runs.
type helper struct {
	*engine.Container
	*agent.Remote
	complaints *output
}

func (s *Stage) newHelper(ctx context.Context, spec *engine.Spec) (*helper, error) {
	const memory = 256 << 20
	spec.Image, spec.Command, spec.User, spec.WorkingDir = s.Image, s.Agent.Command, "0:0", "/"
	spec.Stdin, spec.NoNewRights, spec.Memory = true, true, memory
	// The image's own settings for these are not meant for the agent.
	spec.Env = append(spec.Env, "GOMAXPROCS=2", "GOGC=", "GOMEMLIMIT=", "GODEBUG=", "LD_PRELOAD=", "LD_AUDIT=")
	spec.Mounts = append(spec.Mounts, engine.Mount{Volume: s.agentHome, Target: agentfile.Folder, ReadOnly: !spec.Leader})
	container, err := s.group.Create(ctx, spec)
	if err != nil {
		return nil, err
	}
	return &helper{Container: container, complaints: &output{}}, nil
}

type duplex struct {
	*io.PipeReader
	io.WriteCloser
}

func (d duplex) Close() error { return cmp.Or(d.WriteCloser.Close(), d.PipeReader.Close()) }

func (h *helper) start(ctx context.Context) error {
	reader, writer := io.Pipe()
	drained, err := h.Start(ctx, writer, h.complaints)
	if err != nil {
		return err
	}
	go func() {
		<-drained
		_ = writer.Close()
	}()
	h.Remote, err = agent.Connect(duplex{reader, h.Input()})
	return err
}

// explain adds the last words of an agent that has died.
func (h *helper) explain(err error) error {
	if first, _, _ := strings.Cut(h.complaints.text(), "\n"); first != "" {
		return fmt.Errorf("kcheck's agent failed: %s", first)
	}
	return err
}

func (h *helper) hangUp() {
	if h != nil && h.Remote != nil {
		h.Close()
	}
}
