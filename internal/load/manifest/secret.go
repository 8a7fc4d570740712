package manifest

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// mayHoldSecret reports whether Secret values may lie in or below a node. It
// goes by shape as well as by kind, since the kind may be what is wrong.
func mayHoldSecret(node *yamltree.Node) bool {
	switch node.Key {
	case "stringData", "secretGenerator", "valuesInline", "valuesObject":
		return true
	case "values":
		if !node.Is(yamltree.Sequence) {
			return true // Helm values, inside a HelmRelease or an Application.
		}
	}
	if node.Kind == yamltree.String {
		return len(node.Value) > len("kind: Secret") && embedsSecret(node.Value)
	}
	if node.Kind != yamltree.Mapping {
		return false
	}
	kind := node.Text("kind")
	if strings.EqualFold(kind, "Secret") || node.Get("stringData") != nil {
		return true
	}
	if kind == "ConfigMap" {
		return false
	}
	return node.Get("data") != nil && (kind != "" || node.Get("metadata") != nil || node.Get("apiVersion") != nil)
}

var secretKind = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)kind\\?["']?\s*[:=]?\s*\\?["']?secret|stringData|secretGenerator`)
})

// embedsSecret finds a manifest inside a string: a last-applied annotation, or
// a kustomize patch.
func embedsSecret(text string) bool {
	return (strings.Contains(text, "Secret") || strings.Contains(text, "stringData")) && secretKind().MatchString(text)
}

var (
	namesSecretKind = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`kind\\*["']?\s*:\s*\\*["']?Secret(?:Generator)?\b`) })
	namesData       = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\b(?:data|stringData)\\*["']?\s*[:/]`) })
)

// HoldsSecretValues reports whether a text may hold a Secret that is not empty,
// even inside another object or a string.
func HoldsSecretValues(text []byte) bool {
	if WideEncoding(text) == "" && !namesSecretKind().Match(text) {
		return false
	}
	holds := func(node *yamltree.Node) bool {
		if node.Kind == yamltree.String {
			return namesSecretKind().MatchString(node.Value) && namesData().MatchString(node.Value)
		}
		kind := node.Text("kind")
		return kind == "SecretGenerator" || kind == "Secret" && len(node.Children("data"))+len(node.Children("stringData")) > 0
	}
	return slices.ContainsFunc(Documents("", text), func(document *Document) bool {
		if !namesSecretKind().MatchString(document.text) {
			return false
		}
		tree, failure := document.parse(new(yamltree.Parser))
		return failure != nil || tree.Root.Any(holds)
	})
}

// Confidential reports whether the value that ends a trail may be a Secret's.
func Confidential(trail []*yamltree.Node) bool {
	for i, node := range trail {
		if mayHoldSecret(node) && !namesObject(trail[i+1:]) {
			return true
		}
	}
	return false
}

// Conceal takes out of a position what might show the confidential value that ends a trail.
func Conceal(position *object.Position, trail []*yamltree.Node) {
	if position.Text = ""; !isVersion(trail) {
		position.Number = ""
	}
}

// isVersion reports a Helm value such as image.tag, which is no secret even among others that may be.
func isVersion(trail []*yamltree.Node) bool {
	key := strings.ToLower(trail[len(trail)-1].Key)
	inSecret := slices.ContainsFunc(trail, func(node *yamltree.Node) bool { return node.Key == "data" || node.Key == "stringData" })
	return !inSecret && (strings.HasSuffix(key, "tag") || strings.HasSuffix(key, "version"))
}

func namesObject(trail []*yamltree.Node) bool {
	switch len(trail) {
	case 1:
		return slices.Contains([]string{"apiVersion", "kind", "type", "metadata"}, trail[0].Key)
	case 2:
		return trail[0].Key == "metadata" && (trail[1].Key == "name" || trail[1].Key == "namespace")
	default:
		return false
	}
}

// safeToShow decides on a line of a document that holds a Secret somewhere.
func (v *view) safeToShow(trail []*yamltree.Node, line string) bool {
	return !Confidential(trail) && HoldsOnly(line, trail[len(trail)-1])
}

// HoldsOnly reports whether a line holds nothing but the node's key and, for a
// scalar, its value: no neighbour, anchor or comment.
func HoldsOnly(line string, node *yamltree.Node) bool {
	bare := func(text string) string { return strings.Trim(text, ` "'`) }
	line = strings.TrimRight(strings.TrimLeft(line, " \t-"), " ,")
	if node.Key != "" {
		key, value, found := strings.Cut(line, ":")
		if !found || bare(key) != node.Key {
			return false
		}
		line = value
	}
	if node.IsScalar() {
		return bare(line) == node.Value || node.Kind != yamltree.String && !strings.ContainsAny(bare(line), " ,&")
	}
	return strings.Trim(line, " {}[]") == ""
}

// surelyNoSecret decides on a document that does not parse.
func surelyNoSecret(text string) bool {
	kind := headerOf(text).kind
	if !isBuiltinKind(kind) || secretKind().MatchString(text) {
		return false
	}
	return kind == "ConfigMap" || !strings.Contains(strings.ReplaceAll(text, "metadata", ""), "data\":") && !strings.Contains(text, "\ndata:")
}

// mergeStringData does what the API server does on a write.
func mergeStringData(o *object.Object) {
	secret, ok := o.Value.(*corev1.Secret)
	if !ok {
		return
	}
	if secret.Data == nil && len(secret.StringData) > 0 {
		secret.Data = make(map[string][]byte, len(secret.StringData))
	}
	for key, value := range secret.StringData {
		secret.Data[key] = []byte(value)
	}
	secret.StringData = nil
}

func isEncrypted(node *yamltree.Node) bool {
	return node.Kind == yamltree.String && strings.HasPrefix(node.Value, "ENC[")
}

// dropSOPS removes the key that SOPS adds to a file, and takes off again when it
// decrypts it.
func dropSOPS(root *yamltree.Node) bool {
	if sops := root.Get("sops"); sops.Get("mac") == nil && sops.Get("version") == nil {
		return false
	}
	root.Items = slices.DeleteFunc(root.Items, func(entry yamltree.Node) bool { return entry.Key == "sops" })
	return true
}
