package expected

import (
	"bytes"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kcheck-dev/kcheck/internal/object"
)

// Tracked reports whether a tool with records of its own removes from the live
// object what the manifest no longer has.
func Tracked(scope *object.Scope, o, live *object.Object) bool {
	labels := live.Value.GetLabels()
	return scope.Deployer != nil || labels["app.kubernetes.io/managed-by"] == "Helm" || labels["kustomize.toolkit.fluxcd.io/name"] != "" || Installed(o)
}

// OnlyServerSide reports that server-side apply has written all of the spec, and
// so removes what the manifest no longer has.
func OnlyServerSide(live *object.Object) bool {
	wrote := func(operation metav1.ManagedFieldsOperationType) bool {
		return slices.ContainsFunc(live.Value.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
			return entry.Operation == operation && entry.Subresource == "" && owns(entry, "spec")
		})
	}
	return wrote(metav1.ManagedFieldsOperationApply) && !wrote(metav1.ManagedFieldsOperationUpdate)
}

// HelmWrote reports that Helm, and nobody else, has set a key of a live Secret or ConfigMap.
func HelmWrote(live *object.Object, key string) bool {
	owners := slices.DeleteFunc(slices.Clone(live.Value.GetManagedFields()), func(entry metav1.ManagedFieldsEntry) bool { return !owns(entry, key) })
	return len(owners) == 1 && owners[0].Manager == "helm"
}

func owns(entry metav1.ManagedFieldsEntry, field string) bool {
	if entry.FieldsV1 == nil {
		return false
	}
	fields, _ := entry.FieldsV1.MarshalJSON() // It is kept as JSON.
	return bytes.Contains(fields, []byte(`"f:`+field+`"`))
}

// OfRelease reports whether a live object belongs to the scope's Helm release.
func OfRelease(scope *object.Scope, live object.Value) bool {
	return scope.Release != nil && live.GetAnnotations()["meta.helm.sh/release-name"] == scope.Release.Name
}

// BeforeUpgrade reports a Helm hook that runs while the old release is still whole.
func BeforeUpgrade(o *object.Object) bool {
	return strings.Contains(o.Value.GetAnnotations()[helmHook], "pre-upgrade")
}

// InstallOnly reports a Helm hook that runs on a first install, and not on an upgrade.
func InstallOnly(o *object.Object) bool {
	events := o.Value.GetAnnotations()[helmHook]
	return strings.Contains(events, "install") && !strings.Contains(events, "upgrade")
}
