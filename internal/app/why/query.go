package why

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Query says what to examine. An empty field means any.
type Query struct {
	Namespace, Kind, Name string
}

const (
	kindService = "Service"
	kindClaim   = "PersistentVolumeClaim"
	kindNode    = "Node"
)

var shortNames = map[string]string{
	"po": "Pod", "deploy": "Deployment", "rs": "ReplicaSet", "sts": "StatefulSet", "ds": "DaemonSet", "job": "Job", "cj": "CronJob",
	"rc": "ReplicationController", "svc": kindService, "pvc": kindClaim, "no": kindNode,
	"hr": kindHelmRelease, "ks": kindKustomization, "app": kindApplication,
}

// ParseQuery reads KIND/NAME, KIND NAME or NAME, with kinds spelt as for kubectl.
func ParseQuery(arguments []string) (Query, error) {
	if len(arguments) == 0 {
		return Query{}, nil
	}
	switch words := strings.Split(strings.Join(arguments, "/"), "/"); {
	case len(words) > 2 || slices.Contains(words, ""):
		return Query{}, fmt.Errorf("%q does not name one object: write KIND/NAME, such as deploy/web", strings.Join(arguments, " "))
	case len(words) == 1:
		return Query{Name: words[0]}, nil
	default:
		return Query{Kind: kindNamed(words[0]), Name: words[1]}, nil
	}
}

// kindNamed leaves a custom kind as it is written.
func kindNamed(word string) string {
	word, _, _ = strings.Cut(strings.ToLower(word), ".")
	for short, kind := range shortNames {
		if word == short || strings.EqualFold(strings.TrimSuffix(word, "s"), kind) {
			return kind
		}
	}
	return word
}

func (q Query) names(kind, name string) bool {
	return q.Name == name && (q.Kind == "" || strings.EqualFold(q.Kind, kind) || strings.EqualFold(q.Kind, kind+"s"))
}

// choose narrows the exam to the workloads that the query leads to.
func (e *exam) choose() error {
	q := e.query
	if q.Name == "" {
		e.subjects = e.all
		return e.namespaceExists()
	}
	switch q.Kind {
	case kindHelmRelease, kindKustomization, kindApplication:
		return e.chooseDeployed()
	case kindService:
		return chooseBy(e, func(service *corev1.Service, s *subject) bool { return s.servedBy(service) })
	case kindClaim:
		return chooseBy(e, func(claim *corev1.PersistentVolumeClaim, s *subject) bool {
			return s.Namespace() == claim.Namespace && slices.ContainsFunc(s.pods,
				func(p *corev1.Pod) bool { return slices.Contains(claimNames(p), claim.Name) })
		})
	case kindNode:
		return chooseBy(e, func(node *corev1.Node, s *subject) bool {
			s.pods = slices.DeleteFunc(s.pods, func(p *corev1.Pod) bool { return p.Spec.NodeName != node.Name })
			s.partial = true
			return len(s.pods) > 0
		})
	}
	var known []string
	for _, s := range e.all {
		if q.names(s.GVK.Kind, s.Name()) {
			e.subjects = append(e.subjects, s)
		}
		known = append(known, source(s.Ref()))
	}
	if len(e.subjects) == 0 {
		return e.notFound(known)
	}
	return nil
}

func chooseBy[T object.Value](e *exam, leads func(T, *subject) bool) error {
	namespace := e.query.Namespace
	if !object.KindOf[T]().Namespaced {
		namespace = ""
	}
	listing := cluster.List[T](e.view, namespace)
	if listing.Unknown != nil {
		return listing.Unknown
	}
	var known []string
	found := false
	for _, item := range listing.Items {
		if known = append(known, source(object.Of(item).Ref())); item.GetName() != e.query.Name {
			continue
		}
		found = true
		for _, s := range e.all {
			if leads(item, s) {
				e.subjects = append(e.subjects, s)
			}
		}
	}
	if !found {
		return e.notFound(known)
	}
	return nil
}

func (e *exam) notFound(known []string) error {
	if err := e.namespaceExists(); err != nil {
		return err
	}
	q := e.query
	asked, where := fmt.Sprintf("workload or pod %q", q.Name), "in any namespace"
	if q.Kind != "" {
		asked = source(object.Ref{Kind: q.Kind, Name: q.Name})
	}
	if q.Namespace != "" {
		where = "in the namespace " + q.Namespace
	}
	if len(e.gaps) > 0 {
		return fmt.Errorf("found no %s %s, but %s", asked, where, e.gaps[0].Unknown.Cause)
	}
	message := fmt.Sprintf("there is no %s %s", asked, where)
	for _, candidate := range known {
		if _, name, _ := strings.Cut(candidate, "/"); name == q.Name || suggest.Nearest(q.Name, []string{name}) != "" {
			return fmt.Errorf("%s: did you mean %s?", message, candidate)
		}
	}
	return errors.New(message)
}

// namespaceExists keeps a misspelt namespace from passing as a healthy one.
func (e *exam) namespaceExists() error {
	name := e.query.Namespace
	if len(e.all) > 0 || name == "" || !cluster.Get[*corev1.Namespace](e.view, "", name).Absent() {
		return nil
	}
	if near := suggest.Nearest(name, cluster.List[*corev1.Namespace](e.view, "").Names()); near != "" {
		return fmt.Errorf("there is no namespace %q: did you mean %s?", name, near)
	}
	return fmt.Errorf("there is no namespace %q", name)
}

func refusal(unknown *cluster.Unknown) bool { return strings.HasPrefix(unknown.Cause, "you may not ") }
