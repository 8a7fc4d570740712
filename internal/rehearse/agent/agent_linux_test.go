package agent

import (
	"io"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/hashicorp/yamux"
)

// connected serves in this process, which needs no right for what these tests ask.
func connected(t *testing.T) *Remote {
	near, far := net.Pipe()
	session, err := yamux.Server(far, sessionConfig())
	if err != nil {
		t.Fatal(err)
	}
	go (&server{session: session}).serve()
	remote, err := Connect(near)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(remote.Close)
	return remote
}

func TestAConnectionIsSeenAndCarried(t *testing.T) {
	remote := connected(t)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address := netip.MustParseAddrPort(listener.Addr().String())
	go func() {
		if connection, err := listener.Accept(); err == nil {
			question, _ := io.ReadAll(connection)
			_, _ = connection.Write(append(question, '!'))
			_ = connection.Close()
		}
	}()
	if sockets, err := remote.Sockets(t.Context()); err != nil || !slices.Contains(sockets.Listening, address) {
		t.Errorf("%v is not among %v: %v", address, sockets, err)
	}
	stream, err := remote.Dial(t.Context(), address)
	if err != nil {
		t.Fatal(err)
	}
	_, _ = stream.Write([]byte("hello"))
	_ = stream.Close()
	if answer, _ := io.ReadAll(stream); string(answer) != "hello!" {
		t.Errorf("got %q", answer)
	}
	_ = listener.Close()
	if _, err := remote.Dial(t.Context(), address); err == nil || err.Error() != "connection refused" {
		t.Errorf("got %v", err)
	}
}

func TestNoPathLeadsOutOfAVolume(t *testing.T) {
	remote, volume, outside := connected(t), t.TempDir(), t.TempDir()
	if err := remote.Write(t.Context(), volume, []File{{Path: "out", Mode: fs.ModeSymlink, Data: []byte(outside)}}); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{"out", "out/new", "../new"} {
		if remote.SubPath(t.Context(), volume, path) == nil || remote.Write(t.Context(), volume, []File{{Path: path + "/file"}}) == nil {
			t.Errorf("%s is accepted", path)
		}
	}
	if err := remote.SubPath(t.Context(), volume, "a/b"); err != nil {
		t.Error(err)
	}
	if made, _ := filepath.Glob(outside + "/*"); len(made) > 0 {
		t.Errorf("it made %v", made)
	}
	if info, err := os.Stat(volume + "/a/b"); err != nil || !info.IsDir() {
		t.Errorf("no folder: %v", err)
	}
}

func packet(protocol byte, payload string) []byte {
	return []byte("\x45\x00\x00\x28\x00\x00\x40\x00\x40" + string(protocol) + "\x00\x00\x0a\xf4\x01\x02\xc6\x33\x64\x01" + payload)
}

func TestOnlyTheStartOfAConversationIsAnAttempt(t *testing.T) {
	const toPort80 = "\x99\x99\x00\x50" + "sequence" + "\x50"
	want := Attempt{TCP, netip.MustParseAddr("10.244.1.2"), netip.MustParseAddrPort("198.51.100.1:80")}
	if got, ok := attemptIn(packet(6, toPort80+"\x02")); !ok || got != want {
		t.Errorf("got %v", got)
	}
	for _, flags := range []string{"\x12", "\x10", "\x04", ""} {
		if got, ok := attemptIn(packet(6, toPort80+flags)); ok {
			t.Errorf("the flags %q give %v", flags, got)
		}
	}
}

func TestAProcessCannotHideItsStateInItsName(t *testing.T) {
	if state, ticks := parseStat("7 (a) S b) R 1 1 1 0 -1 0 0 0 0 0 10 20 3 4 20"); state != "R" || ticks != 37 {
		t.Errorf("got %s, %d", state, ticks)
	}
}

func FuzzWhatProgramsControl(f *testing.F) {
	f.Add(packet(17, "\x99\x99\x00\x35"))
	f.Add([]byte("0: 0100007F:1F90 00000000:0000 0A\nTcp: AttemptFails\nTcp: 3"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if attempt, ok := attemptIn(data); ok && !attempt.To.Addr().Is4() {
			t.Errorf("got %v", attempt)
		}
		for _, address := range listeners(string(data)) {
			if !address.IsValid() {
				t.Errorf("got %v", address)
			}
		}
		counter(string(data), "AttemptFails")
		parseStat(string(data))
	})
}
