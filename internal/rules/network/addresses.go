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

// mention is a Service that a container's settings name.
type mention struct {
	service *corev1.Service
	// ports are those of the Service that the address may mean.
	ports     []corev1.ServicePort
	field     object.Path
	container string
}

// The groups are the host and the port.
var addressSyntax = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:[a-z][a-z0-9+:]*:///?(?:[^@/]*@)?)?([a-z][a-z0-9.-]*)(?::(\d+))?(?:[/?].*)?$`)
})

// servicesNamed reads env, arguments and the deploy's ConfigMaps for addresses.
func servicesNamed(facts *check.Facts, w *workload.Workload) []mention {
	var mentions []mention
	for _, c := range w.Containers {
		scan := func(setting, text string, field object.Path) {
			for _, word := range strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\n,;=\"'", r) }) {
				if m, ok := resolve(facts, w.Namespace(), word, namesAHost(setting)); ok {
					m.field, m.container = field, c.Name
					mentions = append(mentions, m)
				}
			}
		}
		for i, variable := range c.Env {
			if from := variable.ValueFrom; from != nil && from.ConfigMapKeyRef != nil {
				scan(variable.Name, writtenData(facts, w, from.ConfigMapKeyRef.Name)[from.ConfigMapKeyRef.Key], c.Path.Child("env").Index(i).Child("name"))
			} else {
				scan(variable.Name, variable.Value, c.Path.Child("env").Index(i).Child("value"))
			}
		}
		for i, from := range c.EnvFrom {
			if from.ConfigMapRef != nil {
				data := writtenData(facts, w, from.ConfigMapRef.Name)
				for _, key := range slices.Sorted(maps.Keys(data)) {
					scan(key, data[key], c.Path.Child("envFrom").Index(i).Child("configMapRef.name"))
				}
			}
		}
		for i, word := range c.Command {
			scan(flagOf(c.Command, i), word, c.Path.Child("command").Index(i))
		}
		for i, word := range c.Args {
			scan(flagOf(c.Args, i), word, c.Path.Child("args").Index(i))
		}
	}
	return mentions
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

func resolve(facts *check.Facts, own, word string, bareCounts bool) (mention, bool) {
	if !bareCounts && !strings.Contains(word, ":") && !strings.Contains(word, ".svc") {
		return mention{}, false
	}
	parts := addressSyntax().FindStringSubmatch(word)
	if parts == nil {
		return mention{}, false
	}
	host, _, _ := strings.Cut(parts[1], ".svc")
	name, namespace, qualified := strings.Cut(host, ".")
	if !qualified {
		namespace = own
	}
	if strings.Contains(namespace, ".") || namespace == "" {
		return mention{}, false
	}
	// A server that answers many tenants tells none what another's namespace holds.
	_, shared := facts.Cluster.Target.Source.(cluster.Changing)
	if shared && namespace != own && facts.Cluster.WrittenAs(object.KindOf[*corev1.Service](), namespace, name) == nil {
		return mention{}, false
	}
	found := cluster.Get[*corev1.Service](facts.Cluster, namespace, name)
	if !found.Present() {
		return mention{}, false
	}
	m := mention{service: found.Value, ports: found.Value.Spec.Ports}
	if number, err := strconv.ParseInt(parts[2], 10, 32); err == nil {
		m.ports = slices.DeleteFunc(slices.Clone(m.ports), func(port corev1.ServicePort) bool { return port.Port != int32(number) })
	}
	return m, len(m.ports) > 0
}
