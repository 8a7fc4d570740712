package network

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// address is a host in a container's settings that may be a Service.
type address struct {
	namespace, service string
	// pod is set for the name of one pod under a headless Service.
	pod string
	// port is 0 if none is given.
	port int32
	// inCluster means that it has ".svc", and so can be nothing but a Service.
	inCluster bool
	// qualified means that it names its namespace.
	qualified bool

	field     object.Path
	container string
	// file is the key of the mounted ConfigMap that holds it, if any.
	file string
}

// mention is a Service that a container's settings name.
type mention struct {
	address
	service *corev1.Service
	// ports are those of the Service that the address may mean.
	ports []corev1.ServicePort
}

// The groups are the host and the port.
var addressSyntax = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:[a-z][a-z0-9+:]*:///?(?:[^@/]*@)?)?([a-z][a-z0-9.-]*)(?::(\d+))?(?:[/?].*)?$`)
})

// addressesIn reads env, arguments and the deploy's ConfigMaps behind env.
func addressesIn(facts *check.Facts, w *workload.Workload) (addresses []address) {
	for _, c := range w.Containers {
		scan := func(setting, text string, field func() object.Path) {
			for _, a := range addressesAmong(text, w.Namespace(), namesAHost(setting)) {
				a.field, a.container = field(), c.Name
				addresses = append(addresses, a)
			}
		}
		at := func(list string, i int, rest object.Path) func() object.Path {
			return func() object.Path { return c.Path.Child(list).Index(i) + rest }
		}
		for i, variable := range c.Env {
			if from := variable.ValueFrom; from != nil && from.ConfigMapKeyRef != nil {
				scan(variable.Name, writtenData(facts, w, from.ConfigMapKeyRef.Name)[from.ConfigMapKeyRef.Key], at("env", i, ".name"))
			} else {
				scan(variable.Name, variable.Value, at("env", i, ".value"))
			}
		}
		for i, from := range c.EnvFrom {
			if from.ConfigMapRef != nil {
				data := writtenData(facts, w, from.ConfigMapRef.Name)
				for _, key := range slices.Sorted(maps.Keys(data)) {
					scan(key, data[key], at("envFrom", i, ".configMapRef.name"))
				}
			}
		}
		for i, word := range c.Command {
			scan(flagOf(c.Command, i), word, at("command", i, ""))
		}
		for i, word := range c.Args {
			scan(flagOf(c.Args, i), word, at("args", i, ""))
		}
	}
	return addresses
}

// A larger file is a dashboard or a data set, and no configuration.
const maxFileBytes = 64 << 10

// addressesInFiles reads the deploy's ConfigMaps that the pod mounts, but for their comments.
func addressesInFiles(facts *check.Facts, w *workload.Workload) (addresses []address) {
	for i := range w.Pod.Spec.Volumes {
		volume := &w.Pod.Spec.Volumes[i]
		if volume.ConfigMap == nil || !w.Mounts(volume.Name) {
			continue
		}
		data := writtenData(facts, w, volume.ConfigMap.Name)
		for _, key := range slices.Sorted(maps.Keys(data)) {
			if len(data[key]) > maxFileBytes {
				continue
			}
			for line := range strings.Lines(data[key]) {
				line, _, _ = strings.Cut(line, "#")
				for _, a := range addressesAmong(line, w.Namespace(), false) {
					a.field, a.file = w.Path.Child("volumes").Index(i).Child("configMap.name"), key
					addresses = append(addresses, a)
				}
			}
		}
	}
	return addresses
}

// writtenData leaves out the cluster's ConfigMaps, whose values a snapshot lacks.
func writtenData(facts *check.Facts, w *workload.Workload, name string) map[string]string {
	if o := facts.Cluster.WrittenAs(object.KindOf[*corev1.ConfigMap](), w.Namespace(), name); o != nil {
		if configMap, ok := o.Value.(*corev1.ConfigMap); ok {
			return configMap.Data
		}
	}
	return nil
}

// flagOf gives the flag of which a word is the value, if any.
func flagOf(words []string, i int) string {
	if flag, _, joined := strings.Cut(words[i], "="); joined && strings.HasPrefix(flag, "-") {
		return flag
	}
	if i > 0 && strings.HasPrefix(words[i-1], "-") && !strings.Contains(words[i-1], "=") {
		return words[i-1]
	}
	return ""
}

// namesAHost reports whether a bare word in this variable or flag is an address.
func namesAHost(setting string) bool {
	setting = strings.ToLower(setting)
	return !strings.Contains(setting, "allowed") && slices.ContainsFunc([]string{"host", "hostname", "addr", "address", "server", "endpoint", "url"},
		func(suffix string) bool { return strings.HasSuffix(setting, suffix) })
}

func addressesAmong(text, ownNamespace string, bareCounts bool) (addresses []address) {
	mayBeOne := func(word string) bool {
		return bareCounts || strings.Contains(strings.TrimSuffix(word, ":"), ":") || strings.Contains(word, ".svc")
	}
	if !mayBeOne(text) {
		return nil
	}
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(" \t\r\n,;=\"'", r) }) {
		if !mayBeOne(word) {
			continue
		}
		parts := addressSyntax().FindStringSubmatch(word)
		if parts == nil {
			continue
		}
		host, _, inCluster := strings.Cut(parts[1], ".svc")
		port, _ := strconv.ParseInt(parts[2], 10, 32) // Having none is the same as a wrong one.
		a, names := address{namespace: ownNamespace, port: int32(port), inCluster: inCluster}, strings.Split(host, ".")
		switch {
		case slices.Contains(names, ""), len(names) > 3, len(names) == 3 && !inCluster && !podName(names[0]):
			continue
		case len(names) == 1:
			a.service = names[0]
		case len(names) == 3:
			a.pod, a.service, a.namespace, a.qualified = names[0], names[1], names[2], true
		case !inCluster && podName(names[0]):
			a.pod, a.service = names[0], names[1]
			addresses = append(addresses, address{namespace: names[1], service: names[0], port: a.port, qualified: true})
		default:
			a.service, a.namespace, a.qualified = names[0], names[1], true
		}
		addresses = append(addresses, a)
	}
	return addresses
}

// podName reports that a name ends in an ordinal, like that of a StatefulSet's pod.
func podName(name string) bool {
	rest := strings.TrimRight(name, "0123456789")
	return rest != name && strings.HasSuffix(rest, "-")
}

// hidden reports that the address is in another namespace, of which a server that answers many tenants tells nothing.
func (a address) hidden(facts *check.Facts, own string) bool {
	_, shared := facts.Cluster.Target.Source.(cluster.Changing)
	return shared && a.namespace != own && facts.Cluster.WrittenAs(object.KindOf[*corev1.Service](), a.namespace, a.service) == nil
}

// servicesNamed gives the addresses of a workload that lead to a port of a Service.
func servicesNamed(facts *check.Facts, w *workload.Workload) (mentions []mention) {
	for _, a := range addressesIn(facts, w) {
		if a.hidden(facts, w.Namespace()) {
			continue
		}
		found := cluster.Get[*corev1.Service](facts.Cluster, a.namespace, a.service)
		if !found.Present() {
			continue
		}
		ports := slices.DeleteFunc(slices.Clone(found.Value.Spec.Ports), func(port corev1.ServicePort) bool { return a.port != 0 && port.Port != a.port })
		if len(ports) > 0 {
			mentions = append(mentions, mention{a, found.Value, ports})
		}
	}
	return mentions
}
