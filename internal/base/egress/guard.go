package egress

import (
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"
	"syscall"
)

// guard is set for a server that takes host names from others. It refuses
// loopback, link-local, unspecified and multicast addresses. Metadata addresses
// are refused even without it.
type guard bool

var (
	// Several clouds put credentials at one address or another of this range.
	linkLocal = netip.MustParsePrefix("169.254.0.0/16")
	nat64     = netip.MustParsePrefix("64:ff9b::/96")
	thisHost  = netip.MustParsePrefix("0.0.0.0/8")

	metadataRanges = []netip.Prefix{
		linkLocal,
		netip.MustParsePrefix("fd00:ec2::/32"),          // AWS
		netip.MustParsePrefix("fd20:ce::254/128"),       // Google
		netip.MustParsePrefix("168.63.129.16/32"),       // Azure
		netip.MustParsePrefix("100.100.100.200/32"),     // Alibaba
		netip.MustParsePrefix("192.0.0.192/32"),         // Oracle
		netip.MustParsePrefix("fd00:c1::a9fe:a9fe/128"), // Oracle
		netip.MustParsePrefix("fe80::a9fe:a9fe/128"),    // OpenStack
	}
	metadataNames = []string{"metadata", "metadata.google.internal", "metadata.goog", "instance-data", "instance-data.ec2.internal"}
)

// checkAddress decides whether an address may be dialled.
func (g guard) checkAddress(address netip.Addr) error {
	address = address.WithZone("").Unmap()
	if nat64.Contains(address) {
		raw := address.As16()
		address = netip.AddrFrom4([4]byte(raw[12:]))
	}
	switch {
	case slices.ContainsFunc(metadataRanges, func(p netip.Prefix) bool { return p.Contains(address) }):
		return forbidden("a cloud metadata or link-local address")
	case !bool(g):
		return nil
	case address.IsLoopback(), address.IsUnspecified(), thisHost.Contains(address):
		return forbidden("its own loopback address")
	case !address.IsGlobalUnicast():
		return forbidden("a link-local or multicast address")
	}
	return nil
}

// control vets the very address that the dialer is about to connect to, so
// that DNS has no second chance to answer otherwise.
func (g guard) control(_, address string, _ syscall.RawConn) error {
	target, err := netip.ParseAddrPort(address)
	if err != nil {
		return forbidden("an address that it cannot read")
	}
	return g.checkAddress(target.Addr())
}

// checkName vets what can be told without DNS.
func (g guard) checkName(name string) error {
	name = strings.TrimSuffix(strings.ToLower(name), ".")
	if address, err := netip.ParseAddr(name); err == nil {
		return g.checkAddress(address)
	}
	last := name[strings.LastIndex(name, ".")+1:]
	switch {
	case slices.Contains(metadataNames, name):
		return forbidden("a cloud metadata address")
	case strings.Trim(last, "0123456789") == "" || strings.HasPrefix(last, "0x") && strings.Trim(last[2:], "0123456789abcdef") == "":
		// A proxy may read "2852039166" or "0xa9fea9fe" as an IP address.
		return forbidden("a numeric host that is not a plain IP address")
	case bool(g) && last == "localhost":
		return forbidden("its own loopback address")
	}
	return nil
}

func forbidden(what string) error { return Refusal("kcheck does not connect to " + what) }

// Loopback reports whether a host, with any port, means "this machine".
func Loopback(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	address, err := netip.ParseAddr(name)
	return name == "localhost" || err == nil && address.Unmap().IsLoopback()
}

// Confidential reports whether a login sent to the URL is safe from eavesdroppers.
func Confidential(target *url.URL) bool { return target.Scheme == "https" || Loopback(target.Host) }

func matchesHost(patterns []string, host string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(strings.ToLower(pattern), strings.ToLower(host)) // New has checked the patterns
		return matched || pattern == host
	})
}
