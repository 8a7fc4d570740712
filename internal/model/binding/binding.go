// Package binding works out which volume each claim of a deploy will get.
package binding

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/kcheck-dev/kcheck/internal/base/work/memo"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/nodeset"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Replicas past this many tell nothing new, and a typo may ask for millions.
const maxReplicas = 500

// Outcome is what becomes of a claim.
type Outcome int

// The outcomes.
const (
	// Unknown: see Claim.Unknown.
	Unknown Outcome = iota
	// Static: it has a volume, or one that exists matches it.
	Static
	// Dynamic: its class provisions a volume.
	Dynamic
	// NoClass: the class that it names does not exist, and no volume matches.
	NoClass
	// NoDefault: it names no class, there is no default, and no volume matches.
	NoDefault
	// NoVolume: it can bind only an existing volume, and none is left for it.
	NoVolume
)

// Claim is a claim that exists or will, and what becomes of it.
type Claim struct {
	*corev1.PersistentVolumeClaim
	// Owner is where it is written, and is nil for a claim that is not among the checked objects.
	Owner *object.Object
	// Template is the part of Owner from which it is made, and is zero if Owner is the claim.
	Template workload.ClaimTemplate
	// Users are the checked workloads that mount it.
	Users []*workload.Workload

	Outcome Outcome
	Unknown *cluster.Unknown
	// ClassName is the named or default class, and Class is nil if there is
	// no such object.
	ClassName string
	Class     *storagev1.StorageClass
	// Volumes are those that it may bind.
	Volumes []*corev1.PersistentVolume
	// Outbid means that volumes match, but that other claims need them all.
	Outbid bool
	// Taken are the hand-made volumes of its class, if other claims have them all and no object defines the class.
	Taken []*corev1.PersistentVolume
}

// Mount is a pod's use of a claim.
type Mount struct {
	// Volume is the name by which containers refer to it.
	Volume string
	// Name and Path are the claim's name and where the pod gives it. Path is
	// that of the template for a claim made from one.
	Name string
	Path object.Path
	// FromTemplate means that Name is the template's.
	FromTemplate bool
	// Claims has one claim for all replicas, or one for each. It is empty if
	// the claim is absent or Unknown.
	Claims  []*Claim
	Unknown *cluster.Unknown
}

// Bindings is the storage of one scope.
type Bindings struct {
	Claims []*Claim
	Mounts map[*workload.Workload][]Mount

	facts  *check.Facts
	byName map[[2]string]*Claim
	// claimReach and volumeReach cache where each is usable.
	claimReach  memo.Map[*Claim, nodeset.Set]
	volumeReach memo.Map[*corev1.PersistentVolume, nodeset.Set]
}

// Of returns the storage of the scope.
func Of(facts *check.Facts) *Bindings { return analysis.Of(facts) }

var analysis = check.NewAnalysis(func(facts *check.Facts) *Bindings {
	b := &Bindings{facts: facts, Mounts: map[*workload.Workload][]Mount{}, byName: map[[2]string]*Claim{}}
	for o, written := range check.Each[*corev1.PersistentVolumeClaim](facts) {
		claim := written
		if applied := cluster.Get[*corev1.PersistentVolumeClaim](facts.Cluster, o.Namespace(), o.Name()); applied.Present() {
			claim = applied.Value
		}
		b.add(&Claim{PersistentVolumeClaim: claim, Owner: o})
	}
	// Templates first, since another pod may mount a StatefulSet's claim.
	for _, w := range facts.Workloads {
		b.mountTemplates(w)
	}
	for _, w := range facts.Workloads {
		b.mountNamed(w)
	}
	if len(b.Claims) > 0 {
		resolve(facts.Cluster, b.Claims)
	}
	return b
})

func (b *Bindings) add(claim *Claim) *Claim {
	b.Claims, b.byName[[2]string{claim.Namespace, claim.Name}] = append(b.Claims, claim), claim
	return claim
}

// find gives nil and no reason for a claim that is absent.
func (b *Bindings) find(namespace, name string) (*Claim, *cluster.Unknown) {
	if claim := b.byName[[2]string{namespace, name}]; claim != nil {
		return claim, nil
	}
	found := cluster.Get[*corev1.PersistentVolumeClaim](b.facts.Cluster, namespace, name)
	if !found.Present() {
		return nil, found.Unknown
	}
	claim := &Claim{PersistentVolumeClaim: found.Value}
	if found.Object.Declared {
		claim.Outcome = Static
	}
	return b.add(claim), nil
}

func (b *Bindings) mountTemplates(w *workload.Workload) {
	if w.Custom && len(w.ClaimTemplates) > 0 && b.hasStorage(w) {
		return
	}
	first := 0
	if set, ok := w.Object.Value.(*appsv1.StatefulSet); ok && set.Spec.Ordinals != nil {
		first = int(set.Spec.Ordinals.Start)
	}
	for _, template := range w.ClaimTemplates {
		mount := Mount{Volume: template.Claim.Name, Name: template.Claim.Name, Path: template.Path, FromTemplate: true}
		for i := range min(max(int(w.Replicas), 1), maxReplicas) {
			name := fmt.Sprintf("%s-%s-%d", template.Claim.Name, w.Object.Name(), first+i)
			var claim *Claim
			if !template.Ephemeral && !w.Custom {
				claim, _ = b.find(w.Namespace(), name)
			}
			if claim == nil {
				made := *template.Claim
				made.Namespace, made.Name = w.Namespace(), name
				claim = b.add(&Claim{PersistentVolumeClaim: &made, Owner: w.Object, Template: template})
			}
			mount.Claims = append(mount.Claims, claim)
		}
		b.use(w, mount)
	}
}

// hasStorage reports that a custom resource seems to have its claims, or volumes that wait for
// them. Each operator has its own way to name them, but all use the resource's name.
func (b *Bindings) hasStorage(w *workload.Workload) bool {
	view := b.facts.Cluster
	itsOwn := func(claim string) bool { return strings.Contains("-"+claim+"-", "-"+w.Object.Name()+"-") }
	bound := func(claim *corev1.PersistentVolumeClaim) bool {
		return claim.Spec.VolumeName != "" && itsOwn(claim.Name)
	}
	if slices.ContainsFunc(cluster.List[*corev1.PersistentVolumeClaim](view, w.Namespace()).Items, bound) {
		return true
	}
	for claim := range volumesByClass(view).reserved {
		if claim[0] == w.Namespace() && itsOwn(claim[1]) {
			return true
		}
	}
	return false
}

func (b *Bindings) mountNamed(w *workload.Workload) {
	for i, volume := range w.Pod.Spec.Volumes {
		replaced := slices.ContainsFunc(w.ClaimTemplates, func(t workload.ClaimTemplate) bool { return t.Claim.Name == volume.Name })
		if volume.PersistentVolumeClaim == nil || volume.PersistentVolumeClaim.ClaimName == "" || replaced {
			continue
		}
		mount := Mount{
			Volume: volume.Name, Name: volume.PersistentVolumeClaim.ClaimName, Path: w.Path.Child("volumes").Index(i).Child("persistentVolumeClaim.claimName"),
		}
		var claim *Claim
		if claim, mount.Unknown = b.find(w.Namespace(), mount.Name); claim != nil {
			mount.Claims = []*Claim{claim}
		}
		b.use(w, mount)
	}
}

// use records a claim that the pod waits for. Only the scheduler waits for one
// that no container mounts.
func (b *Bindings) use(w *workload.Workload, mount Mount) {
	if w.Pod.Spec.NodeName != "" && !w.SetsUp(mount.Volume) {
		return
	}
	for _, claim := range mount.Claims {
		claim.Users = append(claim.Users, w)
	}
	b.Mounts[w] = append(b.Mounts[w], mount)
}

// Of gives the claim of one replica, or nil.
func (m Mount) Of(replica int) *Claim {
	if len(m.Claims) == 0 {
		return nil
	}
	return m.Claims[min(replica, len(m.Claims)-1)]
}
