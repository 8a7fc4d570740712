package expected_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/expected"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/object"
)

func read(t *testing.T, apiVersion, kind, rest string) *object.Object {
	t.Helper()
	if !strings.Contains(rest, "metadata:") {
		rest += "\nmetadata: {name: db}"
	}
	file := manifest.Read("test.yaml", fmt.Appendf(nil, "apiVersion: %s\nkind: %s\n%s\n", apiVersion, kind, rest), manifest.Options{Namespace: "shop"})
	if len(file.Objects) != 1 {
		t.Fatalf("cannot read %q: %v", rest, file.Problems)
	}
	return file.Objects[0]
}

// describe ends in "+" where there may be further keys.
func describe(objects []*object.Object) string {
	var lines []string
	for _, o := range objects {
		line := o.Namespace() + "/" + o.Name()
		if secret, ok := o.Value.(*corev1.Secret); ok {
			line += fmt.Sprint(slices.Sorted(maps.Keys(secret.Data)))
		}
		if o.Withheld == object.KeysWithheld {
			line += "+"
		}
		lines = append(lines, line)
	}
	slices.Sort(lines)
	return strings.Join(lines, " ")
}

func TestProduced(t *testing.T) {
	const external = "external-secrets.io/v1"
	for _, c := range []struct{ apiVersion, kind, rest, want string }{
		{external, "ExternalSecret", "spec: {data: [{secretKey: a}]}", "shop/db[a]"},
		{external, "ExternalSecret", "spec: {target: {name: other}, dataFrom: [{}]}", "shop/other[]+"},
		{external, "ExternalSecret", "spec: {target: {template: {data: {b: x}}}, data: [{secretKey: a}], dataFrom: [{}]}", "shop/db[b]"},
		{external, "ExternalSecret", "spec: {target: {template: {mergePolicy: Merge, data: {b: x}}}, data: [{secretKey: a}]}", "shop/db[a b]"},
		{external, "ExternalSecret", "spec: {target: {template: {templateFrom: [{}]}}}", "shop/db[]+"},
		{external, "ExternalSecret", "spec: {target: {creationPolicy: None}}", ""},
		{external, "ExternalSecret", "spec: {target: {creationPolicy: Merge}}", ""},
		{"bitnami.com/v1alpha1", "SealedSecret", "spec: {encryptedData: {a: x}, template: {data: {b: x}}}", "shop/db[a b]"},
		{"bitnami.com/v1alpha1", "SealedSecret", "spec: {data: AgB}", "shop/db[]+"},
		{"cert-manager.io/v1", "Certificate", "spec: {secretName: tls}", "shop/tls[ca.crt tls.crt tls.key]"},
		{"cert-manager.io/v1", "Certificate", "spec: {secretName: tls, keystores: {}}", "shop/tls[ca.crt tls.crt tls.key]+"},
		{"example.com/v1", "Certificate", "spec: {secretName: tls}", ""},
		{"secrets.hashicorp.com/v1beta1", "VaultStaticSecret", "spec: {destination: {name: vault}}", "shop/vault[]+"},
		{"secrets-store.csi.x-k8s.io/v1", "SecretProviderClass", "spec: {secretObjects: [{secretName: a}, {secretName: b}]}", "shop/a[]+ shop/b[]+"},
		{"rds.aws.upbound.io/v1beta1", "Instance", "spec: {writeConnectionSecretToRef: {name: rds, namespace: data}}", "data/rds[]+"},
		{"networking.k8s.io/v1", "Ingress",
			"metadata: {name: web, annotations: {cert-manager.io/issuer: ca}}\nspec: {tls: [{secretName: tls}]}", "shop/tls[]+"},
		{"networking.k8s.io/v1", "Ingress", "spec: {tls: [{secretName: tls}]}", ""},
	} {
		if got := describe(expected.Produced(read(t, c.apiVersion, c.kind, c.rest))); got != c.want {
			t.Errorf("%s with %s makes %q, want %q", c.kind, c.rest, got, c.want)
		}
	}
}

func TestDeclaredObjectsStandInEachNamespaceOfTheDeploy(t *testing.T) {
	scope := &object.Scope{Objects: []*object.Object{
		read(t, "v1", "Service", ""), read(t, "v1", "Service", "metadata: {name: db, namespace: data}"),
	}}
	got := describe(expected.Objects(scope, []object.Ref{
		{Kind: "ConfigMap", Name: "anywhere"}, {Kind: "ConfigMap", Namespace: "data", Name: "there"}, {Kind: "PriorityClass", Name: "urgent"},
	}))
	if want := "/urgent+ data/anywhere+ data/there+ shop/anywhere+"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAProducerNeedsItsOperator(t *testing.T) {
	sealed := read(t, "bitnami.com/v1alpha1", "SealedSecret", "spec: {encryptedData: {a: x}}")
	definition := read(t, "apiextensions.k8s.io/v1", "CustomResourceDefinition", "spec: {group: bitnami.com, names: {kind: SealedSecret}}")
	with := func(live ...*object.Object) *cluster.Target {
		return &cluster.Target{Origin: cluster.Live, Source: cluster.NewStatic(live, nil)}
	}
	for _, c := range []struct {
		name   string
		target *cluster.Target
		deploy []*object.Object
		want   bool
	}{
		{"not installed", with(), nil, true},
		{"installed", with(sealed), nil, false},
		{"installed by the deploy", with(), []*object.Object{definition}, false},
		{"the Secret is there anyway", with(read(t, "v1", "Secret", "")), nil, false},
		{"no cluster", cluster.Nowhere(), nil, false},
	} {
		view := c.target.View(t.Context(), &object.Scope{Objects: append(c.deploy, sealed)})
		if got := expected.Unfulfilled(view, expected.Produced(sealed)[0]); got != c.want {
			t.Errorf("%s: unfulfilled is %v", c.name, got)
		}
	}
}
