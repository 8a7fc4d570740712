package stage

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"github.com/kcheck-dev/kcheck/internal/rehearse/agent"
	"github.com/kcheck-dev/kcheck/internal/rehearse/plan"
	"github.com/kcheck-dev/kcheck/internal/rehearse/standin"
)

// mostContacts bounds what a program can make kcheck remember, and ask of the cluster.
const mostContacts = 200

// serve answers what the router hands over, until the router ends.
func (s *Stage) serve() {
	api := &callers{waiting: make(chan net.Conn), closed: s.ctx.Done()}
	server := &http.Server{
		Handler: http.HandlerFunc(s.serveAPI), ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0),
		TLSConfig: s.Identity.TLS.Clone(),
	}
	go func() { _ = server.ServeTLS(api, "", "") }()
	defer server.Close()
	for {
		connection, attempt, err := s.router.Accept()
		if err != nil {
			return
		}
		switch attempt.To.Addr() {
		case plan.NameServer:
			go s.serveName(connection, attempt.From)
		case plan.APIServer:
			api.hand(caller{connection, attempt.From})
		default:
			go s.serveService(connection, attempt.To)
		}
	}
}

// callers is a net.Listener for the connections to the API server.
type callers struct {
	waiting chan net.Conn
	closed  <-chan struct{}
}

func (l *callers) hand(connection net.Conn) {
	select {
	case l.waiting <- connection:
	case <-l.closed:
	}
}

func (l *callers) Accept() (net.Conn, error) {
	select {
	case connection := <-l.waiting:
		return connection, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *callers) Close() error   { return nil }
func (l *callers) Addr() net.Addr { return &net.TCPAddr{IP: plan.APIServer.AsSlice()} }

type caller struct {
	net.Conn
	from netip.Addr
}

func (c caller) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(netip.AddrPortFrom(c.from, 0)) }

func (s *Stage) podAt(address netip.Addr) *pod {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.pods[address]
}

func (s *Stage) serveAPI(w http.ResponseWriter, r *http.Request) {
	from, _ := netip.ParseAddrPort(r.RemoteAddr)
	p := s.podAt(from.Addr())
	if p == nil {
		http.Error(w, "Unauthorized", http.StatusUnauthorized)
		return
	}
	account := standin.Account{Namespace: p.Namespace, Name: p.Workload.Pod.Spec.ServiceAccountName}
	standin.Serve(s.Facts, account, func(call *standin.Call, verdict standin.Verdict) {
		contact := Contact{Kind: Answered, Name: apiServer, Call: *call, Verdict: verdict}
		if verdict != standin.Allowed {
			contact.Kind = Refused
		}
		p.note(contact)
	}, w, r)
}

const apiServer = "the API server"

func (s *Stage) serveName(connection net.Conn, from netip.Addr) {
	defer connection.Close()
	datagram, _ := io.ReadAll(connection)
	question, err := standin.ParseQuestion(datagram)
	p := s.podAt(from)
	if err != nil || p == nil {
		return
	}
	var address netip.Addr
	if name, noted := p.typed(question.Name); noted && !question.Reverse {
		s.noteName(p, name, question.ForAddress)
		address = s.addressOf(p, standin.Exact(s.Facts, question.Name))
	}
	_, _ = connection.Write(question.Answer(address))
}

// typed gives the name that the program asked for. It is false once the program has asked for too many.
func (p *pod) typed(query string) (string, bool) {
	p.stage.mu.Lock()
	defer p.stage.mu.Unlock()
	name := standin.Typed(query, p.Search, p.names)
	if len(p.names) < mostContacts && !slices.Contains(p.names, name) {
		p.names = append(p.names, name)
	}
	return name, slices.Contains(p.names, name)
}

func (s *Stage) noteName(p *pod, name string, forAddress bool) {
	switch place := standin.Meant(s.Facts, name, p.Search); {
	case place.APIServer:
	case place.Service != nil && forAddress:
		s.want(p, name, place)
	case place.Absent != nil:
		p.note(Contact{Kind: Absent, Name: name, Missing: *place.Absent})
	default:
		p.note(Contact{Kind: OutOfReach, Name: name})
	}
}

func (s *Stage) keepHearing() {
	for sleep(s.ctx, tick) {
		s.hear(s.ctx)
		s.expose()
	}
}

// hear notes every attempt that the router has seen so far.
func (s *Stage) hear(ctx context.Context) {
	s.hearing.Lock()
	defer s.hearing.Unlock()
	attempts, _ := s.router.Attempts(ctx) // A router that has died fails its pods.
	for _, attempt := range attempts {
		if p := s.podAt(attempt.From); p != nil {
			s.noteAttempt(p, attempt)
		}
	}
}

func (s *Stage) noteAttempt(p *pod, attempt agent.Attempt) {
	host := attempt.To.Addr()
	service := s.Addresses.Service(host)
	switch {
	case host == plan.NameServer && attempt.Protocol == agent.UDP, host == plan.PodAddress(int(host.As4()[2])):
	case host == plan.APIServer:
		p.note(Contact{Kind: Answered, Name: apiServer})
	case service == nil:
		p.note(Contact{Kind: OutOfReach, Name: attempt.To.String()})
	case attempt.Protocol != agent.TCP:
		p.note(Contact{Kind: OutOfReach, Name: service.Name, Why: "a rehearsal carries only TCP to a Service"})
	case s.want(p, service.Name, standin.Place{Service: service}) && servicePort(service, attempt.To.Port()) == nil:
		why := fmt.Sprintf("the Service %s has no port %d", service.Name, attempt.To.Port())
		p.note(Contact{Kind: Absent, Name: fmt.Sprintf("%s:%d", service.Name, attempt.To.Port()), Why: why, Service: service})
	}
}

func (p *pod) note(contact Contact) {
	p.stage.mu.Lock()
	defer p.stage.mu.Unlock()
	if contact.Kind == Absent {
		p.lastInVain = time.Now()
	}
	// A doubt must not be crowded out.
	room := len(p.contacts) < mostContacts || len(ofKind(p.contacts, contact.Kind)) == 0
	if room && !slices.Contains(p.contacts, contact) {
		p.contacts = append(p.contacts, contact)
	}
}

// sleep reports whether the context has lasted.
func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}
