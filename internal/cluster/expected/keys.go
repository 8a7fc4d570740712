package expected

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/object"
)

// Addition is what a Secret or ConfigMap gains once it is applied.
type Addition struct {
	Keys []string
	// Open means that there may be further keys.
	Open bool
	// Declared means that the user vouches for the object.
	Declared bool
}

// Additions knows the keys that a scope's producers add to Secrets. Several
// may write to one Secret, which may be written in the deploy as well.
type Additions struct {
	// own are the promises of the scope, and around those of its environment.
	own, around map[object.Ref][]promise
	existing    []object.Ref
}

// NewAdditions reads the scope's producers.
func NewAdditions(scope *object.Scope, existing []object.Ref) Additions {
	type key struct{}
	return Additions{promisesOf(slices.Concat(scope.Neighbours, scope.Objects)), object.Shared(scope.Environment, key{}, promisesOf), existing}
}

func promisesOf(objects []*object.Object) map[object.Ref][]promise {
	all := map[object.Ref][]promise{}
	for _, o := range objects {
		for _, made := range promises(o) {
			if made.name != "" {
				secret := object.Ref{Kind: "Secret", Namespace: cmp.Or(made.namespace, o.Namespace()), Name: made.name}
				all[secret] = append(all[secret], made)
			}
		}
	}
	return all
}

// To gives what producers and controllers add to the object.
func (a Additions) To(o *object.Object) Addition {
	ref := o.Ref()
	addition := Addition{
		Open:     asksToBeFilled(o),
		Declared: slices.Contains(a.existing, ref) || slices.Contains(a.existing, object.Ref{Kind: ref.Kind, Name: ref.Name}),
	}
	if TokenAccount(o) != "" {
		addition.Keys = []string{corev1.ServiceAccountTokenKey, corev1.ServiceAccountRootCAKey, corev1.ServiceAccountNamespaceKey}
	}
	for _, made := range slices.Concat(a.own[ref], a.around[ref]) {
		addition.Keys, addition.Open = append(addition.Keys, made.keys...), addition.Open || made.open
	}
	return addition
}

// TokenAccount names the ServiceAccount whose token the object is to hold, if any.
func TokenAccount(o *object.Object) string {
	if secret, ok := o.Value.(*corev1.Secret); ok && secret.Type == corev1.SecretTypeServiceAccountToken {
		return secret.Annotations[corev1.ServiceAccountNameKey]
	}
	return ""
}

// fillers begin the labels and annotations that ask a controller to add keys.
var fillers = []string{
	"replicator.v1.mittwald.de/replicate-from", "secret-generator.v1.mittwald.de/", "reflector.v1.k8s.emberstack.com/reflects",
	"service.beta.openshift.io/inject-cabundle", "config.openshift.io/inject-trusted-cabundle",
}

func asksToBeFilled(o *object.Object) bool {
	for _, marks := range []map[string]string{o.Value.GetAnnotations(), o.Value.GetLabels()} {
		for key := range marks {
			if slices.ContainsFunc(fillers, func(filler string) bool { return strings.HasPrefix(key, filler) }) {
				return true
			}
		}
	}
	return false
}

// InEveryNamespace gives the ConfigMap of this name that a controller puts into
// each new namespace, or nil.
func InEveryNamespace(name string) *object.Object {
	key := map[string]string{"kube-root-ca.crt": "ca.crt", "openshift-service-ca.crt": "service-ca.crt", "istio-ca-root-cert": "root-cert.pem"}[name]
	if key == "" {
		return nil
	}
	configMap := &corev1.ConfigMap{Data: map[string]string{key: ""}}
	configMap.Name = name
	standIn := object.Of(configMap)
	standIn.Withheld = object.ValuesWithheld
	return standIn
}
