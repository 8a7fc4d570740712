// Package mask hides the free text of an object, where people also write
// passwords, and keeps its structure. A masked text leaves one byte of a hash:
// enough to notice nearly every change, and too little to confirm a guess.
package mask

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
)

const prefix = "(withheld:"

// Is reports whether the text is a mask.
func Is(text string) bool { return len(text) == len(prefix)+3 && strings.HasPrefix(text, prefix) }

// Text masks a text. Masking it again changes nothing.
func Text(text string) string {
	if text == "" || Is(text) {
		return text
	}
	return fmt.Sprintf("%s%02x)", prefix, sha256.Sum256([]byte(text))[0])
}

// Value masks a text or a number of a document. It is empty for any other value.
func Value(value any) string {
	switch value.(type) {
	case string, int64, float64:
		return Text(fmt.Sprint(value))
	}
	return ""
}

// LastApplied is the annotation in which kubectl keeps a whole manifest. The caller masks that one.
const LastApplied = "kubectl.kubernetes.io/last-applied-configuration"

// readAnnotations are the beginnings of the annotations that kcheck reads. Any other may hold anything.
var readAnnotations = []string{
	"storageclass.kubernetes.io/", "storageclass.beta.kubernetes.io/", "volume.kubernetes.io/", "volume.beta.kubernetes.io/",
	"scheduler.alpha.kubernetes.io/", "kubernetes.io/config.mirror", "kubernetes.io/service-account.name",
	"cluster-autoscaler.kubernetes.io/safe-to-evict", "kubernetes.io/enforce-mountable-secrets", "csi.volume.kubernetes.io/nodeid",
	"meta.helm.sh/", "helm.sh/", "kustomize.toolkit.fluxcd.io/", "openshift.io/sa.scc.",
	"argocd.argoproj.io/tracking-id", "argocd.argoproj.io/sync-", "argocd.argoproj.io/hook", "argocd.argoproj.io/compare-options",
}

// ReadAnnotation reports whether an annotation's value stays in the clear.
func ReadAnnotation(key string) bool {
	return slices.ContainsFunc(readAnnotations, func(start string) bool { return strings.HasPrefix(key, start) })
}

var (
	// freeText are the fields, at any depth of a pod, whose texts are all masked.
	freeText = []string{"command", "args", "workingDir"}
	// plainVolumes are the sources of volumes that hold only names, paths and sizes.
	plainVolumes = []string{"name", "configMap", "secret", "projected", "persistentVolumeClaim", "ephemeral", "emptyDir", "downwardAPI", "hostPath", "image"}
)

// Document masks the JSON form of a built-in object in place.
func Document(kind string, document map[string]any) {
	switch kind {
	case "Secret":
		// Not even a byte of a hash is kept of a Secret, nor of what may be a copy of it.
		blank := func(string) string { return "" }
		replaceTexts(document, "data", blank)
		replaceTexts(document, "stringData", blank)
		metadata, _ := document["metadata"].(map[string]any)
		annotations(metadata, blank)
	case "ConfigMap":
		replaceTexts(document, "data", Text)
		replaceTexts(document, "binaryData", encodedText)
		walk("metadata", document["metadata"])
	default:
		walk("", document)
	}
}

func encodedText(encoded string) string {
	if decoded, err := base64.StdEncoding.DecodeString(encoded); err == nil && Is(string(decoded)) {
		return encoded
	}
	return base64.StdEncoding.EncodeToString([]byte(Text(encoded)))
}

func walk(name string, value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			walk(name, item)
		}
	case map[string]any:
		if name == "metadata" {
			annotations(value, Text)
			return
		}
		for key, child := range value {
			// "/" is the default path of a probe, and must stay equal to it.
			if holdsFreeText(name, key) && child != "/" {
				replaceTexts(value, key, Text)
			} else {
				walk(key, child)
			}
		}
	}
}

func holdsFreeText(parent, field string) bool {
	switch parent {
	case "env", "httpHeaders":
		return field == "value"
	case "httpGet":
		return field == "path"
	case "volumes":
		return field != "csi" && !slices.Contains(plainVolumes, field)
	case "csi":
		return field == "volumeAttributes"
	case "containers", "initContainers", "ephemeralContainers", "exec":
		return slices.Contains(freeText, field)
	}
	return false
}

func annotations(metadata map[string]any, hide func(string) string) {
	notes, _ := metadata["annotations"].(map[string]any)
	for key := range notes {
		if key != LastApplied && !ReadAnnotation(key) {
			replaceTexts(notes, key, hide)
		}
	}
}

// replaceTexts replaces every text in or below a field.
func replaceTexts(parent map[string]any, field string, replace func(string) string) {
	if value, present := parent[field]; present {
		parent[field] = replaced(value, replace)
	}
}

func replaced(value any, replace func(string) string) any {
	switch value := value.(type) {
	case string:
		return replace(value)
	case []any:
		for i, item := range value {
			value[i] = replaced(item, replace)
		}
	case map[string]any:
		for key, child := range value {
			value[key] = replaced(child, replace)
		}
	}
	return value
}
