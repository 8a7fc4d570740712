package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/apply"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// The libraries' errors may quote the document, which may be a Secret.
var errNoRequest = &cluster.Unknown{Cause: "kcheck could not turn a manifest into a request", Remedy: "try kubectl apply --dry-run=server"}

// DryRun implements cluster.Server. It sends what the tool would.
func (c *Client) DryRun(ctx context.Context, kind object.Kind, written, live *object.Object, method apply.Method) (*metav1.Status, error) {
	document := &unstructured.Unstructured{}
	if document.UnmarshalJSON(written.JSON) != nil {
		return nil, errNoRequest
	}
	if document.SetNamespace(""); kind.Namespaced {
		document.SetNamespace(written.Namespace())
	}
	dropNulls(document.Object)
	send := func(request *rest.Request, verb string, body []byte) (*metav1.Status, error) {
		request.AbsPath(prefix(kind.GroupVersion())).NamespaceIfScoped(written.Namespace(), kind.Namespaced).Resource(kind.Resource)
		return c.tryOut(ctx, request.Body(body), verb+" "+kind.Resource)
	}
	body, _ := document.MarshalJSON() // It was JSON a moment ago.
	if live == nil {
		refusal, err := send(c.REST.Post().SetHeader("Content-Type", runtime.ContentTypeJSON), "create", body)
		// The name is looked up last, after validation and admission.
		if refusal != nil && refusal.Reason == metav1.StatusReasonAlreadyExists {
			return nil, nil
		}
		return refusal, err
	}
	if method.Merging == apply.ServerSide {
		request := c.REST.Patch(types.ApplyPatchType).Name(live.Name()).Param("fieldManager", method.Manager).Param("force", "true")
		return send(request, "patch", body) // Conflicts are predicted without it.
	}
	patchType, patch, err := apply.Patch(kind, body, live)
	if err != nil {
		return nil, errNoRequest
	}
	refusal, err := send(c.REST.Patch(patchType).Name(live.Name()), "patch", patch)
	if refusal == nil || live.Value.GetAnnotations()[corev1.LastAppliedConfigAnnotation] != "" {
		return refusal, err
	}
	// Helm keeps its own record of what to remove, so the
	// fault may lie in something that the patch left behind.
	document.SetResourceVersion(live.Value.GetResourceVersion())
	body, _ = document.MarshalJSON()
	if again, err := send(c.REST.Put().SetHeader("Content-Type", runtime.ContentTypeJSON).Name(live.Name()), "update", body); again == nil {
		return nil, err
	}
	return refusal, nil
}

func dropNulls(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			dropNulls(item)
		}
	case map[string]any:
		for key, child := range value {
			if dropNulls(child); child == nil {
				delete(value, key)
			}
		}
	}
}

// tryOut is the only place that sends anything but a GET, and always asks for a dry run.
func (c *Client) tryOut(ctx context.Context, request *rest.Request, action string) (*metav1.Status, error) {
	result, err := c.Do(ctx, request.Param("dryRun", metav1.DryRunAll).Param("fieldValidation", metav1.FieldValidationStrict), action)
	failure, answered := errors.AsType[*apierrors.StatusError](result.Error())
	if !answered {
		return nil, err
	}
	status := failure.Status()
	switch verdicts := []int32{http.StatusBadRequest, http.StatusForbidden, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity}; {
	case status.Code == http.StatusForbidden && lacksRights(status.Message), apierrors.IsUnexpectedServerError(failure) && status.Code == http.StatusForbidden:
		return nil, &cluster.Unknown{Cause: fmt.Sprintf("you may not %s, which a dry run needs", action), Remedy: "run kcheck as the user who deploys"}
	case strings.Contains(status.Message, "does not support dry run"):
		return nil, &cluster.Unknown{Cause: "an admission webhook does not support dry runs", Remedy: "have the admission webhook declare sideEffects: None"}
	case slices.Contains(verdicts, status.Code) && !apierrors.IsUnexpectedServerError(failure), status.Reason == metav1.StatusReasonAlreadyExists:
		return &status, nil
	case status.Code == http.StatusNotFound:
		return nil, &cluster.Unknown{Cause: "a dry run needs objects that do not exist yet", Remedy: "run kcheck again once the missing objects are applied"}
	}
	return nil, cmp.Or(err, error(errGarbled))
}

// lacksRights tells a refusal of the user from one of the object. The status has
// no other mark of the difference.
func lacksRights(message string) bool {
	return strings.Contains(message, `forbidden: User "`) || strings.Contains(message, "is attempting to grant RBAC permissions") ||
		strings.Contains(message, "must have cluster-admin privileges")
}
