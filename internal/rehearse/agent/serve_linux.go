package agent

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/hashicorp/yamux"
)

// lifetime ends an agent whose kcheck has gone without the engine noticing.
const lifetime = 20 * time.Minute

type server struct {
	session *yamux.Session
	witness witness
	meter   meter
}

type stdio struct {
	io.ReadCloser
	io.Writer
}

// Main serves kcheck until standard input ends, and returns the exit code.
func Main() int {
	// As process 1 of a pod, it inherits orphans. This has the kernel bury them.
	signal.Ignore(syscall.SIGCHLD, syscall.SIGPIPE)
	session, err := yamux.Server(stdio{os.Stdin, os.Stdout}, sessionConfig())
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 2
	}
	s := &server{session: session}
	go s.serve()
	select {
	case <-session.CloseChan():
	case <-time.After(lifetime):
	}
	if slices.Contains(os.Environ(), Guard) {
		killContainer()
	}
	return 0
}

func (s *server) serve() {
	for {
		stream, err := s.session.Accept()
		if err != nil {
			return
		}
		go s.handle(stream)
	}
}

func (s *server) handle(stream net.Conn) {
	defer stream.Close()
	question, err := receive[request](stream)
	if err != nil {
		return
	}
	var answer reply
	var connection net.Conn
	switch question.Operation {
	case opRoute:
		answer.IPv6, err = s.route(question.Prefix)
	case opJoin:
		err = join(question.Link)
	case opAdopt:
		err = adopt(question.Link)
	case opListen:
		err = s.listen(question.Protocol, question.Address)
	case opDial:
		connection, err = dial(question.Address)
	case opAttempts:
		answer.Attempts = s.witness.take()
	case opSockets:
		answer.Sockets, err = sockets()
	case opWrite:
		err = write(question.Folder, question.Files)
	case opSubPath:
		err = prepareSubPath(question.Folder, question.Path)
	case opDisk:
		answer.Bytes = diskUsed(question.Folder)
	case opUsage:
		answer.Usage = s.meter.read()
	default:
		err = fmt.Errorf("the agent does not know %q: it is of another version than kcheck", question.Operation)
	}
	if err != nil {
		answer.Error = err.Error()
	}
	_ = send(stream, answer) // If kcheck has gone, so does the agent.
	if connection != nil {
		Splice(stream, connection)
	}
}

func dial(address netip.AddrPort) (net.Conn, error) {
	connection, err := net.DialTimeout("tcp", address.String(), 10*time.Second)
	if cause, ok := errors.AsType[syscall.Errno](err); ok {
		return nil, cause
	}
	return connection, err
}

// atOnce bounds what a program can make kcheck hold, for each address.
const atOnce = 256

func (s *server) listen(protocol Protocol, address netip.AddrPort) error {
	if protocol == UDP {
		socket, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(address))
		if err == nil {
			go s.relayDatagrams(socket, address)
		}
		return err
	}
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(address))
	if err == nil {
		go s.relayConnections(listener, address)
	}
	return err
}

func (s *server) relayConnections(listener *net.TCPListener, address netip.AddrPort) {
	for slots := make(chan struct{}, atOnce); ; {
		connection, err := listener.AcceptTCP()
		if err != nil {
			return
		}
		slots <- struct{}{}
		go func() {
			defer func() { <-slots }()
			defer connection.Close()
			from, _ := netip.ParseAddrPort(connection.RemoteAddr().String())
			if stream, err := s.announce(Attempt{TCP, from.Addr(), address}); err == nil {
				Splice(stream, connection)
			}
		}()
	}
}

func (s *server) relayDatagrams(socket *net.UDPConn, address netip.AddrPort) {
	const largest = 4096
	for slots := make(chan struct{}, atOnce); ; {
		datagram := make([]byte, largest)
		size, from, err := socket.ReadFromUDPAddrPort(datagram)
		if err != nil {
			return
		}
		slots <- struct{}{}
		go func() {
			defer func() { <-slots }()
			stream, err := s.announce(Attempt{UDP, from.Addr().Unmap(), address})
			if err != nil {
				return
			}
			_, _ = stream.Write(datagram[:size])
			_ = stream.Close()
			if answer, _ := io.ReadAll(stream); len(answer) > 0 {
				_, _ = socket.WriteToUDPAddrPort(answer, from)
			}
		}()
	}
}

func (s *server) announce(attempt Attempt) (net.Conn, error) {
	stream, err := s.session.Open()
	if err != nil {
		return nil, err
	}
	return stream, send(stream, attempt)
}
