package policy

import (
	"cmp"
	"maps"
	"strings"
	"sync"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	plugin "k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/utils/ptr"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/apply"
	"github.com/kcheck-dev/kcheck/internal/cluster/expected"
	"github.com/kcheck-dev/kcheck/internal/model/apiserver/crd"
	"github.com/kcheck-dev/kcheck/internal/model/apiserver/request"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/object/apis"
	"github.com/kcheck-dev/kcheck/internal/object/defaults"
)

// Attempt is a request with its object, which is put together when a policy first matches.
type Attempt struct {
	*request.Request
	// Unsent, if set, says in a sentence why this deploy may not send the request.
	Unsent string
	// NoDefaults means that the API server may fill in fields of which kcheck does not know.
	NoDefaults bool
	// Pod, if the request is for one, gives it as it is sent, before admission.
	Pod func() *corev1.Pod

	// controller is the account of the controller that makes the object. It is empty for an object of the deploy.
	controller string
	// written maps the beginnings of paths to where those fields are written.
	written map[object.Path]object.Path
	input   func() input
}

// Made reports that a controller sends the request, and not the deploy.
func (a *Attempt) Made() bool { return a.controller != "" }

// Written gives the place in the manifest of a field of the attempt's object.
func (a *Attempt) Written(field object.Path) object.Path {
	if a.written == nil {
		return field
	}
	for from, to := range a.written {
		if field.Within(from) {
			return to + field[len(from):]
		}
	}
	return a.written["spec"]
}

func newAttempt(facts *check.Facts, r *request.Request, objects func() (next document, previous any)) *Attempt {
	return &Attempt{Request: r, input: sync.OnceValue(func() input {
		next, previous := objects()
		return input{placeholdersFilled: facts.Scope.PlaceholdersFilled, variables: document{
			plugin.ObjectVarName: next, plugin.OldObjectVarName: previous, plugin.RequestVarName: requestDocument(r, whoDeploys),
			plugin.NamespaceVarName:  namespaceDocument(facts.Cluster, r),
			plugin.AuthorizerVarName: whoDeploys, plugin.RequestResourceAuthorizerVarName: whoDeploys,
		}}
	})}
}

func namespaceDocument(view *cluster.View, r *request.Request) any {
	if !r.Kind.Namespaced {
		return nil
	}
	namespace, unknown := request.Namespace(view, r.Namespace)
	if unknown != nil {
		return document{"metadata": document{"name": r.Namespace, "labels": unknown, "annotations": unknown}, "spec": unknown, "status": unknown}
	}
	return stored(object.Of(namespace), nil, view.Target.Minor)
}

// Concerns is a quick test of whether some policy names a kind's group.
func (s Set) Concerns(group string) bool {
	for _, bound := range s.Bound {
		for _, rule := range bound.Policy.Spec.MatchConstraints.ResourceRules {
			for _, listed := range rule.APIGroups {
				if listed == group || listed == "*" {
					return true
				}
			}
		}
	}
	return false
}

// Apply is the request by which the deploy's tool applies an object. It is nil if none is sent.
func Apply(facts *check.Facts, o *object.Object) *Attempt {
	view, minor := facts.Cluster, facts.Cluster.Target.Minor
	kind, definition, _ := kindOf(view, o.GVK)
	if kind.Resource == "" {
		plural, _ := meta.UnsafeGuessKindToResource(o.GVK)
		kind = object.Kind{GroupVersionKind: o.GVK, Resource: plural.Resource, Namespaced: o.Namespace() != ""}
	}
	var before *object.Object
	var unknown *cluster.Unknown
	next, unsent := o, ""
	if definition != nil {
		update := definition.Apply(view, o)
		if unknown = update.Unknown; update.Action == apply.Skip {
			return nil
		}
		if update.Stored != nil {
			next, before = object.Of(&unstructured.Unstructured{Object: update.Sent}), object.Of(&unstructured.Unstructured{Object: update.Stored})
		}
	} else if kind.Type != nil {
		change := view.Change(o)
		if unknown = change.Unknown; change.Action == apply.Update {
			before = change.Before
		}
		if change.Method.Merging == apply.ThreeWay && change.Unchanged() {
			unsent = "The object is unchanged, so " + change.Method.Describe() + " may not send it. This shows with its next change."
		}
	} else {
		before, unknown = view.Before(kind, o.Namespace(), o.Value.GetName())
	}
	r := request.For(kind, o.Value, before != nil)
	if before != nil {
		r.OldLabels = before.Value.GetLabels()
	} else if unknown != nil && !unknown.WholeRun {
		r.EitherOperation = unknown
	}
	attempt := newAttempt(facts, r, func() (document, any) {
		admitted := stored(next, definition, minor)
		if before != nil {
			return admitted, stored(before, definition, minor)
		}
		asCreated(admitted, o.Value)
		if r.EitherOperation != nil {
			return admitted, r.EitherOperation
		}
		return admitted, nil
	})
	attempt.Unsent, attempt.NoDefaults = unsent, definition == nil && !knownDefaults[kind.GroupKind().String()]
	return attempt
}

// knownDefaults are the built-in kinds of which kcheck knows every default.
var knownDefaults = map[string]bool{
	"Pod": true, "Service": true, "ConfigMap": true, "Secret": true, "Namespace": true, "ServiceAccount": true, "PersistentVolumeClaim": true,
	"ResourceQuota": true, "Deployment.apps": true, "StatefulSet.apps": true, "DaemonSet.apps": true, "ReplicaSet.apps": true, "Job.batch": true,
	"CronJob.batch": true, "Ingress.networking.k8s.io": true, "NetworkPolicy.networking.k8s.io": true, "PodDisruptionBudget.policy": true,
	"Role.rbac.authorization.k8s.io": true, "ClusterRole.rbac.authorization.k8s.io": true,
	"RoleBinding.rbac.authorization.k8s.io": true, "ClusterRoleBinding.rbac.authorization.k8s.io": true,
}

// kindOf finds a kind's plural and scope. The kind has no Resource if it is not served, or if that is unknown.
func kindOf(view *cluster.View, gvk schema.GroupVersionKind) (object.Kind, *crd.Schema, *cluster.Unknown) {
	if kind, builtin := object.Builtin(gvk); builtin {
		return kind, nil, nil
	}
	if strings.Contains(gvk.Group, ".") && !apis.Standard(gvk) {
		if definition, _ := crd.Find(view, gvk); definition != nil {
			return definition.Kind, definition, nil
		}
	}
	kind, served, unknown := expected.Served(view, gvk)
	if plural, _ := meta.UnsafeGuessKindToResource(gvk); served {
		kind.Resource = cmp.Or(kind.Resource, plural.Resource)
	}
	return kind, nil, unknown
}

// stored gives an object with its defaults. The definition is nil for a built-in kind.
func stored(o *object.Object, definition *crd.Schema, minor int) document {
	var fields document
	switch content := crd.Content(o); {
	case definition != nil:
		fields = definition.Decode(content)
	case content != nil:
		fields = runtime.DeepCopyJSON(content)
	default:
		value, _ := o.Value.DeepCopyObject().(object.Value)
		defaults.Set(value, minor)
		fields, _ = runtime.DefaultUnstructuredConverter.ToUnstructured(value) // Kubernetes' types always convert.
	}
	fields["apiVersion"], fields["kind"] = o.GVK.ToAPIVersionAndKind()
	metadata := child(fields, "metadata")
	for _, name := range []string{"uid", "creationTimestamp", "resourceVersion", "generation", "managedFields"} {
		if metadata[name] == nil {
			metadata[name] = setLater
		}
	}
	if definition != nil && !definition.Kind.Namespaced {
		delete(metadata, "namespace")
	}
	hideWithheld(o, fields)
	return fields
}

func hideWithheld(o *object.Object, fields document) {
	if o.Withheld == object.NothingWithheld || o.GVK.Kind != "Secret" && o.GVK.Kind != "ConfigMap" {
		return
	}
	data, _ := fields["data"].(document)
	for key := range maps.Keys(data) {
		if data[key] == "" || o.GVK.Kind == "Secret" {
			data[key] = withheld
		}
	}
	if o.Withheld == object.KeysWithheld {
		fields["data"] = withheld
	}
}

// child gives a nested map, which it adds if need be.
func child(parent document, name string) document {
	nested, found := parent[name].(document)
	if !found {
		nested = document{}
		parent[name] = nested
	}
	return nested
}

// asCreated marks what the API server allocates or chooses before policies see a new object.
func asCreated(fields document, value object.Value) {
	open := func(parent document, names ...string) {
		for _, name := range names {
			if parent[name] == nil {
				parent[name] = setLater
			}
		}
	}
	metadata := child(fields, "metadata")
	delete(metadata, "resourceVersion")
	open(metadata, "name")
	switch value := value.(type) {
	case *corev1.Service:
		if value.Spec.Type != corev1.ServiceTypeExternalName {
			open(child(fields, "spec"), "clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy")
		}
		ports, _ := child(fields, "spec")["ports"].([]any)
		if value.Spec.Type == corev1.ServiceTypeNodePort || value.Spec.Type == corev1.ServiceTypeLoadBalancer {
			for _, port := range ports {
				fields, _ := port.(document)
				open(fields, "nodePort")
			}
		}
	case *corev1.PersistentVolumeClaim:
		open(child(fields, "spec"), "storageClassName")
		open(metadata, "finalizers")
		fields["status"] = setLater
	case *networkingv1.Ingress:
		if value.Annotations["kubernetes.io/ingress.class"] == "" {
			open(child(fields, "spec"), "ingressClassName")
		}
	case *batchv1.Job:
		open(child(fields, "spec"), "selector")
		if !ptr.Deref(value.Spec.ManualSelector, false) {
			generated := child(child(child(child(fields, "spec"), "template"), "metadata"), "labels")
			for key, text := range jobLabels(value.Name) {
				generated[key] = text
			}
		}
	case *corev1.Pod:
		fields["status"] = setLater
		open(child(fields, "spec"), "priority", "preemptionPolicy")
	case *corev1.Namespace:
		fields["spec"], fields["status"] = document{"finalizers": []any{"kubernetes"}}, document{"phase": "Active"}
	}
}
