package validate

import (
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/apply"
	"github.com/kcheck-dev/kcheck/internal/object"
)

func (v *validator) configMap(c *corev1.ConfigMap) {
	size := 0
	for key, value := range c.Data {
		v.key("data", key)
		if _, twice := c.BinaryData[key]; twice {
			v.fail(DuplicateEntry, object.Path("data").Key(key), fmt.Sprintf("the key %q is in both data and binaryData", key), "remove one")
		}
		size += len(value)
	}
	for key, value := range c.BinaryData {
		v.key("binaryData", key)
		size += len(value)
	}
	v.dataSize(size)
}

func (v *validator) key(parent object.Path, key string) {
	if !dataKey.accepts(key) {
		v.spelt(InvalidName, parent.Key(key), "key", key, &dataKey)
	}
}

func (v *validator) dataSize(size int) {
	if size > corev1.MaxSecretSize {
		v.fail(InvalidValue, "data", fmt.Sprintf("the %s holds %d bytes, and 1 MiB (%d) is the most", v.object.GVK.Kind, size, corev1.MaxSecretSize),
			"split it, or put the files in an image or a volume")
	} else if size > apivalidation.TotalAnnotationSizeLimitB && v.Method.KeepsCopy() && !apply.Installed(v.object) {
		f := v.fail(InvalidValue, "data", fmt.Sprintf("the %s holds %d bytes, too many for the copy that kubectl apply keeps in an annotation",
			v.object.GVK.Kind, size),
			"apply it with --server-side, or keep it under 256 KiB")
		f.Doubts |= check.DependsOnCluster
	}
}

// secretSection is where a key is written. Reading folds stringData into data.
func (v *validator) secretSection(key string) object.Path {
	var written struct{ StringData map[string]json.RawMessage }
	_ = json.Unmarshal(v.object.JSON, &written) // Without a manifest, any path will do.
	if _, ok := written.StringData[key]; ok {
		return "stringData"
	}
	return "data"
}

func (v *validator) secret(s *corev1.Secret) {
	size := 0
	for key, value := range s.Data {
		if !dataKey.accepts(key) && !v.pending(key) {
			// After a slip in the YAML the key holds the value too, so it is not named.
			v.fail(InvalidName, v.secretSection(key), "a key of the Secret is not valid: "+dataKey.explain(key), dataKey.help)
		}
		size += len(value)
	}
	if v.object.Withheld != object.KeysWithheld && len(v.findings) == 0 {
		v.secretType(s)
	}
	v.dataSize(size)
}

func (v *validator) secretType(s *corev1.Secret) {
	has := func(key string) bool { _, ok := s.Data[key]; return ok }
	needs := func(key string) bool {
		if !has(key) {
			v.fail(MissingField, "type", fmt.Sprintf("a Secret of the type %s needs the key %q", s.Type, key), "add it, or rename the key that holds it")
		}
		return has(key)
	}
	needsJSON := func(key string) {
		var document map[string]json.RawMessage
		if needs(key) && v.object.Withheld == object.NothingWithheld && json.Unmarshal(s.Data[key], &document) != nil && !v.pending(string(s.Data[key])) {
			v.fail(InvalidValue, v.secretSection(key).Key(key), fmt.Sprintf("the value of %q is not a JSON object", key),
				"make the Secret with `kubectl create secret docker-registry`. Under data, the JSON is encoded with base64 exactly once")
		}
	}
	switch s.Type { //nolint:exhaustive // Other types have no required keys.
	case corev1.SecretTypeDockerConfigJson:
		needsJSON(corev1.DockerConfigJsonKey)
	case corev1.SecretTypeDockercfg:
		needsJSON(corev1.DockerConfigKey)
	case corev1.SecretTypeTLS:
		_ = needs(corev1.TLSCertKey) && needs(corev1.TLSPrivateKeyKey)
	case corev1.SecretTypeSSHAuth:
		needs(corev1.SSHAuthPrivateKey)
	case corev1.SecretTypeBasicAuth:
		_ = has(corev1.BasicAuthUsernameKey) || needs(corev1.BasicAuthPasswordKey)
	case corev1.SecretTypeServiceAccountToken:
		if s.Annotations[corev1.ServiceAccountNameKey] == "" {
			v.fail(MissingField, "type", "a token Secret must name its ServiceAccount", "add the annotation "+corev1.ServiceAccountNameKey)
		}
	}
}
