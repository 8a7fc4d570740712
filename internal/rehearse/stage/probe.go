package stage

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	"github.com/kcheck-dev/kcheck/internal/rehearse/plan"
)

// Answer is the result of one probe.
type Answer struct {
	Passed bool
	// Text is a phrase such as "404 Not Found", and Output what a command printed.
	Text, Output string
	// Status is that of HTTP, or 0.
	Status int
	// Unanswered means that nothing took the connection, and WrongProtocol that TLS met plain text.
	Unanswered, WrongProtocol bool
}

// probing is the state of one probe in one life. Its times are waiting time, but for passedAfter.
type probing struct {
	tries   int
	answer  Answer
	passing bool
	// since is when the kubelet would begin with it, and failedUntil how long after that it last failed before its first pass.
	since, failedUntil time.Duration
	passedAfter        time.Duration
	// computed is the container's CPU time at that last failure.
	computed time.Duration
	// late counts the right answers in a row that came after the timeout.
	late      int
	elsewhere uint16
}

func (l *life) probed() (probes []probing, hooked bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.probes), l.hooked
}

func (l *life) passedAfter() time.Duration {
	var last time.Duration
	probes, _ := l.probed()
	for _, probe := range probes {
		last = max(last, probe.passedAfter)
	}
	return last
}

func (l *life) spent() (waited, computed time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.waited, l.computed
}

// attend runs the hook, and then the probes. None of them kills: the rehearsal learns how long the start really takes.
func (c *container) attend(ctx context.Context, l *life) {
	if end := c.runHook(ctx, l); end != nil {
		l.finish(end)
		return
	}
	l.mu.Lock()
	l.hooked = true
	l.mu.Unlock()
	var since time.Duration
	for i, probe := range c.Probes {
		if probe.Kind == plan.Startup {
			c.repeat(ctx, l, i, 0)
			since, _ = l.spent()
		} else {
			c.pod.tasks.Go(func() { c.repeat(ctx, l, i, since) })
		}
	}
}

// runHook gives nil unless the postStart hook fails.
func (c *container) runHook(ctx context.Context, l *life) *ending {
	end := &ending{hook: &output{}}
	switch {
	case len(c.PostStart) > 0:
		var err error
		end.Code, err = l.Exec(ctx, c.PostStart, end.hook)
		// An error means that the container has ended, and so does a kill.
		if err != nil || end.Code == 0 || end.Code == killed || !sleep(ctx, 5*tick) {
			return nil
		}
	case c.PostStartGet != nil && c.ignoresHook(ctx, l):
		fmt.Fprintf(end.hook, "cannot connect to port %d", c.PostStartGet.Port)
	default:
		return nil
	}
	end.after = time.Since(l.started)
	return end
}

// ignoresHook reports that the program sits idle, and does not take the hook's request. The kubelet
// tries only once, but a node may start the program sooner than this machine. Any status will do.
func (c *container) ignoresHook(ctx context.Context, l *life) bool {
	for c.ask(ctx, l, c.PostStartGet, c.PostStartGet.Port).Unanswered && sleep(ctx, tick) {
		if waited, _ := l.spent(); waited > waitForHook {
			return true
		}
	}
	return false
}

// repeat sends a probe far more often than the kubelet, so as to be done sooner.
func (c *container) repeat(ctx context.Context, l *life, index int, since time.Duration) {
	const tryOtherPortsAfter, engineOverhead = 3 * time.Second, 2 * time.Second
	probe, state := c.Probes[index], probing{since: since}
	timeout, longestPause := time.Duration(probe.TimeoutSeconds)*time.Second, 500*time.Millisecond
	if probe.Exec != nil {
		timeout, longestPause = timeout+engineOverhead, 2*time.Second
	}
	for pause := tick / 2; ctx.Err() == nil; pause = min(pause*3/2, longestPause) {
		before, computed := l.spent()
		state.answer = c.ask(ctx, l, probe, probe.Port)
		state.tries++
		after, _ := l.spent()
		switch {
		case state.answer.Passed && after-before > timeout+2*tick:
			state.passing, state.late = false, state.late+1
		case state.answer.Passed:
			state.passing, state.late, state.passedAfter, pause = true, 0, cmp.Or(state.passedAfter, time.Since(l.started)), longestPause
		default:
			state.passing, state.late = false, 0
			if state.passedAfter == 0 {
				state.failedUntil, state.computed = before-since, computed
			}
			if state.answer.Unanswered && before > tryOtherPortsAfter && state.tries%10 == 0 {
				state.elsewhere = c.otherPort(ctx, l, probe)
			}
		}
		l.mu.Lock()
		l.probes[index] = state
		l.mu.Unlock()
		if state.passing && probe.Kind == plan.Startup || !sleep(ctx, pause) {
			return
		}
	}
}

func (c *container) otherPort(ctx context.Context, l *life, probe *plan.Probe) uint16 {
	const mostPorts = 8
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	listening := c.pod.sockets()
	for _, socket := range listening[:min(len(listening), mostPorts)] {
		if socket.Port() != probe.Port && c.ask(ctx, l, probe, socket.Port()).Passed {
			return socket.Port()
		}
	}
	return 0
}

func (c *container) ask(ctx context.Context, l *life, probe *plan.Probe, port uint16) Answer {
	const slack = 15 * time.Second
	ctx, cancel := context.WithTimeout(ctx, time.Duration(probe.TimeoutSeconds)*time.Second+slack)
	defer cancel()
	address := netip.AddrPortFrom(c.pod.Address, port)
	var answer Answer
	var err error
	switch {
	case probe.Exec != nil:
		said := &output{}
		var code int
		code, err = l.Exec(ctx, probe.Exec.Command, said)
		answer = Answer{Passed: code == 0, Text: fmt.Sprintf("exit code %d", code), Output: said.text()}
	case probe.HTTPGet != nil:
		answer, err = c.pod.get(ctx, probe, address)
	case probe.GRPC != nil:
		answer, err = c.pod.checkHealth(ctx, ptr.Deref(probe.GRPC.Service, ""), address)
	default:
		var connection net.Conn
		connection, err = c.pod.dial(ctx, address)
		if err == nil {
			answer.Passed, _ = true, connection.Close()
		}
	}
	if err == nil {
		return answer
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	if ctx.Err() != nil {
		return Answer{Text: "no answer"}
	}
	_, unanswered := errors.AsType[dialError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	return Answer{Text: err.Error(), Unanswered: unanswered, WrongProtocol: notTLS || errors.Is(err, http.ErrSchemeMismatch)}
}

type dialError struct{ error }

// dial connects from the node's side, as the kubelet does, so that a program on loopback is not reached.
func (p *pod) dial(ctx context.Context, address netip.AddrPort) (net.Conn, error) {
	connection, err := p.stage.router.Dial(ctx, address)
	if err != nil {
		return nil, dialError{err}
	}
	context.AfterFunc(ctx, func() { _ = connection.SetDeadline(time.Now()) })
	return connection, nil
}

func (p *pod) transport(ctx context.Context) *http.Transport {
	return &http.Transport{
		DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: 1 << 20,
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, ForceAttemptHTTP2: true,
		DialContext: func(_ context.Context, _, address string) (net.Conn, error) {
			target, err := netip.ParseAddrPort(address)
			if err != nil {
				return nil, err
			}
			return p.dial(ctx, target)
		},
	}
}

func (p *pod) get(ctx context.Context, probe *plan.Probe, address netip.AddrPort) (Answer, error) {
	const mostRedirects = 10
	target, err := url.Parse(probe.HTTPGet.Path)
	if err != nil {
		target = &url.URL{Path: probe.HTTPGet.Path}
	}
	target.Scheme, target.Host = strings.ToLower(cmp.Or(string(probe.HTTPGet.Scheme), "http")), address.String()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return Answer{}, err
	}
	for _, header := range probe.HTTPGet.HTTPHeaders {
		request.Header.Add(header.Name, header.Value)
	}
	for name, value := range map[string]string{"User-Agent": "kube-probe/1", "Accept": "*/*"} {
		if _, set := request.Header[name]; !set {
			request.Header.Set(name, value)
		}
	}
	request.Host = request.Header.Get("Host")
	client := &http.Client{Transport: p.transport(ctx), CheckRedirect: func(next *http.Request, via []*http.Request) error {
		// The kubelet takes a redirect to another host for a pass.
		if next.URL.Hostname() != via[0].URL.Hostname() {
			return http.ErrUseLastResponse
		}
		if len(via) >= mostRedirects {
			return fmt.Errorf("%d redirects", mostRedirects)
		}
		return nil
	}}
	response, err := client.Do(request)
	if err != nil {
		return Answer{}, err
	}
	defer response.Body.Close()
	status := response.StatusCode
	return Answer{Passed: status >= 200 && status < 400, Status: status, Text: strings.TrimSpace(fmt.Sprint(status, " ", http.StatusText(status)))}, nil
}

// checkHealth calls grpc.health.v1.Health/Check, whose two messages are too small to be worth a gRPC library.
func (p *pod) checkHealth(ctx context.Context, service string, address netip.AddrPort) (Answer, error) {
	const stringField1, serving = "\x0a", "\x00\x00\x00\x00\x02\x08\x01"
	message := append(binary.AppendUvarint([]byte(stringField1), uint64(len(service))), service...)
	frame := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+address.String()+"/grpc.health.v1.Health/Check", bytes.NewReader(frame))
	if err != nil {
		return Answer{}, err
	}
	request.Header = http.Header{"Content-Type": {"application/grpc"}, "Te": {"trailers"}}
	transport := p.transport(ctx)
	transport.Protocols = &http.Protocols{}
	transport.Protocols.SetUnencryptedHTTP2(true)
	defer transport.CloseIdleConnections()
	response, err := transport.RoundTrip(request)
	if err != nil {
		return Answer{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, 1<<10))
	if status := cmp.Or(response.Header.Get("Grpc-Status"), response.Trailer.Get("Grpc-Status")); status != "0" {
		return Answer{Text: "the gRPC status " + cmp.Or(status, "unknown")}, err
	}
	return Answer{Passed: strings.HasPrefix(string(body), serving), Text: "not SERVING"}, err
}
