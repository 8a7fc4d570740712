// Package plan works out all that the kubelet would give a pod's containers, down
// to each variable and file, and notes what it has had to make up. It runs nothing.
package plan

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/image/imagefs"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Pod is a pod that is ready to be run. It holds Secret values, so it is never printed or stored.
type Pod struct {
	Workload *workload.Workload `json:"-"`

	Namespace, Hostname string
	Address             netip.Addr
	// Search is the domains that its resolver tries, in order.
	Search          []string
	Resolver, Hosts string
	Sysctls         map[string]string
	SharesProcesses bool
	Restart         corev1.RestartPolicy
	Containers      []*Container
	Volumes         []*Volume

	// MadeUp is where it differs from the real pod.
	MadeUp []MadeUp `json:"-"`
	// Secrets are the values to keep out of all output.
	Secrets []string `json:"-"`
}

// MadeUp is something that kcheck cannot know, and has invented.
type MadeUp struct {
	// What is a phrase such as `a stand-in for Secret "db"`.
	What string
	// Volume is set if it is the content of one.
	Volume string
	// Storage means that it is a volume which may well be as empty as it is here.
	Storage bool
}

// Image is a container's image, as the engine knows it.
type Image struct {
	// Name is a name with a digest, or the engine's ID.
	Name   string
	Config v1.Config `json:"-"`
	// Files is nil if the image is only in the engine.
	Files imagefs.FS `json:"-"`
}

// Setting is what a pod gets from the place where it runs.
type Setting struct {
	Facts     *check.Facts
	Addresses *Addresses
	// Images are by the name of the container.
	Images  map[string]Image
	Address netip.Addr
	// Authority is the certificate of the API server, in PEM.
	Authority []byte
	// TerminationLogs gives each container the file for its last message. Few need it, and it costs each a volume.
	TerminationLogs bool
}

type builder struct {
	Setting
	*Pod
	// pod is as the API server would have it.
	pod *corev1.Pod
}

// Build plans one pod of a workload that has no Obstacle.
func Build(w *workload.Workload, setting Setting) *Pod {
	b := &builder{Setting: setting, pod: instance(w, setting.Address)}
	spec := &b.pod.Spec
	b.Pod = &Pod{
		Workload: w, Namespace: w.Namespace(), Address: setting.Address, Restart: spec.RestartPolicy,
		Hostname:        HostnameOf(w),
		SharesProcesses: ptr.Deref(spec.ShareProcessNamespace, false),
	}
	b.planNetwork()
	b.planVolumes()
	links := b.serviceLinks()
	for i := range w.Containers {
		if c := &w.Containers[i]; c.Role != workload.Ephemeral {
			b.Containers = append(b.Containers, b.container(c, links))
		}
	}
	return b.Pod
}

// HostnameOf gives the host name of the workload's pod that is rehearsed.
func HostnameOf(w *workload.Workload) string {
	pod := instance(w, Node)
	return strings.TrimRight(shortened(cmp.Or(pod.Spec.Hostname, pod.Name), 63), "-.")
}

// LabelsOf gives the labels of that pod.
func LabelsOf(w *workload.Workload) map[string]string {
	if _, numbered := w.Object.Value.(*appsv1.StatefulSet); numbered {
		return instance(w, Node).Labels
	}
	return w.Pod.Labels
}

func shortened(text string, most int) string { return text[:min(len(text), most)] }

// instance adds what the controller, the scheduler and the kubelet would.
func instance(w *workload.Workload, address netip.Addr) *corev1.Pod {
	pod := w.Pod.DeepCopy()
	pod.UID, pod.Spec.NodeName = "00000000-0000-4000-8000-000000000000", cmp.Or(pod.Spec.NodeName, "rehearsal")
	pod.Status = corev1.PodStatus{PodIP: address.String(), HostIP: Node.String()}
	pod.Labels = maps.Collect(maps.All(pod.Labels))
	switch owner := w.Object.Value.(type) {
	case *corev1.Pod:
	case *appsv1.StatefulSet:
		first := "0"
		if owner.Spec.Ordinals != nil {
			first = strconv.Itoa(int(owner.Spec.Ordinals.Start))
		}
		pod.Name += "-" + first
		pod.Spec.Hostname, pod.Spec.Subdomain = pod.Name, owner.Spec.ServiceName
		pod.Labels[appsv1.StatefulSetPodNameLabel], pod.Labels[appsv1.PodIndexLabel] = pod.Name, first
	default:
		pod.Name = shortened(pod.Name, 46) + "-6d4cf56db6-x7k2p"
		if job := JobOf(w); job != nil {
			pod.Labels["job-name"], pod.Labels["batch.kubernetes.io/job-name"] = w.Object.Name(), w.Object.Name()
		}
	}
	return pod
}

func (b *builder) makeUp(made MadeUp) {
	if !slices.Contains(b.MadeUp, made) {
		b.MadeUp = append(b.MadeUp, made)
	}
}

// Container finds a container by its name.
func (p *Pod) Container(name string) *Container {
	return p.Containers[slices.IndexFunc(p.Containers, func(c *Container) bool { return c.Name == name })]
}

// Volume finds a volume by its name, or gives nil.
func (p *Pod) Volume(name string) *Volume {
	if i := slices.IndexFunc(p.Volumes, func(v *Volume) bool { return v.Name == name }); i >= 0 {
		return p.Volumes[i]
	}
	return nil
}

// Fingerprint changes with anything that the containers can notice.
func (p *Pod) Fingerprint() string {
	sum := sha256.New()
	_ = json.NewEncoder(sum).Encode(p) // It holds only plain data.
	return hex.EncodeToString(sum.Sum(nil))
}

// Edited copies a workload, and changes the copy's pod. The edit must not add or remove containers.
func Edited(w *workload.Workload, container string, edit func(*corev1.PodSpec, *corev1.Container)) *workload.Workload {
	copied := *w
	copied.Pod, copied.Containers = w.Pod.DeepCopy(), slices.Clone(w.Containers)
	spec := &copied.Pod.Spec
	for i := range copied.Containers {
		c := &copied.Containers[i]
		switch c.Role {
		case workload.Init, workload.Sidecar:
			c.Container = &spec.InitContainers[i]
		case workload.Regular:
			c.Container = &spec.Containers[i-len(spec.InitContainers)]
		}
		if c.Name == container {
			edit(spec, c.Container)
		}
	}
	return &copied
}

// Obstacle is something that a pod needs and the seal does not allow.
type Obstacle struct {
	// Need completes "the pod needs ...".
	Need  string
	Field object.Path
}

// ObstacleOf gives the first reason why a workload cannot be rehearsed, or nil.
func ObstacleOf(w *workload.Workload) *Obstacle {
	spec := &w.Pod.Spec
	switch {
	case spec.HostNetwork:
		return &Obstacle{"its node's network", w.Path.Child("hostNetwork")}
	case spec.HostPID:
		return &Obstacle{"its node's processes", w.Path.Child("hostPID")}
	case spec.HostIPC:
		return &Obstacle{"its node's shared memory", w.Path.Child("hostIPC")}
	case !ptr.Deref(spec.HostUsers, true):
		return &Obstacle{"a user namespace", w.Path.Child("hostUsers")}
	case len(spec.ResourceClaims) > 0:
		return &Obstacle{"a device", w.Path.Child("resourceClaims")}
	case spec.RuntimeClassName != nil:
		return &Obstacle{"a runtime of its own", w.Path.Child("runtimeClassName")}
	}
	for i, volume := range spec.Volumes {
		if w.SetsUp(volume.Name) && !w.Replaces(volume.Name) && volume.HostPath != nil {
			return &Obstacle{"a path of its node", w.Path.Child("volumes").Index(i).Child("hostPath")}
		}
	}
	for _, c := range w.Containers {
		if obstacle := containerObstacle(c); obstacle != nil && c.Role != workload.Ephemeral {
			return obstacle
		}
	}
	return nil
}

func containerObstacle(c workload.Container) *Obstacle {
	if len(c.VolumeDevices) > 0 {
		return &Obstacle{"a device", c.Path.Child("volumeDevices")}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Resources.Limits)) {
		if amount := c.Resources.Limits[name]; !amount.IsZero() && (strings.Contains(string(name), "/") || strings.HasPrefix(string(name), "hugepages-")) {
			return &Obstacle{"a device", c.Path.Child("resources.limits").Key(string(name))}
		}
	}
	own, field := cmp.Or(c.SecurityContext, &corev1.SecurityContext{}), c.Path.Child("securityContext")
	if ptr.Deref(own.Privileged, false) {
		return &Obstacle{"to be privileged", field.Child("privileged")}
	}
	for _, name := range capabilities(own.Capabilities) {
		if !slices.Contains(DefaultCapabilities, name) && !slices.Contains(harmlessCapabilities, name) {
			return &Obstacle{fmt.Sprintf("the capability %s", name), field.Child("capabilities.add")}
		}
	}
	return nil
}
