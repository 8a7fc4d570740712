package stage

import (
	"cmp"
	"maps"
	"net"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/rehearse/agent"
	"github.com/kcheck-dev/kcheck/internal/rehearse/plan"
	"github.com/kcheck-dev/kcheck/internal/rehearse/standin"
)

const mostBackends = 16

// backend is a pod that runs because another has asked for its Service. The stage's lock guards it.
type backend struct {
	address netip.Addr
	// up is when it passed, and broken is why it does not serve.
	up     time.Time
	broken string
}

// route leads from a Service to one pod. The stage's lock guards it.
type route struct {
	service  *corev1.Service
	workload *workload.Workload
	address  netip.Addr
	// backend is nil if the Service selects the subject.
	backend *backend
	// open are the Service's ports that take connections.
	open     map[int32]bool
	openedAt time.Time
}

func refOf(service *corev1.Service) object.Ref {
	return object.Ref{Kind: "Service", Namespace: service.Namespace, Name: service.Name}
}

// want starts the pod behind a Service, if it is not running yet, and reports whether there is one.
func (s *Stage) want(p *pod, name string, place standin.Place) bool {
	r, why := s.route(place.Service)
	switch {
	case r == nil:
		p.note(Contact{Kind: OutOfReach, Name: name, Why: why, Service: place.Service})
	case plan.Headless(place.Service) && r.workload.Replicas > 1 && (r.backend == nil || place.Host != ""):
		p.note(Contact{Kind: OutOfReach, Name: name, Why: "a rehearsal runs only one pod of " + r.workload.Object.Ref().String()})
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if r != nil && !slices.Contains(p.routes, r) {
		p.routes = append(p.routes, r)
	}
	return r != nil
}

func (s *Stage) route(service *corev1.Service) (r *route, whyNot string) {
	w := s.Cast.Behind(service)
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.routes[refOf(service)] != nil:
		return s.routes[refOf(service)], ""
	case w == nil:
		return nil, "no pod of this deploy is behind that Service"
	case s.ctx.Err() != nil, s.backends[w.Object] == nil && len(s.backends) == mostBackends:
		return nil, "the rehearsal already runs as many pods as it may"
	}
	r = &route{service: service, workload: w, address: SubjectAddress, open: map[int32]bool{}}
	if w.Object != s.subject {
		if s.backends[w.Object] == nil {
			b := &backend{address: plan.PodAddress(len(s.backends) + 2)}
			s.backends[w.Object] = b
			s.background.Go(func() { s.runBackend(b, w) })
		}
		r.backend = s.backends[w.Object]
		r.address = r.backend.address
	}
	s.routes[refOf(service)] = r
	return r, ""
}

func (s *Stage) runBackend(b *backend, w *workload.Workload) {
	set := func(up time.Time, broken string) {
		s.mu.Lock()
		defer s.mu.Unlock()
		b.up, b.broken = up, broken
	}
	planned, err := s.Cast.Admit(s.ctx, w, b.address)
	if err != nil {
		set(time.Time{}, w.Object.Ref().String()+" behind it cannot be rehearsed")
		return
	}
	p := s.newPod(planned)
	defer p.discard(s.ctx)
	if p.play(s.ctx).Passed() {
		set(time.Now(), "")
		_, _ = p.await(s.ctx, func() bool { return false })
	}
	set(time.Time{}, w.Object.Ref().String()+" behind it does not start here")
}

// addressOf is zero for a place that a rehearsal does not have.
func (s *Stage) addressOf(asker *pod, place standin.Place) netip.Addr {
	switch {
	case place.APIServer:
		return plan.APIServer
	case place.Service == nil:
		return netip.Addr{}
	case !plan.Headless(place.Service):
		return s.Addresses.Of(place.Service)
	}
	r, _ := s.route(place.Service)
	if r == nil {
		return netip.Addr{}
	}
	if place.Host != "" && place.Host != plan.HostnameOf(r.workload) {
		asker.note(Contact{Kind: OutOfReach, Name: place.Host + "." + place.Service.Name, Why: "no pod of that name is rehearsed"})
		return netip.Addr{}
	}
	return r.address
}

func servicePort(service *corev1.Service, number uint16) *corev1.ServicePort {
	for i, port := range service.Spec.Ports {
		if port.Port == int32(number) && cmp.Or(port.Protocol, corev1.ProtocolTCP) == corev1.ProtocolTCP {
			return &service.Spec.Ports[i]
		}
	}
	return nil
}

func (r *route) target(port *corev1.ServicePort) netip.AddrPort {
	var declared []corev1.ContainerPort
	for _, c := range r.workload.Containers {
		declared = append(declared, c.Ports...)
	}
	return netip.AddrPortFrom(r.address, plan.TargetOf(port, declared))
}

func takes(listening []netip.AddrPort, address netip.AddrPort) bool {
	return slices.ContainsFunc(listening, func(l netip.AddrPort) bool {
		return l == address || l.Addr().IsUnspecified() && l.Port() == address.Port()
	})
}

// expose opens each port of a Service once its pod is ready and listens. Until then it refuses, as kube-proxy does.
func (s *Stage) expose() {
	s.mu.Lock()
	routes := slices.Collect(maps.Values(s.routes))
	s.mu.Unlock()
	for _, r := range routes {
		for _, port := range r.service.Spec.Ports {
			if !s.due(r, &port) {
				continue
			}
			if !plan.Headless(r.service) {
				// Only a port that is listed twice fails.
				_ = s.router.Listen(s.ctx, agent.TCP, netip.AddrPortFrom(s.Addresses.Of(r.service), uint16(port.Port)))
			}
			s.mu.Lock()
			r.open[port.Port], r.openedAt = true, time.Now()
			s.mu.Unlock()
		}
	}
}

func (s *Stage) due(r *route, port *corev1.ServicePort) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.pods[r.address]
	return p != nil && !r.open[port.Port] && (p.ready || r.service.Spec.PublishNotReadyAddresses) && takes(p.listening, r.target(port))
}

func (s *Stage) serveService(connection net.Conn, address netip.AddrPort) {
	defer connection.Close()
	service := s.Addresses.Service(address.Addr())
	if service == nil {
		return
	}
	r, _ := s.route(service)
	if port := servicePort(service, address.Port()); r != nil && port != nil {
		if onward, err := s.router.Dial(s.ctx, r.target(port)); err == nil {
			agent.Splice(connection, onward)
		}
	}
}

// waitsForBackend reports whether a pod that this one has asked for is still starting.
func (p *pod) waitsForBackend() bool {
	s := p.stage
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(p.routes, func(r *route) bool { return r.starting() && !s.leadsTo(r.address, p.Address, map[netip.Addr]bool{}) })
}

func (r *route) starting() bool {
	// A pod without probes may pass before it listens.
	const grace = 20 * time.Second
	b := r.backend
	return b != nil && b.broken == "" && (b.up.IsZero() || len(r.open) == 0 && len(r.service.Spec.Ports) > 0 && time.Since(b.up) < grace)
}

// leadsTo reports whether one backend waits for another, directly or not. Two that wait for each other must not wait for ever.
func (s *Stage) leadsTo(from, to netip.Addr, seen map[netip.Addr]bool) bool {
	if from == to || seen[from] || s.pods[from] == nil {
		return from == to
	}
	seen[from] = true
	return slices.ContainsFunc(s.pods[from].routes, func(r *route) bool { return r.starting() && s.leadsTo(r.address, to, seen) })
}

// met gives all that the pod has tried to reach, and the Secrets of every pod on the stage.
func (p *pod) met() (contacts []Contact, secrets []string) {
	s := p.stage
	s.mu.Lock()
	defer s.mu.Unlock()
	contacts = slices.Clone(p.contacts)
	routes := slices.Clone(p.routes)
	for i := 0; i < len(routes); i++ {
		r, behind := routes[i], s.pods[routes[i].address]
		contact := Contact{Kind: Reached, Name: r.service.Name, Service: r.service}
		switch {
		case r.backend == nil:
			continue
		case r.backend.broken != "" || behind == nil:
			contact.Kind, contact.Why = OutOfReach, r.backend.broken
		case len(behind.listening) == 0:
			contact.Kind, contact.Why = OutOfReach, "the pod behind it does not listen yet"
		case len(behind.MadeUp) > 0:
			contact.Kind, contact.Why = Imitated, "the pod behind it ran with "+behind.MadeUp[0].What
		case len(ofKind(behind.contacts, OutOfReach, Answered)) > 0:
			contact.Kind, contact.Why = Imitated, "the pod behind it ran without "+ofKind(behind.contacts, OutOfReach, Answered)[0].Name
		}
		contacts = append(contacts, contact)
		if behind != nil {
			contacts[len(contacts)-1].Took = behind.tookToServe
			routes = append(routes, slices.DeleteFunc(slices.Clone(behind.routes), func(r *route) bool { return slices.Contains(routes, r) })...)
		}
	}
	for _, other := range s.pods {
		secrets = append(secrets, other.Secrets...)
	}
	return contacts, secrets
}
