package standin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Verdict is what the real API server would make of a call.
type Verdict int

// The verdicts.
const (
	Allowed Verdict = iota
	Forbidden
	NotServed
)

// Call is a request for a resource.
type Call struct {
	Verb                  string
	Version               schema.GroupVersion
	Resource, Subresource string
	Namespace, Name       string
}

func (c *Call) resourcePath() string { return strings.TrimSuffix(c.Resource+"/"+c.Subresource, "/") }

// String gives "list deployments.apps in the namespace shop".
func (c *Call) String() string {
	text := c.Verb + " " + schema.GroupResource{Group: c.Version.Group, Resource: c.resourcePath()}.String()
	if c.Namespace == "" {
		return text + " across the cluster"
	}
	return text + " in the namespace " + c.Namespace
}

// Judge tells what becomes of an account's call.
func Judge(facts *check.Facts, account Account, call *Call) Verdict {
	kinds := served.Of(facts)
	_, has := kinds.find(call.Version, call.Resource)
	switch {
	case strings.HasPrefix(call.Resource, "selfsubject"):
		return Allowed
	case !account.mayDo(facts.Cluster, call):
		return Forbidden
	// Discovery leaves out the kinds that cannot be listed, such as reviews, so only reading counts.
	case !has && kinds.complete && (call.Verb == "list" || call.Verb == "watch" || call.Verb == "get"):
		return NotServed
	}
	return Allowed
}

// parseCall reads a path as the API server does. The Resource is empty for discovery, and so is the Version above that.
func parseCall(r *http.Request) *Call {
	call := &Call{}
	steps := strings.Split(strings.Trim(r.URL.Path, "/"), "/")
	switch {
	case steps[0] == "api" && len(steps) >= 2:
		call.Version.Version, steps = steps[1], steps[2:]
	case steps[0] == "apis" && len(steps) >= 3:
		call.Version, steps = schema.GroupVersion{Group: steps[1], Version: steps[2]}, steps[3:]
	default:
		return call
	}
	watching, _ := strconv.ParseBool(r.URL.Query().Get("watch"))
	if len(steps) > 1 && steps[0] == "watch" {
		watching, steps = true, steps[1:]
	}
	if len(steps) >= 2 && steps[0] == "namespaces" {
		call.Namespace = steps[1]
		if len(steps) > 2 && steps[2] != "status" && steps[2] != "finalize" {
			steps = steps[2:]
		}
	}
	steps = append(steps, "", "", "")
	call.Resource, call.Name, call.Subresource = steps[0], steps[1], steps[2]
	call.Verb = map[string]string{http.MethodPost: "create", http.MethodPut: "update", http.MethodPatch: "patch", http.MethodDelete: "delete"}[r.Method]
	switch {
	case call.Verb == "delete" && call.Name == "":
		call.Verb = "deletecollection"
	case call.Verb != "":
	case !watching && call.Name != "":
		call.Verb = "get"
	default:
		call.Verb = "list"
		if watching {
			call.Verb = "watch"
		}
		if name, ok := strings.CutPrefix(r.URL.Query().Get("fieldSelector"), "metadata.name="); ok {
			call.Name = name
		}
	}
	return call
}

// Serve answers as an API server that holds no objects, and stores none. Before it answers
// a call for a resource, it tells note.
func Serve(facts *check.Facts, account Account, note func(*Call, Verdict), w http.ResponseWriter, r *http.Request) {
	call := parseCall(r)
	if call.Resource == "" {
		discover(facts, call.Version, w, r)
		return
	}
	verdict := Judge(facts, account, call)
	note(call, verdict)
	resource := schema.GroupResource{Group: call.Version.Group, Resource: call.Resource}
	kind, _ := served.Of(facts).find(call.Version, call.Resource)
	switch {
	case verdict == Forbidden:
		refuse(w, apierrors.NewForbidden(resource, call.Name, fmt.Errorf("user %q cannot %s", account.user(), call)))
	case verdict == NotServed:
		http.NotFound(w, r)
	case call.Verb == "list":
		answer(w, http.StatusOK, &metav1.PartialObjectMetadataList{
			TypeMeta: metav1.TypeMeta{APIVersion: call.Version.String(), Kind: kind.Kind + "List"}, ListMeta: metav1.ListMeta{ResourceVersion: "1"},
			Items: []metav1.PartialObjectMetadata{},
		})
	case call.Verb == "watch":
		watch(kind, w, r)
	case strings.HasSuffix(call.Resource, "accessreviews"):
		answer(w, http.StatusCreated, &authorizationv1.SelfSubjectAccessReview{
			TypeMeta: metav1.TypeMeta{APIVersion: call.Version.String(), Kind: cmp.Or(kind.Kind, "SelfSubjectAccessReview")},
			Status:   authorizationv1.SubjectAccessReviewStatus{Allowed: true},
		})
	case call.Verb == "create" || call.Verb == "update":
		const largestObject = 3 << 20
		body, _ := io.ReadAll(io.LimitReader(r.Body, largestObject))
		w.Header().Set("Content-Type", r.Header.Get("Content-Type"))
		if call.Verb == "create" {
			w.WriteHeader(http.StatusCreated)
		}
		_, _ = w.Write(body)
	default:
		refuse(w, apierrors.NewNotFound(resource, call.Name))
	}
}

func discover(facts *check.Facts, v schema.GroupVersion, w http.ResponseWriter, r *http.Request) {
	kinds := served.Of(facts)
	switch path := strings.Trim(r.URL.Path, "/"); {
	case path == "version":
		minor := strconv.Itoa(cmp.Or(facts.Cluster.Target.Minor, object.KnownMinor))
		answer(w, http.StatusOK, &version.Info{Major: "1", Minor: minor, GitVersion: "v1." + minor + ".0", Platform: "linux/amd64"})
	case path == "api":
		answer(w, http.StatusOK, &metav1.APIVersions{TypeMeta: metav1.TypeMeta{Kind: "APIVersions"}, Versions: []string{"v1"}})
	case path == "apis":
		answer(w, http.StatusOK, kinds.groups())
	case path == "healthz" || path == "livez" || path == "readyz":
		_, _ = io.WriteString(w, "ok")
	case len(kinds.kinds[v]) > 0:
		answer(w, http.StatusOK, kinds.resources(v))
	default:
		http.NotFound(w, r)
	}
}

// watch has nothing to tell, but that there was nothing at the start.
func watch(kind object.Kind, w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	if r.URL.Query().Get("sendInitialEvents") == "true" {
		const bookmark = `{"type":"BOOKMARK","object":{"apiVersion":%q,"kind":%q,"metadata":{"resourceVersion":"1","annotations":{%q:"true"}}}}` + "\n"
		fmt.Fprintf(w, bookmark, kind.GroupVersion(), kind.Kind, metav1.InitialEventsAnnotationKey)
	}
	_ = http.NewResponseController(w).Flush()
	<-r.Context().Done()
}

func refuse(w http.ResponseWriter, refusal *apierrors.StatusError) {
	status := refusal.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	answer(w, int(status.Code), &status)
}

func answer[T any](w http.ResponseWriter, code int, body *T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // The program may have gone.
}
