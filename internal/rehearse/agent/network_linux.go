package agent

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

func (s *server) route(services netip.Prefix) (ipv6 bool, err error) {
	// On loopback, an address makes its whole prefix local.
	if err := bringUp("lo", services); err != nil {
		return false, err
	}
	_, absent := os.Stat("/proc/sys/net/ipv6")
	return absent == nil, s.witness.start()
}

func join(link Link) error {
	cable := &netlink.Veth{LinkAttrs: netlink.NewLinkAttrs(), PeerName: link.Name, PeerNamespace: netlink.NsPid(1)}
	cable.Name = "eth0"
	if err := netlink.LinkAdd(cable); err != nil {
		return fmt.Errorf("cannot make the pod's network interface: %w", err)
	}
	if err := bringUp(cable.Name, link.Pod); err != nil {
		return err
	}
	return netlink.RouteAdd(&netlink.Route{Gw: link.Router.Addr().AsSlice()})
}

func adopt(link Link) error {
	// The kernel takes its time to remove the links of a pod that has ended.
	addresses, _ := netlink.AddrList(nil, netlink.FAMILY_V4)
	for _, address := range addresses {
		if address.IP.Equal(link.Router.Addr().AsSlice()) {
			_ = netlink.LinkDel(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: address.LinkIndex}})
		}
	}
	return bringUp(link.Name, link.Router)
}

func bringUp(name string, address netip.Prefix) error {
	link, err := netlink.LinkByName(name)
	if err == nil {
		err = netlink.AddrAdd(link, &netlink.Addr{IPNet: &net.IPNet{IP: address.Addr().AsSlice(), Mask: net.CIDRMask(address.Bits(), 32)}})
	}
	if err == nil {
		err = netlink.LinkSetUp(link)
	}
	if err != nil {
		return fmt.Errorf("cannot set up the interface %s: %w", name, err)
	}
	return nil
}

// witness notes every attempt that reaches the router, whether or not anything answers.
type witness struct {
	mu   sync.Mutex
	seen []Attempt
}

func (w *witness) start() error {
	protocol := binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_IP))
	socket, err := unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, int(protocol))
	if err != nil {
		return fmt.Errorf("cannot watch the pods' traffic: %w", err)
	}
	go func() {
		for headers := make([]byte, 128); ; {
			size, err := unix.Read(socket, headers)
			if err != nil {
				continue
			}
			if attempt, ok := attemptIn(headers[:size]); ok {
				w.note(attempt)
			}
		}
	}()
	return nil
}

func (w *witness) note(attempt Attempt) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.seen) < atOnce && !slices.Contains(w.seen, attempt) {
		w.seen = append(w.seen, attempt)
	}
}

func (w *witness) take() []Attempt {
	w.mu.Lock()
	defer w.mu.Unlock()
	seen := w.seen
	w.seen = nil
	return seen
}

// attemptIn reads an IPv4 packet that opens a TCP connection, is a datagram or is a ping.
func attemptIn(packet []byte) (Attempt, bool) {
	const shortestHeader, syn, ack, echoRequest = 20, 0x02, 0x10, 8
	if len(packet) < shortestHeader || binary.BigEndian.Uint16(packet[6:])&0x1fff != 0 {
		return Attempt{}, false
	}
	from, to := netip.AddrFrom4([4]byte(packet[12:])), netip.AddrFrom4([4]byte(packet[16:]))
	payload := packet[min(len(packet), int(packet[0]&0x0f)*4):]
	switch protocol := packet[9]; {
	case protocol == unix.IPPROTO_TCP && len(payload) >= 14 && payload[13]&(syn|ack) == syn:
		return Attempt{TCP, from, netip.AddrPortFrom(to, binary.BigEndian.Uint16(payload[2:]))}, true
	case protocol == unix.IPPROTO_UDP && len(payload) >= 4:
		return Attempt{UDP, from, netip.AddrPortFrom(to, binary.BigEndian.Uint16(payload[2:]))}, true
	case protocol == unix.IPPROTO_ICMP && len(payload) > 0 && payload[0] == echoRequest:
		return Attempt{ICMP, from, netip.AddrPortFrom(to, 0)}, true
	}
	return Attempt{}, false
}

func sockets() (Sockets, error) {
	four, err := os.ReadFile("/proc/self/net/tcp")
	six, _ := os.ReadFile("/proc/self/net/tcp6")
	counters, countersErr := os.ReadFile("/proc/self/net/snmp")
	return Sockets{Listening: listeners(string(four) + string(six)), Failed: counter(string(counters), "AttemptFails")}, errors.Join(err, countersErr)
}

// listeners reads the table of proc_net(5), whose addresses are 32-bit words in the machine's byte order.
func listeners(table string) []netip.AddrPort {
	const listening = "0A"
	var found []netip.AddrPort
	for line := range strings.Lines(table) {
		fields := strings.Fields(line)
		if len(fields) < 4 || fields[3] != listening {
			continue
		}
		host, port, _ := strings.Cut(fields[1], ":")
		words, _ := hex.DecodeString(host)
		var raw []byte
		for ; len(words) >= 4; words = words[4:] {
			raw = binary.NativeEndian.AppendUint32(raw, binary.BigEndian.Uint32(words))
		}
		number, err := strconv.ParseUint(port, 16, 16)
		if address, ok := netip.AddrFromSlice(raw); ok && err == nil {
			found = append(found, netip.AddrPortFrom(address.Unmap(), uint16(number)))
		}
	}
	slices.SortFunc(found, netip.AddrPort.Compare)
	return slices.Compact(found)
}

// counter reads a table in which a line of names comes before each line of values.
func counter(table, name string) int {
	column := -1
	for line := range strings.Lines(table) {
		fields := strings.Fields(line)
		if column >= 0 && column < len(fields) {
			value, _ := strconv.Atoi(fields[column])
			return value
		}
		column = slices.Index(fields, name)
	}
	return 0
}
