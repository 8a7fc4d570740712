// Package agent is the small Linux program that works for kcheck inside the
// container engine, and the way to talk to it. It decides nothing: it makes
// links and files, carries connections, and tells what it sees.
//
// Its standard input and output carry many streams. Each starts with one line
// of JSON, and a stream for a connection goes on with that connection's bytes.
package agent

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net/netip"
	"time"

	"github.com/hashicorp/yamux"
)

// Argument makes kcheck's own binary act as the agent, if it is the only one.
const Argument = "--rehearsal-agent"

// Guard is the variable with which an agent takes the processes that it can see with it when it ends.
const Guard = "KCHECK_AGENT_GUARD=1"

type operation string

const (
	opRoute    operation = "route"
	opJoin     operation = "join"
	opAdopt    operation = "adopt"
	opListen   operation = "listen"
	opDial     operation = "dial"
	opAttempts operation = "attempts"
	opSockets  operation = "sockets"
	opWrite    operation = "write"
	opSubPath  operation = "subpath"
	opDisk     operation = "disk"
	opUsage    operation = "usage"
)

type request struct {
	Operation operation
	Prefix    netip.Prefix   `json:",omitzero"`
	Link      Link           `json:",omitzero"`
	Address   netip.AddrPort `json:",omitzero"`
	Protocol  Protocol       `json:",omitempty"`
	Folder    string         `json:",omitempty"`
	Path      string         `json:",omitempty"`
	Files     []File         `json:",omitempty"`
}

type reply struct {
	Error    string    `json:",omitempty"`
	IPv6     bool      `json:",omitempty"`
	Attempts []Attempt `json:",omitempty"`
	Sockets  Sockets   `json:",omitzero"`
	Bytes    int64     `json:",omitempty"`
	Usage    Usage     `json:",omitzero"`
}

// Protocol is what runs on IP.
type Protocol string

// The protocols that the agent tells apart.
const (
	TCP  Protocol = "TCP"
	UDP  Protocol = "UDP"
	ICMP Protocol = "ICMP"
)

// Link is the cable between a pod and the router.
type Link struct {
	// Name is that of the router's end.
	Name        string
	Pod, Router netip.Prefix
}

// Attempt is the start of a conversation.
type Attempt struct {
	Protocol Protocol
	From     netip.Addr
	To       netip.AddrPort
}

// Sockets is the state of a pod's TCP.
type Sockets struct {
	Listening []netip.AddrPort
	// Failed counts the connections that the pod has tried in vain, even on loopback.
	Failed int
}

// File is a file, folder or symbolic link, as its mode says. A link's target is its Data.
type File struct {
	Path     string
	Mode     fs.FileMode
	UID, GID int
	Data     []byte `json:",omitempty"`
}

// Usage is what the processes of a container have done since the agent joined them.
type Usage struct {
	// Idle is the time in which none ran, queued for a processor or waited for the
	// disk. A busy machine makes it grow more slowly, and never faster.
	Idle time.Duration
	CPU  time.Duration
	// Peak is the most memory that they held, in bytes.
	Peak int64
}

func sessionConfig() *yamux.Config {
	config := yamux.DefaultConfig()
	// A busy engine is slow to answer, and a dead one closes the connection.
	config.EnableKeepAlive, config.ConnectionWriteTimeout, config.LogOutput = false, time.Minute, io.Discard
	return config
}

func send[T request | reply | Attempt](stream io.Writer, message T) error {
	return json.NewEncoder(stream).Encode(message)
}

// receive reads no further than its line, since a connection's bytes may follow.
func receive[T request | reply | Attempt](stream io.Reader) (T, error) {
	const longestLine = 64 << 20
	var message T
	var line []byte
	for next := make([]byte, 1); len(line) < longestLine; line = append(line, next[0]) {
		if _, err := io.ReadFull(stream, next); err != nil {
			return message, err
		}
		if next[0] == '\n' {
			return message, json.Unmarshal(line, &message)
		}
	}
	return message, errors.New("the message is too long")
}

// Splice copies both ways until both have ended, and closes both.
func Splice(a, b io.ReadWriteCloser) {
	done := make(chan struct{})
	go func() {
		pour(a, b)
		close(done)
	}()
	pour(b, a)
	<-done
	_, _ = a.Close(), b.Close()
}

// pour passes on the end of one direction only. A stream's Close does just that.
func pour(to io.WriteCloser, from io.Reader) {
	_, _ = io.Copy(to, from)
	if socket, ok := to.(interface{ CloseWrite() error }); ok {
		_ = socket.CloseWrite()
	} else {
		_ = to.Close()
	}
}
