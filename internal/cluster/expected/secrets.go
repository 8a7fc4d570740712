package expected

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
)

type secretTemplate struct {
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
			Manifest       struct {
				Kind string `json:"kind"`
			} `json:"manifest"`
		} `json:"target"`
		Data []struct {
			SecretKey string `json:"secretKey"`
		} `json:"data"`
		DataFrom []struct{} `json:"dataFrom"`
	}
	workload.Decode(resource, "spec", &spec)
	target := spec.Target
	if target.CreationPolicy == "None" || !slices.Contains([]string{"", "Secret", "ConfigMap"}, target.Manifest.Kind) {
		return promise{}
	}
	made := promise{
		name: cmp.Or(target.Name, resource.GetName()), secretType: target.Template.Type, configMap: target.Manifest.Kind == "ConfigMap",
		open: len(target.Template.TemplateFrom) > 0, adds: target.CreationPolicy == "Merge",
	}
	for key := range target.Template.Data {
		made.open = made.open || strings.Contains(key, "{{")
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
