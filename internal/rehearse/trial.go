package rehearse

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/lastwords"
	"github.com/kcheck-dev/kcheck/internal/rehearse/plan"
	"github.com/kcheck-dev/kcheck/internal/rehearse/stage"
)

// trial is all the runs of one workload, on one stage.
type trial struct {
	*member
	ctx       context.Context
	sources   sources
	addresses *plan.Addresses
	stage     *stage.Stage
	started   time.Time
	// terminationLogs is set once the pod has shown that it needs them.
	terminationLogs bool

	mu       sync.Mutex
	releases []func()
}

// run is one run of a trial's pod.
type run struct {
	*stage.Outcome
	pod  *plan.Pod
	mask *lastwords.Mask
	// log is what the container that failed wrote.
	log lastwords.Log
}

func openTrial(ctx context.Context, m *member, images sources) (*trial, *check.Finding) {
	if problem := m.fetch(ctx, images); problem != nil {
		return nil, problem
	}
	d := m.deploy
	t := &trial{member: m, ctx: ctx, sources: images, addresses: &plan.Addresses{}}
	release, err := d.subjects.take(ctx, m.Workload)
	if err != nil {
		return nil, new(t.troubled(err.Error()))
	}
	t.releases, t.started = []func(){release}, time.Now()
	t.stage, err = stage.Open(ctx, stage.Setting{
		Engine: d.engine, Agent: d.agent, Identity: d.identity, Facts: m.facts, Addresses: t.addresses, Cast: t,
		Image: images[m.Workload.Pod.Spec.Containers[0].Name].Name,
	})
	if err != nil {
		release()
		return nil, new(t.troubled("the container engine cannot set up a sealed network: " + err.Error()))
	}
	return t, nil
}

func (t *trial) troubled(cause string) check.Finding {
	return notRehearsed(t.Workload, "", &cluster.Unknown{Cause: cause})
}

func (t *trial) close() {
	t.stage.Close()
	for _, release := range t.releases {
		release()
	}
}

func (t *trial) setting(address netip.Addr, terminationLogs bool) plan.Setting {
	return plan.Setting{Addresses: t.addresses, Address: address, Authority: t.deploy.identity.Authority, TerminationLogs: terminationLogs}
}

// runAsWritten is the first run.
func (t *trial) runAsWritten() *run {
	first := t.run(t.Workload, "")
	if f := first.Failure; f == nil || !strings.Contains(f.Output, plan.TerminationLogOf(f.Container.Process.Container.Container)) {
		return first
	}
	t.terminationLogs = true
	return t.run(t.Workload, "")
}

// run rehearses the workload or an edited copy. See stage.Run for the writer.
func (t *trial) run(w *workload.Workload, writer string) *run {
	pod := t.plan(w, t.sources, t.setting(stage.SubjectAddress, t.terminationLogs))
	r := &run{Outcome: t.stage.Run(t.ctx, pod, writer), pod: pod}
	r.mask = lastwords.NewMask(w.Pod, r.Secrets)
	if r.Failure != nil {
		r.log = lastwords.Read(r.Failure.Output, r.mask)
	}
	return r
}

// hasTime reports whether a further run, which would only sharpen the finding, is still worth the wait.
func (t *trial) hasTime() bool {
	const patience = 2 * time.Minute
	return t.ctx.Err() == nil && time.Since(t.started) < patience
}

// Behind implements stage.Cast.
func (t *trial) Behind(service *corev1.Service) *workload.Workload {
	if m := t.behind(service); m != nil {
		return m.Workload
	}
	return nil
}

// Admit implements stage.Cast.
func (t *trial) Admit(ctx context.Context, w *workload.Workload, address netip.Addr) (*plan.Pod, error) {
	m := t.deploy.members[slices.IndexFunc(t.deploy.members, func(m *member) bool { return m.Workload == w })]
	images, problem := m.images(ctx)
	if problem == nil && !m.failing {
		// A pull is shared with other trials, and so must outlast this one's stage.
		problem = m.fetch(t.ctx, images)
	}
	if problem != nil || m.failing {
		return nil, errors.New("it has a finding of its own")
	}
	waiting, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	release, err := t.deploy.backends.take(waiting, w)
	if err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.releases = append(t.releases, release)
	return m.plan(w, images, t.setting(address, false)), nil
}
