package plan

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kcheck-dev/kcheck/internal/cluster"
)

// Domain is that of the cluster's Services.
const Domain = "svc.cluster.local"

// LowestPort is the sysctl below which only root may listen.
const LowestPort = "net.ipv4.ip_unprivileged_port_start"

// The addresses of the cluster that a rehearsal plays. They exist only inside its seal.
var (
	APIServer  = netip.AddrFrom4([4]byte{10, 96, 0, 1})
	NameServer = netip.AddrFrom4([4]byte{10, 96, 0, 10})
	Services   = netip.PrefixFrom(APIServer, 16)
	Node       = netip.AddrFrom4([4]byte{192, 0, 2, 1})
)

// PodAddress is that of the nth pod of a rehearsal, from 1.
func PodAddress(n int) netip.Addr { return netip.AddrFrom4([4]byte{10, 244, byte(n), 2}) }

// Addresses hands each Service an address. It is safe for concurrent use.
type Addresses struct {
	mu    sync.Mutex
	taken map[netip.Addr]*corev1.Service
}

// Of goes by the Service's name, so that a pod's variables stay the same from run to run.
func (a *Addresses) Of(service *corev1.Service) netip.Addr {
	const first, count = 256, 254 * 256
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.taken == nil {
		a.taken = map[netip.Addr]*corev1.Service{}
	}
	for n := crc32.ChecksumIEEE([]byte(service.Namespace + "/" + service.Name)); ; n++ {
		host := first + n%count
		address := netip.AddrFrom4([4]byte{10, 96, byte(host >> 8), byte(host)})
		if holder := a.taken[address]; holder == nil || len(a.taken) == count || holder.Namespace == service.Namespace && holder.Name == service.Name {
			a.taken[address] = service
			return address
		}
	}
}

// Service gives the one that has been handed an address, or nil.
func (a *Addresses) Service(address netip.Addr) *corev1.Service {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.taken[address]
}

// Headless reports whether a Service's name leads straight to its pods.
func Headless(service *corev1.Service) bool { return service.Spec.ClusterIP == corev1.ClusterIPNone }

// Linked lists the Services for which the kubelet gives a pod variables.
func Linked(view *cluster.View, pod *corev1.Pod) []*corev1.Service {
	if !ptr.Deref(pod.Spec.EnableServiceLinks, true) {
		return nil
	}
	linked := slices.DeleteFunc(slices.Clone(cluster.List[*corev1.Service](view, pod.Namespace).Items), func(s *corev1.Service) bool {
		return Headless(s) || s.Spec.Type == corev1.ServiceTypeExternalName || len(s.Spec.Ports) == 0 || s.Name == "kubernetes"
	})
	slices.SortFunc(linked, func(a, b *corev1.Service) int { return cmp.Compare(a.Name, b.Name) })
	return linked
}

func (b *builder) serviceLinks() []corev1.EnvVar {
	links := linksOf("kubernetes", APIServer, []corev1.ServicePort{{Name: "https", Port: 443}})
	for _, service := range Linked(b.Facts.Cluster, b.pod) {
		links = append(links, linksOf(service.Name, b.Addresses.Of(service), service.Spec.Ports)...)
	}
	return links
}

// VariableName is a Service's or port's name as its variables spell it.
func VariableName(name string) string { return strings.ToUpper(strings.ReplaceAll(name, "-", "_")) }

func linksOf(service string, address netip.Addr, ports []corev1.ServicePort) []corev1.EnvVar {
	var links []corev1.EnvVar
	add := func(suffix, value string) { links = append(links, literal(VariableName(service)+"_"+suffix, value)) }
	add("SERVICE_HOST", address.String())
	for i, port := range ports {
		number, protocol := strconv.Itoa(int(port.Port)), string(cmp.Or(port.Protocol, corev1.ProtocolTCP))
		url := fmt.Sprintf("%s://%s:%s", strings.ToLower(protocol), address, number)
		if i == 0 {
			add("SERVICE_PORT", number)
			add("PORT", url)
		}
		if port.Name != "" {
			add("SERVICE_PORT_"+VariableName(port.Name), number)
		}
		prefix := "PORT_" + number + "_" + protocol
		add(prefix, url)
		add(prefix+"_PROTO", strings.ToLower(protocol))
		add(prefix+"_PORT", number)
		add(prefix+"_ADDR", address.String())
	}
	return links
}

func (b *builder) planNetwork() {
	spec := &b.pod.Spec
	options := []string{"ndots:5"}
	if spec.DNSPolicy != corev1.DNSNone && spec.DNSPolicy != corev1.DNSDefault {
		b.Search = []string{b.Namespace + "." + Domain, Domain, "cluster.local"}
	}
	if own := spec.DNSConfig; own != nil {
		b.Search = append(b.Search, own.Searches...)
		for _, option := range own.Options {
			options = append(options, strings.TrimSuffix(option.Name+":"+ptr.Deref(option.Value, ""), ":"))
		}
	}
	if spec.DNSPolicy == corev1.DNSNone || spec.DNSConfig != nil && len(spec.DNSConfig.Searches) > 0 {
		b.makeUp(MadeUp{What: "a name server that knows only the cluster's names"})
	}
	b.Resolver = fmt.Sprintf("search %s\nnameserver %s\noptions %s\n", strings.Join(b.Search, " "), NameServer, strings.Join(options, " "))

	names := b.Hostname
	if spec.Subdomain != "" {
		names = fmt.Sprintf("%s.%s.%s.%s\t%[1]s", b.Hostname, spec.Subdomain, b.Namespace, Domain)
	}
	b.Hosts = fmt.Sprintf("127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n%s\t%s\n", b.Pod.Address, names)
	for _, alias := range spec.HostAliases {
		b.Hosts += alias.IP + "\t" + strings.Join(alias.Hostnames, "\t") + "\n"
	}

	b.Sysctls = map[string]string{LowestPort: "0"}
	if nodes := b.Facts.Cluster.Nodes().Items; len(nodes) > 0 && !slices.ContainsFunc(nodes, mayOpenLowPorts) {
		b.Sysctls[LowestPort] = "1024"
	}
	if spec.SecurityContext != nil {
		for _, sysctl := range spec.SecurityContext.Sysctls {
			b.Sysctls[strings.ReplaceAll(sysctl.Name, "/", ".")] = sysctl.Value
		}
	}
}

// mayOpenLowPorts reports that any user may listen below port 1024 on a node. Docker, k3s and containerd 2 allow it.
func mayOpenLowPorts(node *corev1.Node) bool {
	runtime := node.Status.NodeInfo.ContainerRuntimeVersion
	return !strings.HasPrefix(runtime, "cri-o://") && (!strings.HasPrefix(runtime, "containerd://1.") || strings.Contains(runtime, "k3s"))
}
