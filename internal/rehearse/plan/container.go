package plan

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/launch"
	"github.com/kcheck-dev/kcheck/internal/object/mask"
	"github.com/kcheck-dev/kcheck/internal/rehearse/agent"
)

// Container is one container of a Pod.
type Container struct {
	// Process has the command, and leads back to the manifest.
	Process *launch.Process `json:"-"`

	Name                      string
	Role                      workload.Role
	Image                     Image
	Command, Env              []string
	User, WorkingDir          string
	Groups, Capabilities      []string
	ReadOnlyRoot, NoNewRights bool
	Stdin, TTY                bool
	// Memory is its limit in bytes, and MilliCPU that in thousandths of a processor. Each is 0 if there is none.
	Memory, MilliCPU int64
	Mounts           []Mount
	// PostStart is the command of that hook, and PostStartGet its request.
	PostStart    []string
	PostStartGet *Probe
	Probes       []*Probe
	// Serves means that it declares a TCP port.
	Serves bool
}

// Mount is a volume in a container.
type Mount struct {
	Volume, SubPath, Target string
	ReadOnly                bool
	// Index is its place in volumeMounts, or -1 if it is not written there.
	Index int
}

// ProbeKind is the field that holds a probe.
type ProbeKind string

// The kinds of probe.
const (
	Startup   ProbeKind = "startupProbe"
	Liveness  ProbeKind = "livenessProbe"
	Readiness ProbeKind = "readinessProbe"
)

// Probe has its defaults applied, its port as a number and its command expanded.
type Probe struct {
	Kind ProbeKind
	corev1.Probe
	Port uint16
}

// DefaultCapabilities are those that containerd gives a container.
var DefaultCapabilities = []string{
	"AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD",
	"NET_BIND_SERVICE", "NET_RAW", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT",
}

// harmlessCapabilities reach no further than the container.
var harmlessCapabilities = []string{"IPC_LOCK", "IPC_OWNER", "LEASE", "NET_BROADCAST", "SYS_PTRACE"}

// capabilities follows containerd, which puts CAP_ before each name, so that one written with it names nothing.
func capabilities(asked *corev1.Capabilities) []string {
	if asked == nil {
		return DefaultCapabilities
	}
	named := func(list []corev1.Capability) []string {
		names := make([]string, len(list))
		for i, name := range list {
			names[i] = strings.ToUpper(string(name))
		}
		return names
	}
	held, add, drop := DefaultCapabilities, named(asked.Add), named(asked.Drop)
	if slices.Contains(drop, "ALL") {
		held = nil
	}
	// CRI-O accepts the prefix, and the more generous reading gives no false error.
	for i := range add {
		add[i] = strings.TrimPrefix(add[i], "CAP_")
	}
	held = slices.DeleteFunc(slices.Concat(held, add), func(name string) bool { return slices.Contains(drop, name) })
	return slices.Compact(slices.Sorted(slices.Values(held)))
}

// JobOf gives the Job that makes a workload's pods, or nil.
func JobOf(w *workload.Workload) *batchv1.JobSpec {
	switch owner := w.Object.Value.(type) {
	case *batchv1.Job:
		return &owner.Spec
	case *batchv1.CronJob:
		return &owner.Spec.JobTemplate.Spec
	}
	return nil
}

func (b *builder) container(written *workload.Container, links []corev1.EnvVar) *Container {
	image := b.Images[written.Name]
	// With every source of variables spelt out, what is left is launch's work.
	flat := *written.Container
	flat.Env, flat.EnvFrom = b.variables(written.Container, links), nil
	process := launch.New(b.Facts.Cluster, b.Workload, &workload.Container{Container: &flat, Role: written.Role, Path: written.Path}, &image.Config)
	own := cmp.Or(written.SecurityContext, &corev1.SecurityContext{})
	c := &Container{
		Process: launch.New(b.Facts.Cluster, b.Workload, written, &image.Config), Name: written.Name, Role: written.Role, Image: image,
		Command: process.Command.Texts(), WorkingDir: written.WorkingDir, Stdin: written.Stdin, TTY: written.TTY,
		Capabilities: capabilities(own.Capabilities), ReadOnlyRoot: ptr.Deref(own.ReadOnlyRootFilesystem, false),
		NoNewRights: !ptr.Deref(own.AllowPrivilegeEscalation, true),
		Memory:      written.Resources.Limits.Memory().Value(), MilliCPU: written.Resources.Limits.Cpu().MilliValue(),
		Serves: slices.ContainsFunc(written.Ports, func(p corev1.ContainerPort) bool { return cmp.Or(p.Protocol, corev1.ProtocolTCP) == corev1.ProtocolTCP }),
	}
	if whole := b.pod.Spec.Resources; c.Memory == 0 && whole != nil {
		c.Memory = whole.Limits.Memory().Value()
	}
	if slices.ContainsFunc(process.Command, func(word launch.Word) bool { return word.Unknown }) {
		b.makeUp(MadeUp{What: "a command with a variable that kcheck cannot fill in"})
	}
	c.Env = b.environment(process)
	c.User, c.Groups = b.user(process, image)
	c.Mounts = b.mounts(process)
	b.planActions(c, written)
	if holdsMasks(c) {
		b.makeUp(MadeUp{What: "a stand-in for a setting that only the live object has, and that the snapshot withholds"})
	}
	return c
}

func holdsMasks(c *Container) bool {
	texts := slices.Concat(c.Command, c.PostStart, []string{c.WorkingDir})
	for _, probe := range c.Probes {
		if probe.Exec != nil {
			texts = append(texts, probe.Exec.Command...)
		} else if probe.HTTPGet != nil {
			texts = append(texts, probe.HTTPGet.Path)
		}
	}
	return slices.ContainsFunc(texts, mask.Is)
}

func (b *builder) environment(process *launch.Process) []string {
	values := map[string]string{}
	for _, entry := range process.Container.Env {
		values[entry.Name] = ""
	}
	var env []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		value := process.Lookup(name)
		if value.Unknown {
			b.makeUp(MadeUp{What: "a stand-in for the variable " + name})
		}
		env = append(env, name+"="+value.Text)
	}
	return env
}

// user leaves it to the engine to look a user up in the image, as runtimes do.
func (b *builder) user(process *launch.Process, image Image) (user string, groups []string) {
	security := process.Security()
	var extra []int64
	if security.User != nil {
		user = strconv.FormatInt(*security.User, 10)
	}
	if security.Group != nil {
		imageUser, _, _ := strings.Cut(image.Config.User, ":")
		user = fmt.Sprintf("%s:%d", cmp.Or(user, imageUser, "0"), *security.Group)
		// Given a group, Docker leaves out those of /etc/group, and Kubernetes does not.
		extra = process.User(b.Facts.Context, image.Files).Groups
	}
	if pod := b.pod.Spec.SecurityContext; pod != nil {
		extra = slices.Concat(extra, pod.SupplementalGroups)
		if pod.FSGroup != nil {
			extra = append(extra, *pod.FSGroup)
		}
	}
	for _, gid := range slices.Compact(slices.Sorted(slices.Values(extra))) {
		groups = append(groups, strconv.FormatInt(gid, 10))
	}
	return user, groups
}

func (b *builder) mounts(process *launch.Process) []Mount {
	var mounts []Mount
	add := func(m Mount) {
		m.Target = path.Join("/", m.Target)
		if !slices.ContainsFunc(mounts, func(other Mount) bool { return other.Target == m.Target }) {
			mounts = append(mounts, m)
		}
	}
	for i, m := range process.Container.VolumeMounts {
		subPath := m.SubPath
		if m.SubPathExpr != "" {
			subPath = process.Expand(m.SubPathExpr).Text
		}
		if volume := b.Volume(m.Name); volume != nil {
			add(Mount{Volume: m.Name, SubPath: subPath, Target: m.MountPath, ReadOnly: m.ReadOnly || volume.ReadOnly, Index: i})
		}
	}
	if b.Volume(tokenVolume) != nil {
		add(Mount{Volume: tokenVolume, Target: TokenFolder, ReadOnly: true, Index: -1})
	}
	if b.TerminationLogs {
		name := "termination log of " + process.Container.Name
		b.Volumes = append(b.Volumes, &Volume{Name: name, Files: []agent.File{{Path: "log", Mode: 0o666}}})
		add(Mount{Volume: name, SubPath: "log", Target: TerminationLogOf(process.Container.Container), Index: -1})
	}
	// containerd makes a volume for each VOLUME of the image, which stays writable under a read-only root.
	for _, target := range slices.Sorted(maps.Keys(process.Image.Volumes)) {
		name, before := fmt.Sprintf("%s of %s", target, process.Container.Name), len(mounts)
		add(Mount{Volume: name, Target: target, Index: -1})
		if len(mounts) > before {
			b.Volumes = append(b.Volumes, &Volume{Name: name, FromImage: true})
		}
	}
	return mounts
}

// TerminationLogOf gives the path of the file in which a container may leave its last message.
func TerminationLogOf(c *corev1.Container) string {
	return cmp.Or(c.TerminationMessagePath, corev1.TerminationMessagePathDefault)
}

func (b *builder) planActions(c *Container, written *workload.Container) {
	switch hook := cmp.Or(written.Lifecycle, &corev1.Lifecycle{}).PostStart; {
	case hook == nil:
	case hook.Exec != nil:
		c.PostStart = hook.Exec.Command
	case hook.HTTPGet != nil:
		c.PostStartGet = b.probe("", &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: hook.HTTPGet}}, written)
	}
	for _, probe := range []*Probe{
		b.probe(Startup, written.StartupProbe, written), b.probe(Liveness, written.LivenessProbe, written), b.probe(Readiness, written.ReadinessProbe, written),
	} {
		if probe != nil {
			c.Probes = append(c.Probes, probe)
		}
	}
}

// probe is nil for one that is sent to another host, or that the kubelet cannot send.
func (b *builder) probe(kind ProbeKind, written *corev1.Probe, c *workload.Container) *Probe {
	if written == nil {
		return nil
	}
	probe := &Probe{Kind: kind, Probe: *written.DeepCopy()}
	probe.PeriodSeconds, probe.TimeoutSeconds = cmp.Or(probe.PeriodSeconds, 10), cmp.Or(probe.TimeoutSeconds, 1)
	probe.FailureThreshold = cmp.Or(probe.FailureThreshold, 3)
	var port intstr.IntOrString
	switch {
	case probe.Exec != nil:
		probe.Exec.Command = b.expandStatically(probe.Exec.Command, c)
		return probe
	case probe.HTTPGet != nil && probe.HTTPGet.Host == "":
		port = probe.HTTPGet.Port
	case probe.TCPSocket != nil && probe.TCPSocket.Host == "":
		port = probe.TCPSocket.Port
	case probe.GRPC != nil:
		port = intstr.FromInt32(probe.GRPC.Port)
	}
	probe.Port = PortOf(port, c.Ports)
	if probe.Port == 0 {
		return nil
	}
	return probe
}

// PortOf gives a port's number, or 0 for a name that is not declared.
func PortOf(port intstr.IntOrString, declared []corev1.ContainerPort) uint16 {
	number := port.IntValue()
	for _, candidate := range declared {
		if port.Type == intstr.String && candidate.Name == port.StrVal {
			number = int(candidate.ContainerPort)
		}
	}
	return uint16(number)
}

// TargetOf gives the port of a pod to which a port of a Service leads.
func TargetOf(port *corev1.ServicePort, declared []corev1.ContainerPort) uint16 {
	return PortOf(cmp.Or(port.TargetPort, intstr.FromInt32(port.Port)), declared)
}

// expandStatically fills in a probe's command as the kubelet does: a variable with valueFrom is empty there.
func (b *builder) expandStatically(command []string, c *workload.Container) []string {
	static := &corev1.Container{Command: command}
	for _, entry := range c.Env {
		static.Env = append(static.Env, literal(entry.Name, entry.Value))
	}
	return launch.New(b.Facts.Cluster, b.Workload, &workload.Container{Container: static}, nil).Command.Texts()
}
