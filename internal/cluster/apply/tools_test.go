//go:build e2e

package apply_test

import (
	"encoding/json"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/rest"

	"github.com/kcheck-dev/kcheck/internal/cluster/live"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// resource is one object on a real API server.
type resource struct {
	t      *testing.T
	client *live.Client
	kind   object.Kind
	name   string
}

func (r resource) send(request *rest.Request, manager string, body []byte) error {
	prefix := "/apis/"
	if r.kind.Group == "" {
		prefix = "/api/"
	}
	request.AbsPath(prefix + r.kind.GroupVersion().String()).Namespace("default").Resource(r.kind.Resource)
	if body != nil {
		request.Body(body).Param("fieldManager", manager)
	}
	return request.Do(r.t.Context()).Error()
}

func (r resource) get() *object.Object {
	found, err := r.client.Get(r.t.Context(), r.kind, "default", r.name)
	if err != nil {
		r.t.Fatal(err)
	}
	return found
}

func (r resource) create(manager string, body []byte) error {
	return r.send(r.client.REST.Post().SetHeader("Content-Type", runtime.ContentTypeJSON), manager, body)
}

func (r resource) remove() error {
	return r.send(r.client.REST.Delete().Name(r.name).Param("propagationPolicy", "Background"), "", nil)
}

func (r resource) applyServerSide(manager string, body []byte, force bool) error {
	request := r.client.REST.Patch(types.ApplyPatchType).Name(r.name)
	if force {
		request.Param("force", "true")
	}
	return r.send(request, manager, body)
}

func (r resource) patchThreeWay(manager string, record, body []byte) error {
	current, _ := json.Marshal(r.get().Value)
	shape, _ := strategicpatch.NewPatchMetaFromStruct(r.kind.New())
	patch, err := strategicpatch.CreateThreeWayMergePatch(record, body, current, shape, true)
	if err != nil {
		return err
	}
	return r.send(r.client.REST.Patch(types.StrategicMergePatchType).Name(r.name), manager, patch)
}

func withMetadata(body []byte, labels, annotations map[string]string) []byte {
	o := &unstructured.Unstructured{}
	_ = o.UnmarshalJSON(body)
	o.SetLabels(labels)
	o.SetAnnotations(annotations)
	body, _ = o.MarshalJSON()
	return body
}

// tool sends the requests that a real one does. The last manifest is nil on an install.
type tool struct {
	name string
	// deployer is the Flux or Argo CD object, if any.
	deployer string
	helm     bool
	deploy   func(r resource, last, body []byte) error
}

func (tool tool) scope(t *testing.T, body []byte) *object.Scope {
	read := func(text []byte) []*object.Object {
		file := manifest.Read("a.json", text, manifest.Options{Namespace: "default"})
		if len(file.Objects) != 1 || len(file.Objects[0].Problems) > 0 {
			t.Fatalf("cannot read %s", text)
		}
		return file.Objects
	}
	scope := &object.Scope{Objects: read(body)}
	if tool.deployer != "" {
		scope.Deployer = read([]byte(tool.deployer))[0]
	}
	if tool.helm {
		scope.Release = &object.Release{Name: "app", Namespace: "default"}
	}
	return scope
}

func clientSide(manager string) func(resource, []byte, []byte) error {
	return func(r resource, last, body []byte) error {
		recorded := withMetadata(body, nil, map[string]string{corev1.LastAppliedConfigAnnotation: string(body)})
		if last == nil {
			return r.create(manager, recorded)
		}
		return r.patchThreeWay(manager, last, recorded)
	}
}

func ofRelease(body []byte) []byte {
	return withMetadata(body, map[string]string{"app.kubernetes.io/managed-by": "Helm"},
		map[string]string{"meta.helm.sh/release-name": "app", "meta.helm.sh/release-namespace": "default"})
}

func byFlux(body []byte) []byte {
	return withMetadata(body, map[string]string{"kustomize.toolkit.fluxcd.io/name": "apps", "kustomize.toolkit.fluxcd.io/namespace": "default"}, nil)
}

func application(options string) string {
	return `{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: app}, spec: {syncPolicy: {syncOptions: [` + options + `]}}}`
}

var tools = []tool{
	{name: "kubectl", deploy: clientSide("kubectl-client-side-apply")},
	{name: "server-side", deploy: func(r resource, _, body []byte) error { return r.applyServerSide("kubectl", body, false) }},
	{name: "Helm 4", helm: true, deploy: func(r resource, _, body []byte) error { return r.applyServerSide("helm", ofRelease(body), false) }},
	{name: "Helm 3", helm: true, deploy: func(r resource, last, body []byte) error {
		if last == nil {
			return r.create("helm", ofRelease(body))
		}
		return r.patchThreeWay("helm", ofRelease(last), ofRelease(body))
	}},
	{name: "Flux", deploy: func(r resource, _, body []byte) error {
		return r.applyServerSide("kustomize-controller", byFlux(body), true)
	}},
	{
		name:     "Flux with force",
		deployer: `{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: apps}, spec: {force: true}}`,
		deploy: func(r resource, last, body []byte) error {
			err := r.applyServerSide("kustomize-controller", byFlux(body), true)
			// A claim lingers behind its finalizer, and Flux waits for it to go.
			if last == nil || !apierrors.IsInvalid(err) {
				return err
			} else if strings.HasSuffix(r.kind.Kind, "Claim") {
				return errRecreated
			}
			if err := r.remove(); err != nil {
				return err
			}
			if err := r.applyServerSide("kustomize-controller", byFlux(body), true); err != nil {
				return err
			}
			return errRecreated
		},
	},
	{name: "Argo CD", deployer: application(""), deploy: clientSide("argocd-controller")},
	{name: "Argo CD, server-side", deployer: application("ServerSideApply=true"), deploy: func(r resource, _, body []byte) error {
		return r.applyServerSide("argocd-controller", body, true)
	}},
	{name: "Argo CD with Replace", deployer: application("Replace=true"), deploy: func(r resource, last, body []byte) error {
		if last == nil {
			return r.create("argocd-controller", body)
		}
		return r.send(r.client.REST.Put().Name(r.name).SetHeader("Content-Type", runtime.ContentTypeJSON), "argocd-controller", body)
	}},
}
