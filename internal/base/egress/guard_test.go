package egress

import (
	"errors"
	"net"
	"net/http"
	"net/netip"
	"testing"
)

func TestGuardDecisions(t *testing.T) {
	t.Parallel()
	type allowed struct{ inRun, inServer bool }
	for want, addresses := range map[allowed][]string{
		{false, false}: {
			"169.254.169.254", "169.254.170.2", "::ffff:169.254.169.254", "64:ff9b::a9fe:a9fe", "fd00:ec2::254",
			"100.100.100.200", "168.63.129.16", "fe80::a9fe:a9fe%eth0",
		},
		{true, false}: {"127.0.0.1", "127.9.9.9", "::1", "::ffff:127.0.0.1", "0.0.0.0", "0.1.2.3", "::", "fe80::1%eth0", "224.0.0.1"},
		{true, true}:  {"10.0.0.1", "192.168.1.1", "100.64.0.1", "203.0.113.1", "fd12::1", "2001:db8::1"},
	} {
		for _, text := range addresses {
			address := netip.MustParseAddr(text)
			got := allowed{guard(false).checkAddress(address) == nil, guard(true).checkAddress(address) == nil}
			if got != want {
				t.Errorf("%s: got %+v, want %+v", text, got, want)
			}
		}
	}
}

func TestTheRealDialerAppliesTheGuard(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	network, err := New(Options{Guarded: true})
	if err != nil {
		t.Fatal(err)
	}
	for _, transport := range []*http.Transport{network.transport(direct), network.transport(overLoopback)} {
		_, err := transport.DialContext(t.Context(), "tcp", listener.Addr().String())
		if _, refused := errors.AsType[Refusal](err); !refused {
			t.Errorf("got %v", err)
		}
	}
}
