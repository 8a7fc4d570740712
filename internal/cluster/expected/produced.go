package expected

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// promise is what a producer states about a Secret.
type promise struct {
	name, namespace string
	secretType      corev1.SecretType
	keys            []string
	// open means that there may be further keys, or another type.
	open bool
	// adds means that it only adds keys to a Secret that something else makes.
	adds bool
	// configMap means that a ConfigMap is made in place of a Secret.
	configMap bool
}

// Produced gives the Secrets and ConfigMaps that an operator makes from the object.
func Produced(o *object.Object) []*object.Object {
	var secrets []*object.Object
	for _, made := range promises(o) {
		if made.name == "" || made.adds {
			continue
		}
		result := object.Of(made.value(cmp.Or(made.namespace, o.Namespace())))
		result.Producer, result.Withheld = o, object.ValuesWithheld
		if made.open {
			result.Withheld = object.KeysWithheld
		}
		secrets = append(secrets, result)
	}
	return secrets
}

func (p promise) value(namespace string) object.Value {
	metadata := metav1.ObjectMeta{Name: p.name, Namespace: namespace}
	secret := &corev1.Secret{ObjectMeta: metadata, Type: p.secretType, Data: map[string][]byte{}}
	configMap := &corev1.ConfigMap{ObjectMeta: metadata, Data: map[string]string{}}
	for _, key := range p.keys {
		secret.Data[key], configMap.Data[key] = nil, ""
	}
	if p.configMap {
		return configMap
	}
	return secret
}

func promises(o *object.Object) []promise {
	switch value := o.Value.(type) {
	case *unstructured.Unstructured:
		return customPromises(o.GVK.GroupKind().String(), value)
	case *networkingv1.Ingress:
		return ingressCertificates(value)
	case *corev1.Service:
		if name := cmp.Or(
			value.Annotations["service.beta.openshift.io/serving-cert-secret-name"],
			value.Annotations["service.alpha.openshift.io/serving-cert-secret-name"],
		); name != "" {
			return []promise{{name: name, open: true}}
		}
	}
	return nil
}

func customPromises(kind string, resource *unstructured.Unstructured) []promise {
	made := promise{open: true}
	switch kind {
	case "ExternalSecret.external-secrets.io":
		made = externalSecret(resource)
	case "SealedSecret.bitnami.com":
		made = sealedSecret(resource)
	case "Certificate.cert-manager.io":
		made = certificate(resource)
	case "VaultStaticSecret.secrets.hashicorp.com", "VaultDynamicSecret.secrets.hashicorp.com", "VaultPKISecret.secrets.hashicorp.com":
		workload.Decode(resource, "spec.destination.name", &made.name)
	case "OnePasswordItem.onepassword.com", "KafkaUser.kafka.strimzi.io", "ObjectBucketClaim.objectbucket.io", "ExternalSecret.kubernetes-client.io":
		made.name = resource.GetName()
	case "SecretProviderClass.secrets-store.csi.x-k8s.io":
		return syncedSecrets(resource)
	default:
		// Crossplane's convention, which any of its thousands of kinds follows.
		made.name, _, _ = unstructured.NestedString(resource.Object, "spec", "writeConnectionSecretToRef", "name")
		made.namespace, _, _ = unstructured.NestedString(resource.Object, "spec", "writeConnectionSecretToRef", "namespace")
	}
	return []promise{made}
}

func syncedSecrets(resource *unstructured.Unstructured) []promise {
	var synced []struct {
		SecretName string `json:"secretName"`
	}
	workload.Decode(resource, "spec.secretObjects", &synced)
	made := make([]promise, len(synced))
	for i, secret := range synced {
		made[i] = promise{name: secret.SecretName, open: true}
	}
	return made
}

func ingressCertificates(ingress *networkingv1.Ingress) []promise {
	notes := ingress.Annotations
	if notes["cert-manager.io/issuer"] == "" && notes["cert-manager.io/cluster-issuer"] == "" && notes["kubernetes.io/tls-acme"] != "true" {
		return nil
	}
	made := make([]promise, len(ingress.Spec.TLS))
	for i, tls := range ingress.Spec.TLS {
		made[i] = promise{name: tls.SecretName, open: true}
	}
	return made
}
