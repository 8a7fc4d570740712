package rehearse

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/model/lastwords"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/rehearse/plan"
	"github.com/kcheck-dev/kcheck/internal/rehearse/stage"
)

// settings are the files that a container gets from ConfigMaps, each with its key.
type settings struct {
	files []lastwords.File
	texts []plan.Text
}

func (q *inquest) mountedFiles() settings {
	var s settings
	for _, m := range q.failure.Container.Mounts {
		texts := q.first.pod.Volume(m.Volume).Texts
		for _, name := range slices.Sorted(maps.Keys(texts)) {
			if inside := path.Join("/", m.SubPath); stage.Within("/"+name, inside) && utf8.ValidString(texts[name].Content) {
				file := lastwords.File{Path: path.Join(m.Target, strings.TrimPrefix("/"+name, inside)), Content: texts[name].Content}
				s.files, s.texts = append(s.files, file), append(s.texts, texts[name])
			}
		}
	}
	return s
}

// borrowed lists the container's variables that come from a ConfigMap, with their keys.
func (q *inquest) borrowed() (variables []corev1.EnvVar, texts []plan.Text) {
	add := func(name string, data plan.Data, key string) {
		if value, found := data.Values[key]; found {
			variables = append(variables, corev1.EnvVar{Name: name, Value: value})
			texts = append(texts, plan.Text{Object: data.Object, Key: key, Content: value})
		}
	}
	read := func(name string) plan.Data { return plan.ConfigMap(q.facts.Cluster, q.Workload.Namespace(), name) }
	for _, source := range q.container.EnvFrom {
		if source.ConfigMapRef != nil {
			data := read(source.ConfigMapRef.Name)
			for _, key := range slices.Sorted(maps.Keys(data.Values)) {
				add(source.Prefix+key, data, key)
			}
		}
	}
	for _, entry := range q.container.Env {
		if entry.ValueFrom != nil && entry.ValueFrom.ConfigMapKeyRef != nil {
			add(entry.Name, read(entry.ValueFrom.ConfigMapKeyRef.Name), entry.ValueFrom.ConfigMapKeyRef.Key)
		}
	}
	return variables, texts
}

// pointAt moves the finding to a line of a ConfigMap's value, or to its key for line 0.
func (q *inquest) pointAt(text plan.Text, line int) {
	written := q.facts.Cluster.Planned(object.KindOf[*corev1.ConfigMap](), text.Object.Namespace(), text.Object.Name())
	if written == nil || written.Source == nil {
		q.note("that is the key %s of %s, in the cluster", text.Key, text.Object.Ref())
		return
	}
	q.finding.Position = locateLine(written.Source, text, line)
}

func locateLine(source object.Source, text plan.Text, line int) object.Position {
	at := source.Locate(object.Path("data").Key(text.Key))
	lines := strings.Split(text.Content, "\n")
	_, header, _ := strings.Cut(at.Text, ":")
	// Only a literal block has the value's lines one for one, and a template may have made them.
	if line < 1 || line > len(lines) || at.Template || !strings.HasPrefix(strings.TrimSpace(header), "|") {
		return at
	}
	indent := func(text string) int { return len(text) - len(strings.TrimLeft(text, " ")) }
	content := strings.TrimRight(lines[line-1], "\r")
	shown := strings.Repeat(" ", indent(at.Text)+2) + content
	if document, ok := source.(*manifest.Document); ok {
		_, below, _ := strings.Cut(document.Text(), at.Text+"\n")
		if written := strings.SplitN(below, "\n", line+1); len(written) >= line && strings.HasSuffix(written[line-1], content) {
			shown = written[line-1]
		}
	}
	at.Line, at.Text, at.Column, at.EndColumn = at.Line+line, shown, indent(shown)+1, utf8.RuneCountInString(shown)+1
	return at
}

// blameWords points at the setting that the program's last words name.
func (q *inquest) blameWords() bool {
	log, mounted := q.first.log, q.mountedFiles()
	if q.failure.Kind == stage.OutOfMemory || q.failure.Kind == stage.NeverReady && !log.Complains() {
		return false
	}
	culprit, found := log.Blame(q.container.Container, mounted.files)
	variables, texts := q.borrowed()
	byVariable, inConfigMap := log.Blame(&corev1.Container{Env: variables}, nil)
	switch {
	case inConfigMap && (!found || byVariable.What == culprit.What):
		culprit = byVariable
		q.pointAt(texts[slices.IndexFunc(variables, func(v corev1.EnvVar) bool { return culprit.What == "the variable "+v.Name })], 0)
	case !found:
		return false
	case culprit.Field != "":
		q.finding.Field = q.container.Path.Child(string(culprit.Field))
	default:
		q.pointAt(mounted.texts[culprit.File], culprit.Line)
	}
	q.accused = true
	q.finding.Message += ", and its last words name " + culprit.What
	q.finding.Help = cmp.Or(log.Hint(), "correct it as the program asks")
	return true
}

// blameReadOnlyMount points at a volume that the program has tried to change, and that no setting makes writable.
func (q *inquest) blameReadOnlyMount() bool {
	log := q.first.log
	for _, m := range q.failure.Container.Mounts {
		if m.Index >= 0 && q.first.pod.Volume(m.Volume).ReadOnly && log.Shows(lastwords.ReadOnly) && strings.Contains(log.Telling(), m.Target) {
			q.finding.Field, q.finding.Help = q.container.Path.Child("volumeMounts").Index(m.Index).Child("mountPath"), q.mountHelp(m)
			q.finding.Message += fmt.Sprintf(", because it tries to change the volume %q at %s", m.Volume, m.Target)
			return true
		}
	}
	return false
}

// blameMissingKey points at a ConfigMap or Secret volume in which the program has sought a file in vain.
func (q *inquest) blameMissingKey() bool {
	for _, m := range q.failure.Container.Mounts {
		volume := q.first.pod.Volume(m.Volume)
		sought := q.first.log.MissingIn(m.Target)
		if m.Index < 0 || m.SubPath != "" || !volume.ReadOnly || sought == "" || slices.Contains(volume.Names, sought) {
			continue
		}
		q.finding.Field = q.container.Path.Child("volumeMounts").Index(m.Index).Child("mountPath")
		q.finding.Message += fmt.Sprintf(", because the volume %q has no file %s", m.Volume, sought)
		q.finding.Help = fmt.Sprintf("it holds %s. Add or rename a key, or give the program another path", cmp.Or(suggest.List(volume.Names, 6), "nothing"))
		return true
	}
	return false
}

// blameAbsent points at where the manifests name a Service that will not be there.
func (q *inquest) blameAbsent() bool {
	for _, contact := range q.first.Met(stage.Absent) {
		waits := q.failure.Kind == stage.NeverReady && q.failure.Answer.Status/100 != 4 || q.failure.Kind == stage.NeverEnds
		name := q.first.mask.HideValues(contact.Name)
		// Programs look for many names that they can do without.
		likely := waits || q.first.log.Mentions(name)
		if !likely && q.first.log.Shows(lastwords.OwnInput) {
			continue
		}
		if written := q.findHost(contact.Name); !written && !likely {
			continue
		}
		if contact.Why != "" {
			q.finding.Message += ", because " + contact.Why
			q.finding.Help = "use a port that the Service lists: " + suggest.List(portsOf(contact.Service), 5)
			return true
		}
		missing := contact.Missing
		namespace := q.first.mask.HideValues(missing.Namespace)
		q.finding.Message += fmt.Sprintf(", because it needs the host %s, and the namespace %s has no such Service", name, namespace)
		q.finding.Help = "if something else makes the Service, list it under " + q.facts.Settings.Name(check.SettingExisting)
		names := cluster.List[*corev1.Service](q.facts.Cluster, missing.Namespace).Names()
		names = slices.DeleteFunc(names, func(name string) bool { return name == "kubernetes" })
		if len(names) > 0 {
			q.finding.Help = fmt.Sprintf("its Services are %s. Use one of those, or, %s", suggest.List(names, 6), q.finding.Help)
		}
		return true
	}
	return false
}

func portsOf(service *corev1.Service) []string {
	var ports []string
	for _, port := range service.Spec.Ports {
		ports = append(ports, fmt.Sprint(port.Port))
	}
	return ports
}

// findHost moves the finding to the first place that names a host, or else its port.
func (q *inquest) findHost(address string) bool {
	host, port, _ := strings.Cut(address, ":")
	return q.findWord(address) || port != "" && (q.findWord(port) || q.findWord(host))
}

// findWord moves the finding to the first variable, argument or line of a ConfigMap that has a word.
func (q *inquest) findWord(word string) bool {
	c := q.container
	has := func(text string) bool {
		return lastwords.HasWord(strings.ToLower(text), word) && !strings.HasPrefix(strings.TrimSpace(text), "#")
	}
	if i := slices.IndexFunc(c.Args, has); i >= 0 {
		q.finding.Field = c.Path.Child("args").Index(i)
		return true
	}
	if i := slices.IndexFunc(c.Env, func(v corev1.EnvVar) bool { return has(v.Value) }); i >= 0 {
		q.finding.Field = c.Path.Child("env").Index(i).Child("value")
		return true
	}
	if i := slices.IndexFunc(c.Command, has); i >= 0 {
		q.finding.Field = c.Path.Child("command").Index(i)
		return true
	}
	_, variables := q.borrowed()
	for _, text := range slices.Concat(variables, q.mountedFiles().texts) {
		if i := slices.IndexFunc(strings.Split(text.Content, "\n"), has); i >= 0 {
			q.pointAt(text, i+1)
			return true
		}
	}
	return false
}

// blameContainer words a failure whose cause nothing has shown.
func (q *inquest) blameContainer() bool {
	f, finding, log := q.failure, &q.finding, q.first.log
	isSet := func(name string) bool {
		has := func(entry string) bool { return strings.HasPrefix(entry, name+"=") }
		return slices.ContainsFunc(f.Container.Env, has) || slices.ContainsFunc(f.Container.Image.Config.Env, has)
	}
	finding.Help = cmp.Or(log.Hint(), "the program's own words should tell what it lacks")
	switch unset := log.Unset(isSet); {
	case f.Kind == stage.OutOfMemory:
		finding.Field = q.container.Path.Child("resources.limits.memory")
		finding.Message += fmt.Sprintf(", because it needs more than its memory limit of %s", q.container.Resources.Limits.Memory())
		finding.Help = "raise the limit, or find out what makes it grow"
	case f.Kind == stage.HookFailed:
		finding.Field = q.container.Path.Child("lifecycle.postStart")
		finding.Help = "the hook must exit with code 0 or get an answer, and runs as soon as the container has started"
	case f.Kind == stage.NeverReady:
		finding.Field = q.probeField()
		if f.Answer.Unanswered && !log.Complains() {
			finding.Message += ", because it listens on no port"
			finding.Help = "it may be set to use a Unix socket. If it only needs longer to start, give it a startupProbe that allows that"
		}
		q.doubtSleeper()
	case f.Kind == stage.NeverEnds:
		finding.Help = "an init container must exit before the next starts. For one that keeps running, set restartPolicy: Always"
		finding.Doubt(check.Inferred, fmt.Sprintf("It had been waiting for %s when the rehearsal ended.", seconds(f.Waited)))
	case f.Kind == stage.NotStarted && q.container.WorkingDir != "" && log.Mentions(q.container.WorkingDir):
		finding.Field, finding.Help = q.container.Path.Child("workingDir"), "give an absolute path that the container's user may enter"
	case f.Kind == stage.Exited && f.Code == 0:
		finding.Message += " with code 0, and a pod like this must keep running"
		if len(q.container.Command) > 0 {
			finding.Field = q.container.Path.Child("command")
		} else if len(q.container.Args) > 0 {
			finding.Field = q.container.Path.Child("args")
		}
		finding.Help = "run the server in the foreground. For work that ends, use a Job"
	case f.Kind == stage.Exited:
		finding.Message += fmt.Sprintf(" with code %d", f.Code)
		if unset != "" {
			finding.Help = fmt.Sprintf("it names %s, and the container has no such variable", unset)
		} else if len(log) == 0 {
			finding.Help = "it printed nothing: see whether it has a flag that sends its log to standard error"
		}
	}
	return true
}
