package agent

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"time"

	"github.com/hashicorp/yamux"
)

// Remote is a running agent. It is safe for concurrent use.
type Remote struct{ session *yamux.Session }

// Connect talks to an agent through its standard input and output.
func Connect(stdio io.ReadWriteCloser) (*Remote, error) {
	session, err := yamux.Client(stdio, sessionConfig())
	return &Remote{session}, err
}

// Close makes the agent end.
func (r *Remote) Close() { _ = r.session.Close() }

func (r *Remote) open(ctx context.Context, question request) (net.Conn, reply, error) {
	stream, err := r.session.Open()
	if err != nil {
		return nil, reply{}, err
	}
	defer context.AfterFunc(ctx, func() { _ = stream.SetDeadline(time.Now()) })()
	var answer reply
	if err = send(stream, question); err == nil {
		answer, err = receive[reply](stream)
	}
	if err == nil && answer.Error != "" {
		err = errors.New(answer.Error)
	}
	if err != nil {
		_ = stream.Close()
		return nil, answer, err
	}
	return stream, answer, nil
}

func (r *Remote) call(ctx context.Context, question request) (reply, error) {
	stream, answer, err := r.open(ctx, question)
	if err == nil {
		_ = stream.Close()
	}
	return answer, err
}

// Route makes the agent the router, and owner of the Services' addresses. It tells whether the kernel has IPv6.
func (r *Remote) Route(ctx context.Context, services netip.Prefix) (ipv6 bool, err error) {
	answer, err := r.call(ctx, request{Operation: opRoute, Prefix: services})
	return answer.IPv6, err
}

// Join links the agent's network to that of the router, which is its process 1.
func (r *Remote) Join(ctx context.Context, link Link) error {
	_, err := r.call(ctx, request{Operation: opJoin, Link: link})
	return err
}

// Adopt brings up the router's end of a link, and drops any earlier link to the same address.
func (r *Remote) Adopt(ctx context.Context, link Link) error {
	_, err := r.call(ctx, request{Operation: opAdopt, Link: link})
	return err
}

// Listen hands what arrives at an address to Accept.
func (r *Remote) Listen(ctx context.Context, protocol Protocol, address netip.AddrPort) error {
	_, err := r.call(ctx, request{Operation: opListen, Protocol: protocol, Address: address})
	return err
}

// Accept gives the next connection. That of a datagram holds just it, and takes one answer.
func (r *Remote) Accept() (net.Conn, Attempt, error) {
	stream, err := r.session.Accept()
	if err != nil {
		return nil, Attempt{}, err
	}
	attempt, err := receive[Attempt](stream)
	return stream, attempt, err
}

// Dial makes a TCP connection from the agent's network.
func (r *Remote) Dial(ctx context.Context, address netip.AddrPort) (net.Conn, error) {
	stream, _, err := r.open(ctx, request{Operation: opDial, Address: address})
	return stream, err
}

// Attempts gives those that have reached the router since the last call.
func (r *Remote) Attempts(ctx context.Context) ([]Attempt, error) {
	answer, err := r.call(ctx, request{Operation: opAttempts})
	return answer.Attempts, err
}

// Sockets describes the agent's network.
func (r *Remote) Sockets(ctx context.Context) (Sockets, error) {
	answer, err := r.call(ctx, request{Operation: opSockets})
	return answer.Sockets, err
}

// Write makes files below a folder, in their order. The path "." is the folder itself.
func (r *Remote) Write(ctx context.Context, folder string, files []File) error {
	_, err := r.call(ctx, request{Operation: opWrite, Folder: folder, Files: files})
	return err
}

// SubPath makes a folder for a subPath that is not there, as the kubelet does. It refuses one that leads out of the volume.
func (r *Remote) SubPath(ctx context.Context, volume, path string) error {
	_, err := r.call(ctx, request{Operation: opSubPath, Folder: volume, Path: path})
	return err
}

// DiskUsed gives the bytes that the files below a folder take up.
func (r *Remote) DiskUsed(ctx context.Context, folder string) (int64, error) {
	answer, err := r.call(ctx, request{Operation: opDisk, Folder: folder})
	return answer.Bytes, err
}

// Usage starts to measure the processes that the agent can see, and gives the figures so far.
func (r *Remote) Usage(ctx context.Context) (Usage, error) {
	answer, err := r.call(ctx, request{Operation: opUsage})
	return answer.Usage, err
}
