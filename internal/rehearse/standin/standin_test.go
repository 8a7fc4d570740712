package standin

import (
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/testkit/fixture"
)

const deploy = `# offline
{apiVersion: v1, kind: Service, metadata: {name: db}, spec: {clusterIP: None}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: dev}}
---
{apiVersion: v1, kind: Service, metadata: {name: api, namespace: shop}}
---
{apiVersion: db.test/v1, kind: Postgres, metadata: {name: orders}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: carts.shop.test}
spec: {group: shop.test, scope: Namespaced, names: {kind: Cart, plural: carts}, versions: [{name: v1, served: true}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: all}, aggregationRule: {clusterRoleSelectors: [{matchLabels: {part: "yes"}}]}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: part, labels: {part: "yes"}}
rules: [{apiGroups: [shop.test], resources: ["*"], verbs: [list, watch]}, {apiGroups: [""], resources: [configmaps], resourceNames: [mine], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: all}
roleRef: {kind: ClusterRole, name: all}
subjects: [{kind: Group, name: "system:serviceaccounts:default"}]
`

func factsOf(t *testing.T, text string) *check.Facts {
	c := fixture.Case{Text: text}
	scope, live := c.Objects(t)
	return c.Checker(t, live).Facts(t.Context(), scope)
}

var search = []string{"default.svc.cluster.local", "svc.cluster.local", "cluster.local"}

func TestWhatANameMeans(t *testing.T) {
	facts := factsOf(t, deploy)
	for name, want := range map[string]string{
		"db": "db", "db-0.db": "db", "api.shop": "api", "api.shop.svc": "api", "api.shop.svc.cluster.local": "api", "kubernetes.default": "API",
		"api": "absent", "web.default": "absent", "api.shopp.svc": "absent", "web.shop.svc.cluster.local": "absent",
		"example.com": "outside", "example.dev": "outside", "db.corp": "outside", "orders-rw": "outside", "a.b.c.d.svc.cluster.local": "outside",
	} {
		got := "outside"
		switch place := Meant(facts, name, search); {
		case place.APIServer:
			got = "API"
		case place.Service != nil:
			got = place.Service.Name
		case place.Absent != nil:
			got = "absent"
		}
		if got != want {
			t.Errorf("%s is %s, want %s", name, got, want)
		}
	}
	if place := Meant(factsOf(t, "# target: none\n"+deploy), "api", search); place != (Place{}) {
		t.Errorf("without a cluster, got %+v", place)
	}
}

func TestAResolversGuessesAreOneName(t *testing.T) {
	var earlier []string
	for _, suffix := range []string{".default.svc.cluster.local", ".svc.cluster.local", ".cluster.local", ""} {
		earlier = append(earlier, Typed("example.com"+suffix, search, earlier))
		if earlier[len(earlier)-1] != "example.com" {
			t.Errorf("got %q", earlier)
		}
	}
}

func TestTheRealClientGetsRealAnswers(t *testing.T) {
	facts := factsOf(t, deploy)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		Serve(facts, Account{"default", "app"}, func(*Call, Verdict) {}, w, r)
	}))
	defer server.Close()
	config := &rest.Config{Host: server.URL, QPS: -1}
	_, lists, err := discovery.NewDiscoveryClientForConfigOrDie(config).ServerGroupsAndResources()
	served, _ := discovery.GroupVersionResources(lists)
	carts := schema.GroupVersionResource{Group: "shop.test", Version: "v1", Resource: "carts"}
	if _, has := served[carts]; err != nil || !has {
		t.Errorf("discovery lacks carts: %v", err)
	}
	client := dynamic.NewForConfigOrDie(config)
	for _, c := range []struct {
		resource        schema.GroupVersionResource
		namespace, name string
		want            metav1.StatusReason
	}{
		{carts, "default", "", ""},
		{carts, "shop", "", metav1.StatusReasonForbidden},
		{carts, "", "", metav1.StatusReasonForbidden},
		{carts.GroupVersion().WithResource("tills"), "default", "", metav1.StatusReasonNotFound},
		{schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}, "default", "mine", metav1.StatusReasonNotFound},
		{schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}, "default", "other", metav1.StatusReasonForbidden},
	} {
		if resource := client.Resource(c.resource).Namespace(c.namespace); c.name == "" {
			_, err = resource.List(t.Context(), metav1.ListOptions{})
		} else {
			_, err = resource.Get(t.Context(), c.name, metav1.GetOptions{})
		}
		if apierrors.ReasonForError(err) != c.want || c.want == "" && err != nil {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func FuzzQuestions(f *testing.F) {
	f.Add([]byte("\x12\x34\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00\x02db\x00\x00\x01\x00\x01"), "/apis/apps/v1/watch/namespaces/a/pods/b/log")
	f.Fuzz(func(t *testing.T, datagram []byte, path string) {
		request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)
		request.URL.Path = path
		if call := parseCall(request); call.Resource != "" && call.Verb == "" {
			t.Errorf("%q has no verb", path)
		}
		question, err := ParseQuestion(datagram)
		if err != nil {
			return
		}
		var answer dnsmessage.Message
		if packed := question.Answer(netip.MustParseAddr("10.96.1.1")); packed != nil && (answer.Unpack(packed) != nil || answer.ID != question.message.ID) {
			t.Errorf("the answer is %q", packed)
		}
	})
}
