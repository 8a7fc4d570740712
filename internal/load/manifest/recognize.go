package manifest

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// toolGroups borrow apiVersion and kind for files that no cluster is sent.
var toolGroups = []string{
	"apiserver.config.k8s.io", "apiserver.k8s.io", "audit.k8s.io", "backstage.io", "builtin", "carvel.dev",
	"client.authentication.k8s.io", "config.kubernetes.io", "ctlptl.dev", "eksctl.io", "garden.io", "imgpkg.carvel.dev",
	"k0sctl.k0sproject.io", "k3d.io", "kapp.k14s.io", "kbld.k14s.io", "kind.sigs.k8s.io", "kind.x-k8s.io", "kpt.dev",
	"kubeadm.k8s.io", "kubecontrollermanager.config.k8s.io", "kubectl.config.k8s.io", "kubelet.config.k8s.io",
	"kubeproxy.config.k8s.io", "kubescheduler.config.k8s.io", "kustomize.config.k8s.io", "kuttl.dev",
	"chainsaw.kyverno.io", "cli.kyverno.io", "krew.googlecontainertools.github.com", "deploy.cloud.google.com",
	"scaffolder.backstage.io", "skaffold", "tanka.dev", "vendir.k14s.io", "viaduct.ai", "score.dev", "kcheck.dev",
}

// forAnotherTool reports whether a document with an apiVersion and a kind that
// is not built in is some tool's own file.
func forAnotherTool(gvk schema.GroupVersionKind, root *yamltree.Node) bool {
	switch {
	case slices.Contains(toolGroups, gvk.Group), gvk.Version == "builtin":
		return true
	case gvk.Group == "" && gvk.Kind == "Config":
		return true // A kubeconfig.
	case gvk.Kind == "IstioOperator" && root.Get("metadata", "name") == nil:
		return true // Only istioctl takes one without a name.
	case root.Get("metadata", "annotations", "config.kubernetes.io/function") != nil:
		return true
	case isBuiltinKind(gvk.Kind):
		return false
	default:
		// Every object has metadata, and no version is a number or a date.
		return root.Get("metadata") == nil || !versionPattern().MatchString(gvk.Version)
	}
}

var versionPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[a-zA-Z][\w.-]*$`) })

// clusterScoped lists the common kinds with no namespace that object.Builtin
// does not know.
var clusterScoped = []string{
	"APIService", "CertificateSigningRequest", "ClusterExternalSecret", "ClusterIssuer", "ClusterPolicy", "ClusterRole",
	"ClusterRoleBinding", "ClusterSecretStore", "ClusterTrustBundle", "CSINode", "CustomResourceDefinition", "DeviceClass",
	"EC2NodeClass", "FlowSchema", "GatewayClass", "MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding",
	"MutatingWebhookConfiguration", "NodeClaim", "PodSecurityPolicy", "PriorityClass", "PriorityLevelConfiguration",
	"SecurityContextConstraints", "StorageClass", "ValidatingWebhookConfiguration", "VolumeAttachment",
	"VolumeAttributesClass", "VolumeSnapshotClass", "VolumeSnapshotContent",
}

func isClusterScoped(gvk schema.GroupVersionKind) bool {
	return slices.Contains(clusterScoped, gvk.Kind) || gvk.Group == "karpenter.sh"
}

// builtinNamed finds the newest built-in kind of this name, in any case.
func builtinNamed(name string) (object.Kind, bool) {
	for _, kind := range slices.Backward(object.Builtins()) {
		if strings.EqualFold(kind.Kind, name) {
			return kind, true
		}
	}
	return object.Kind{}, false
}

func isBuiltinKind(name string) bool {
	_, ok := builtinNamed(name)
	return ok
}

func isBuiltinVersion(apiVersion string) bool {
	return slices.ContainsFunc(object.Builtins(), func(kind object.Kind) bool { return kind.GroupVersion().String() == apiVersion })
}

// header is what can be made out in text that does not parse.
type header struct {
	apiVersion, kind string
	hasMetadata      bool
}

var (
	yamlHeader = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?m)^(?:\t*| )["']?(apiVersion|kind|metadata)["']? *[:：=][ \t]*["']?([^\s"',#]*)`)
	})
	// A JSON object, perhaps after comments or a Markdown fence, or a manifest
	// whose lines have run together.
	opensFlow = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile("^(?:\\s|(?:#|//|/\\*|```).*\n)*(?:\\{[^{%]|apiVersion)")
	})
	flowHeader = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`["']?\b(apiVersion|kind|metadata)["']?\s*:\s*["']?([^\s"',#]*)`)
	})
)

// headerOf looks only at the top level, so that a playbook or a workflow with a
// manifest inside it is not taken for one.
func headerOf(text string) header {
	pattern := yamlHeader()
	if opensFlow().MatchString(text) {
		pattern = flowHeader()
	}
	const enough = 12
	var found header
	for _, match := range slices.Backward(pattern.FindAllStringSubmatch(text, enough)) {
		switch match[1] {
		case "apiVersion":
			found.apiVersion = match[2]
		case "kind":
			found.kind = match[2]
		default:
			found.hasMetadata = true
		}
	}
	return found
}

// resemblesManifest decides on text that does not parse.
func resemblesManifest(text string) bool {
	found := headerOf(text)
	group, _, _ := strings.Cut(found.apiVersion, "/")
	switch {
	case slices.Contains(toolGroups, group), found.kind == "Config":
		return false
	case found.apiVersion != "" && found.kind != "":
		return true
	case found.apiVersion != "":
		return found.hasMetadata && isBuiltinVersion(found.apiVersion)
	default:
		kind, builtin := builtinNamed(found.kind)
		return builtin && kind.Kind == found.kind
	}
}
