// Package expected works out the objects that appear after a deploy without
// being written in it: Secrets made by operators, and those declared to exist.
package expected

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/workload"
)

// Objects lists what the scope's producers will make, and stand-ins for the
// objects that exist elsewhere.
func Objects(scope *object.Scope, elsewhere []object.Ref) []*object.Object {
	objects := declared(scope, elsewhere)
	for _, group := range [][]*object.Object{scope.Neighbours, scope.Objects} {
		for _, o := range group {
			if secret := Produced(o); secret != nil {
				objects = append(objects, secret)
			}
		}
	}
	return objects
}

func declared(scope *object.Scope, elsewhere []object.Ref) []*object.Object {
	if len(elsewhere) == 0 {
		return nil
	}
	everywhere := map[string]bool{}
	for _, o := range scope.Objects {
		everywhere[o.Namespace()] = true
	}
	var objects []*object.Object
	for _, ref := range elsewhere {
		for _, kind := range object.Builtins() {
			if kind.Kind != ref.Kind {
				continue
			}
			namespaces := everywhere
			if !kind.Namespaced {
				namespaces = map[string]bool{"": true}
			} else if ref.Namespace != "" {
				namespaces = map[string]bool{ref.Namespace: true}
			}
			for namespace := range namespaces {
				value := kind.New()
				value.SetName(ref.Name)
				value.SetNamespace(namespace)
				objects = append(objects, &object.Object{GVK: kind.GroupVersionKind, Value: value, Withheld: object.KeysWithheld, Declared: true})
			}
		}
	}
	return objects
}

// promise is what a producer states about its Secret.
type promise struct {
	name       string
	secretType corev1.SecretType
	keys       []string
	// open means that there may be further keys, or another type.
	open bool
}

// Produced gives the Secret that an operator makes from the object, or nil.
func Produced(o *object.Object) *object.Object {
	resource, ok := o.Value.(*unstructured.Unstructured)
	if !ok {
		return nil
	}
	var made promise
	switch o.GVK.GroupKind().String() {
	case "ExternalSecret.external-secrets.io":
		made = externalSecret(resource)
	case "SealedSecret.bitnami.com":
		made = sealedSecret(resource)
	case "Certificate.cert-manager.io":
		made = certificate(resource)
	case "VaultStaticSecret.secrets.hashicorp.com", "VaultDynamicSecret.secrets.hashicorp.com", "VaultPKISecret.secrets.hashicorp.com":
		made.open = workload.Decode(resource, "spec.destination.name", &made.name)
	case "OnePasswordItem.onepassword.com":
		made = promise{name: resource.GetName(), open: true}
	}
	if made.name == "" {
		return nil
	}
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: made.name, Namespace: o.Namespace()},
		Type:       made.secretType, Data: map[string][]byte{},
	}
	for _, key := range made.keys {
		secret.Data[key] = nil
	}
	result := object.Of(secret)
	result.Producer, result.Withheld = o, object.ValuesWithheld
	if made.open {
		result.Withheld = object.KeysWithheld
	}
	return result
}

type secretTemplate struct {
	Metadata     metav1.ObjectMeta `json:"metadata"`
	Type         corev1.SecretType `json:"type"`
	Data         map[string]string `json:"data"`
	MergePolicy  string            `json:"mergePolicy"`
	TemplateFrom []struct{}        `json:"templateFrom"`
}

func externalSecret(resource *unstructured.Unstructured) promise {
	var spec struct {
		Target struct {
			Name           string         `json:"name"`
			CreationPolicy string         `json:"creationPolicy"`
			Template       secretTemplate `json:"template"`
		} `json:"target"`
		Data []struct {
			SecretKey string `json:"secretKey"`
		} `json:"data"`
		DataFrom []struct{} `json:"dataFrom"`
	}
	workload.Decode(resource, "spec", &spec)
	target := spec.Target
	if target.CreationPolicy == "None" {
		return promise{}
	}
	made := promise{
		name: cmp.Or(target.Name, resource.GetName()), secretType: target.Template.Type,
		open: len(target.Template.TemplateFrom) > 0 || target.CreationPolicy == "Merge",
	}
	for key := range target.Template.Data {
		made.keys = append(made.keys, key)
	}
	// A template's data replaces the fetched keys, unless it says to merge.
	if len(target.Template.Data) == 0 || target.Template.MergePolicy == "Merge" {
		made.open = made.open || len(spec.DataFrom) > 0
		for _, entry := range spec.Data {
			made.keys = append(made.keys, entry.SecretKey)
		}
	}
	return made
}

func sealedSecret(resource *unstructured.Unstructured) promise {
	var spec struct {
		EncryptedData map[string]string `json:"encryptedData"`
		Data          string            `json:"data"`
		Template      secretTemplate    `json:"template"`
	}
	workload.Decode(resource, "spec", &spec)
	// The old form seals the whole Secret, and a patch adds to one that exists.
	open := spec.Data != "" || resource.GetAnnotations()["sealedsecrets.bitnami.com/patch"] == "true"
	made := promise{name: resource.GetName(), secretType: spec.Template.Type, open: open}
	for _, data := range []map[string]string{spec.EncryptedData, spec.Template.Data} {
		for key := range data {
			made.keys = append(made.keys, key)
		}
	}
	return made
}

func certificate(resource *unstructured.Unstructured) promise {
	var spec struct {
		SecretName              string     `json:"secretName"`
		Keystores               *struct{}  `json:"keystores"`
		AdditionalOutputFormats []struct{} `json:"additionalOutputFormats"`
	}
	workload.Decode(resource, "spec", &spec)
	return promise{
		name: spec.SecretName, secretType: corev1.SecretTypeTLS,
		keys: []string{corev1.TLSCertKey, corev1.TLSPrivateKeyKey, "ca.crt"},
		open: spec.Keystores != nil || len(spec.AdditionalOutputFormats) > 0,
	}
}
