package launch

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/object/mask"
)

// Variables can refer to each other so that they double at each step.
const (
	maxLookups    = 2048
	maxValueBytes = 128 << 10
)

// defaultPath is what runtimes set where neither image nor pod does.
const defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// Value is that of an environment variable.
type Value struct {
	Text string
	Set  bool
	// Unknown means that kcheck cannot see it. A Secret's value is always
	// unknown, so that no finding can give it away.
	Unknown bool
	// Doubtful means that a source with unknown keys may override it.
	Doubtful bool
	// Field is where the pod sets it. It is empty for the image's own.
	Field object.Path
}

// Getenv gives a variable as the process sees it.
func (p *Process) Getenv(name string) Value {
	value := p.fromPod(name, len(p.Container.Env))
	if !value.Set {
		value.Text, value.Set = p.ImageEnv(name)
	}
	return value
}

// ImageEnv gives a variable as the image sets it.
func (p *Process) ImageEnv(name string) (string, bool) {
	if p.Image != nil {
		for _, entry := range slices.Backward(p.Image.Env) {
			if key, text, _ := strings.Cut(entry, "="); key == name {
				return text, true
			}
		}
	}
	return "", false
}

// Path gives the variable PATH.
func (p *Process) Path() Value {
	value := p.Getenv("PATH")
	if !value.Set {
		value.Text, value.Unknown = defaultPath, p.Image == nil
	}
	return value
}

// fromPod looks at the first entries of env, and then at envFrom.
func (p *Process) fromPod(name string, entries int) Value {
	for i := entries - 1; i >= 0; i-- {
		entry := &p.Container.Env[i]
		if entry.Name != name {
			continue
		}
		value, field := Value{Unknown: true}, "valueFrom"
		if entry.ValueFrom == nil {
			value, field = p.expand(entry.Value, i), "value"
		} else if ref := entry.ValueFrom.ConfigMapKeyRef; ref != nil {
			if found := fromConfigMap(cluster.Get[*corev1.ConfigMap](p.view, p.Workload.Namespace(), ref.Name), ref.Key); found.Set {
				value = found
			}
		}
		value.Set, value.Field = true, p.Container.Path.Child("env").Index(i).Child(field)
		return value
	}
	doubtful := false
	for i, source := range slices.Backward(p.Container.EnvFrom) {
		var value Value
		switch key, prefixed := strings.CutPrefix(name, source.Prefix); {
		case !prefixed:
		case source.ConfigMapRef != nil:
			value = fromConfigMap(p.envSource(i).configMap, key)
		case source.SecretRef != nil:
			value = fromSecret(p.envSource(i).secret, key)
		}
		if doubtful = doubtful || value.Doubtful; value.Set {
			value.Doubtful, value.Field = doubtful, p.Container.Path.Child("envFrom").Index(i)
			return value
		}
	}
	return Value{Doubtful: doubtful}
}

// hasMoreKeys reports that an object may have keys that kcheck does not see.
func hasMoreKeys[T object.Value](found cluster.Lookup[T]) bool {
	return found.Unknown != nil || found.Present() && (found.Object.Withheld == object.KeysWithheld || found.Object.Partial || found.Object.Declared)
}

// envSource is the object behind an item of envFrom.
type envSource struct {
	configMap cluster.Lookup[*corev1.ConfigMap]
	secret    cluster.Lookup[*corev1.Secret]
}

// envSource looks each object up once, since most variables that rules ask for are in none.
func (p *Process) envSource(i int) *envSource {
	if p.envSources == nil {
		p.envSources = make([]envSource, len(p.Container.EnvFrom))
		for i, source := range p.Container.EnvFrom {
			if source.ConfigMapRef != nil {
				p.envSources[i].configMap = cluster.Get[*corev1.ConfigMap](p.view, p.Workload.Namespace(), source.ConfigMapRef.Name)
			} else if source.SecretRef != nil {
				p.envSources[i].secret = cluster.Get[*corev1.Secret](p.view, p.Workload.Namespace(), source.SecretRef.Name)
			}
		}
	}
	return &p.envSources[i]
}

func fromConfigMap(found cluster.Lookup[*corev1.ConfigMap], key string) Value {
	if found.Present() {
		if text, ok := found.Value.Data[key]; ok {
			return Value{Text: text, Set: true, Unknown: found.Object.Withheld != object.NothingWithheld}
		}
	}
	return Value{Doubtful: hasMoreKeys(found)}
}

func fromSecret(found cluster.Lookup[*corev1.Secret], key string) Value {
	if found.Present() {
		if _, ok := found.Value.Data[key]; ok {
			return Value{Set: true, Unknown: true}
		}
	}
	return Value{Doubtful: hasMoreKeys(found)}
}

// expand replaces $(NAME) as the kubelet does: only with the pod's variables,
// never the image's, and leaving what it does not know as it is.
func (p *Process) expand(text string, entries int) Value {
	if !strings.Contains(text, "$") {
		return Value{Text: text, Unknown: mask.Is(text)}
	}
	var out strings.Builder
	for rest, more := text, true; more; {
		var before string
		before, rest, more = strings.Cut(rest, "$")
		out.WriteString(before)
		switch {
		case !more:
		case strings.HasPrefix(rest, "$"):
			out.WriteByte('$')
			rest = rest[1:]
		case strings.HasPrefix(rest, "("):
			name, after, closed := strings.Cut(rest[1:], ")")
			if p.lookups++; p.lookups > maxLookups || out.Len() > maxValueBytes {
				return Value{Text: text, Unknown: true}
			}
			if !closed {
				out.WriteByte('$')
				continue
			}
			value := p.fromPod(name, entries)
			if value.Unknown || value.Doubtful || !value.Set && ofService(name) {
				return Value{Text: text, Unknown: true}
			}
			if !value.Set {
				value.Text = "$(" + name + ")"
			}
			out.WriteString(value.Text)
			rest = after
		default:
			out.WriteByte('$')
		}
	}
	return Value{Text: out.String()}
}

// ofService reports that the kubelet may set a variable for a Service.
func ofService(name string) bool {
	return strings.Contains(name, "_SERVICE_") || strings.Contains(name, "_PORT")
}
