package lint

import (
	"cmp"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/rules"
)

// Rule predicts one kind of failure.
type Rule struct {
	// Name describes the defect, in lower case with dashes.
	Name string
	// Predicts lists the statuses of its findings, the usual one first.
	Predicts []string
	// Summary is one sentence, and Doc is Markdown.
	Summary, Doc string
	// Check runs once for each set of objects that are applied together, and
	// beside other rules. If it panics, that is an unverified finding.
	Check func(*Pass)
}

// Builtin returns the rules that every Checker runs unless they are disabled.
// Their Check is nil.
func Builtin() []Rule {
	var all []Rule
	for _, rule := range rules.All() {
		exported := Rule{Name: rule.Name, Summary: rule.Summary, Doc: rule.Doc}
		for _, status := range rule.Predicts {
			exported.Predicts = append(exported.Predicts, string(status))
		}
		all = append(all, exported)
	}
	return all
}

func (r Rule) internal() (*check.Rule, error) {
	if r.Name == "" || len(r.Predicts) == 0 || r.Check == nil {
		return nil, errors.New("a rule needs a Name, a status in Predicts, and a Check")
	}
	return &check.Rule{
		Name: r.Name, Summary: r.Summary, Doc: r.Doc, Predicts: []check.Status{check.Status(r.Predicts[0])},
		Check: func(pass *check.Pass) { r.Check(&Pass{pass}) },
	}, nil
}

// Pass is a rule's view of objects that are applied together, and of their
// cluster. What it returns are copies, so a change reaches no other rule.
type Pass struct{ pass *check.Pass }

// Object is one object of the deploy.
type Object struct {
	// Value is a k8s.io/api type such as *appsv1.Deployment, or else an
	// *unstructured.Unstructured.
	Value runtime.Object

	object *object.Object
}

// Workload is an object that makes pods.
type Workload struct {
	Object
	// Pod is what the kubelet will get, after defaults, the ServiceAccount and
	// LimitRanges.
	Pod *corev1.Pod
	// Field is where the pod's spec stands, such as "spec.template.spec".
	Field string
	// Containers holds the init, regular and ephemeral ones.
	Containers []Container
}

// Container is a container of a workload's Pod.
type Container struct {
	*corev1.Container
	// Field is such as "spec.template.spec.containers[0]".
	Field string
}

// Objects lists the objects that are being checked.
func (p *Pass) Objects() []Object {
	var all []Object
	for _, o := range p.pass.Scope.Objects {
		all = append(all, Object{o.Value.DeepCopyObject(), o})
	}
	return all
}

// Workloads lists those of them that make pods.
func (p *Pass) Workloads() []Workload {
	var all []Workload
	for _, w := range p.pass.Workloads {
		exported := Workload{Object: Object{w.Object.Value.DeepCopyObject(), w.Object}, Pod: w.Pod.DeepCopy(), Field: string(w.Path)}
		for _, c := range w.Containers {
			exported.Containers = append(exported.Containers, Container{c.DeepCopy(), string(c.Path)})
		}
		all = append(all, exported)
	}
	return all
}

// Report records a finding about an object. Its rule and position are filled
// in, and it is a Warning unless it says otherwise.
func (p *Pass) Report(about Object, f Finding) {
	finding := check.Finding{
		Doubts: doubtsBehind[cmp.Or(f.Severity, Warning)], Predicts: check.Status(f.Predicts), Message: f.Message, Help: f.Help,
		Object: about.object, Field: object.Path(f.Field), Container: f.Container,
	}
	if f.Cause != "" {
		finding.Unknown = &cluster.Unknown{Cause: f.Cause}
	}
	p.pass.Report(finding)
}

var doubtsBehind = map[Severity]check.Doubts{Error: check.NoDoubt, Warning: check.Inferred, Unverified: check.NotLookedAt}

// ErrAbsent means that an object is known not to exist. Every other error of
// Get and List means that kcheck could not look, which is at most Unverified.
var ErrAbsent = errors.New("the object does not exist")

// Value is a pointer to a k8s.io/api type, such as *corev1.ConfigMap.
type Value interface {
	runtime.Object
	metav1.Object
}

var errKind = errors.New("kcheck does not read objects of this kind")

// Get looks up an object as it will be once the deploy is applied. From a
// snapshot, Secrets and ConfigMaps have keys but no values.
func Get[T Value](p *Pass, namespace, name string) (T, error) {
	var none T
	if object.KindOf[T]().Type == nil {
		return none, errKind
	}
	switch found := cluster.Get[T](p.pass.Cluster, namespace, name); {
	case found.Present():
		return copyOf(found.Value), nil
	case found.Absent():
		return none, ErrAbsent
	default:
		return none, found.Unknown
	}
}

// List is like Get, for all objects of a kind. An empty namespace means all.
func List[T Value](p *Pass, namespace string) ([]T, error) {
	if object.KindOf[T]().Type == nil {
		return nil, errKind
	}
	listing := cluster.List[T](p.pass.Cluster, namespace)
	if listing.Unknown != nil {
		return nil, listing.Unknown
	}
	items := make([]T, len(listing.Items))
	for i, item := range listing.Items {
		items[i] = copyOf(item)
	}
	return items, nil
}

func copyOf[T Value](value T) T {
	copied, _ := value.DeepCopyObject().(T)
	return copied
}
