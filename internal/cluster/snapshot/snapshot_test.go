package snapshot_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/snapshot"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/model/pull"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/testkit/fixture"
)

func write(t *testing.T, target *cluster.Target) []byte {
	t.Helper()
	taken, err := snapshot.Take(t.Context(), target, "", time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC))
	var text bytes.Buffer
	if err == nil {
		err = taken.Write(&text)
	}
	if err != nil {
		t.Fatal(err)
	}
	return text.Bytes()
}

func open(t *testing.T, text []byte) *cluster.Target {
	t.Helper()
	stored, err := snapshot.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	target, err := stored.Target()
	if err != nil {
		t.Fatal(err)
	}
	return target
}

func TestSnapshotAgreesWithItsClusterOnEveryFixture(t *testing.T) {
	for _, c := range fixture.All(t) {
		scope, live := c.Objects(t)
		checker := c.Checker(t, live)
		if checker.Target.Origin != cluster.Live {
			continue
		}
		t.Run(c.String(), func(t *testing.T) {
			t.Parallel()
			verdicts := func() (said map[string]object.Ref, gaveUp map[object.Ref]bool) {
				said, gaveUp = map[string]object.Ref{}, map[object.Ref]bool{}
				for _, f := range checker.Check(t.Context(), scope).Findings {
					if f.Severity > check.Unverified {
						said[fmt.Sprint(f.Severity, f.Rule, f.Ref(), f.Field, f.Message)] = f.Ref()
					} else if f.Unknown != nil && strings.Contains(f.Unknown.Cause, "values") {
						gaveUp[f.Ref()] = true
					}
				}
				return said, gaveUp
			}
			want, gaveUpBefore := verdicts()
			host := checker.Target.Host
			checker.Target = open(t, write(t, checker.Target))
			checker.Target.Host = host
			got, gaveUp := verdicts()
			// A finding may go only where its own object is now unverified for lack of values.
			maps.DeleteFunc(want, func(text string, about object.Ref) bool {
				_, kept := got[text]
				return !kept && gaveUp[about] && !gaveUpBefore[about]
			})
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("-cluster +snapshot:\n%s", diff)
			}
		})
	}
}

func sampleCluster(t *testing.T) []*object.Object {
	t.Helper()
	text, err := os.ReadFile("testdata/cluster.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return manifest.Read("cluster.yaml", text, manifest.Options{Namespace: "default"}).Objects
}

func TestSnapshotHoldsNoValueAndDoesNotDependOnOrder(t *testing.T) {
	objects := sampleCluster(t)
	text := write(t, &cluster.Target{Source: cluster.NewStatic(objects, nil)})
	slices.Reverse(objects)
	if again := write(t, &cluster.Target{Source: cluster.NewStatic(objects, nil)}); !bytes.Equal(text, again) {
		t.Errorf("the order of objects shows: %s", cmp.Diff(string(text), string(again)))
	}
	secrets := cluster.List[*corev1.Secret](open(t, text).View(t.Context(), &object.Scope{}), "").Items
	for _, secret := range secrets {
		for _, value := range secret.Data {
			text = append(text, value...)
		}
	}
	if len(secrets) != 2 || bytes.Contains(text, []byte("MARKER")) || bytes.Contains(text, []byte(base64.StdEncoding.EncodeToString([]byte("MARKER")))) {
		t.Errorf("want two Secrets and no marker in:\n%s", text)
	}
}

func TestSnapshotKeepsDeviceClaimsWithoutDriverSettings(t *testing.T) {
	const settings = `config: [{opaque: {driver: gpu.example.com, parameters: {token: MARKER}}}]`
	const devices = `devices: {requests: [{name: one, exactly: {deviceClassName: wanted}}], ` + settings + `}`
	for kind, body := range map[string]string{
		"DeviceClass":           `spec: {extendedResourceName: example.com/wanted, ` + settings + `}`,
		"ResourceClaim":         `spec: {` + devices + "}\nstatus: {allocation: {devices: {" + settings + `}}, devices: [{data: {token: MARKER}}]}`,
		"ResourceClaimTemplate": `spec: {metadata: {annotations: {token: MARKER}}, spec: {` + devices + `}}`,
	} {
		source := fmt.Sprintf("apiVersion: resource.k8s.io/v1\nkind: %s\nmetadata: {name: gpu}\n%s\n", kind, body)
		objects := manifest.Read("cluster.yaml", []byte(source), manifest.Options{Namespace: "default"}).Objects
		text := write(t, &cluster.Target{Source: cluster.NewStatic(objects, nil)})
		if !bytes.Contains(text, []byte("wanted")) || bytes.Contains(text, []byte("MARKER")) {
			t.Errorf("want the %s without its marker in:\n%s", kind, text)
		}
	}
}

func TestSnapshotKeepsOnlyTheValuesOfParameters(t *testing.T) {
	text, err := os.ReadFile("testdata/policies.yaml")
	if err != nil {
		t.Fatal(err)
	}
	scope, live := fixture.Case{Text: string(text)}.Objects(t)
	if len(scope.Objects) > 0 {
		t.Fatal("want every object in the cluster")
	}
	written := string(write(t, &cluster.Target{Source: cluster.NewStatic(live, nil)}))
	for word, wanted := range map[string]bool{"KEPT-BY-NAME": true, "KEPT-BY-LABEL": true, "424242": true, "MARKER": false, "TUFSS0VS": false,
		"987654": false} {
		if strings.Contains(written, word) != wanted {
			t.Errorf("want %s in it: %v\n%s", word, wanted, written)
		}
	}
}

func TestVersion1Opens(t *testing.T) {
	text, err := os.ReadFile("../../../testdata/released/snapshot-1.json")
	if err != nil {
		t.Fatal(err)
	}
	asPowerShellWrites, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(text)
	for _, data := range [][]byte{text, asPowerShellWrites} {
		target := open(t, data)
		view := target.View(t.Context(), &object.Scope{})
		for _, o := range sampleCluster(t) {
			kind, _ := object.Builtin(o.GVK)
			if found, _ := view.Get(kind, o.Namespace(), o.Name()); found == nil {
				t.Errorf("%s is lost", o.Ref())
			}
		}
		if secret := pull.Read(view, "default", "regcred"); secret.Unknown == nil ||
			len(secret.Entries) != 1 || secret.Entries[0].Registry() != "registry.example.com" {
			t.Errorf("the pull secret reads as %+v", secret)
		}
		if _, ok := cluster.Get[*corev1.ConfigMap](view, "default", "settings").Value.Data["mode"]; !ok || target.Minor != 34 {
			t.Errorf("the key or the version (%d) is lost", target.Minor)
		}
		if !cluster.Get[*corev1.Secret](view, "default", "other").Absent() || cluster.Get[*corev1.Event](view, "default", "other").Unknown == nil {
			t.Error("want a held kind to be absent, and another unknown")
		}
	}
}

func TestOtherFilesAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		`{"kcheckSnapshot": 2, "kinds": 1}`: "upgrade kcheck", `{"kind": "List"}`: "not a kcheck snapshot", `{"kcheckSnapshot": 1, "ki`: "not a whole",
	} {
		if _, err := snapshot.Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestShippedRolesGrantWhatIsReadAndOnlyReading(t *testing.T) {
	granted := map[string]string{}
	for _, file := range []string{"reader.yaml", "secret-reader.yaml"} {
		text, err := os.ReadFile("../../../deploy/" + file)
		if err != nil {
			t.Fatal(err)
		}
		for _, o := range manifest.Read(file, text, manifest.Options{}).Objects {
			for _, rule := range o.Value.(*rbacv1.ClusterRole).Rules {
				if slices.ContainsFunc(rule.Verbs, func(verb string) bool { return verb != "get" && verb != "list" }) {
					t.Errorf("%s grants %v", file, rule.Verbs)
				}
				for _, resource := range rule.Resources {
					granted[rule.APIGroups[0]+"/"+resource] = file
				}
			}
		}
	}
	for _, kind := range object.Rows(object.Listed) {
		if file := granted[kind.Group+"/"+kind.Resource]; file == "" || (file == "secret-reader.yaml") != (kind.Resource == "secrets") {
			t.Errorf("%s is granted by %q", kind.Resource, file)
		}
	}
}

func FuzzParse(f *testing.F) {
	text, _ := os.ReadFile("../../../testdata/released/snapshot-1.json")
	f.Add(text)
	f.Add([]byte(`{"kcheckSnapshot":1,"kinds":[{"kind":"Pod","items":[{"metadata":{"name":"a"},"spec":1}]}]}`))
	f.Add([]byte(`{"kcheckSnapshot":1,"kinds":[{"apiVersion":"v1","kind":"Pod","items":[{"metadata":{"generateName":"a"},"spec":{"nodeName":"n"}}]}]}`))
	f.Add([]byte(`{"kcheckSnapshot":1,"kinds":[{"apiVersion":"karpenter.sh/v1","kind":"NodePool","items":[{"metadata":{"name":"a"}},null]}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if stored, err := snapshot.Parse(data); err == nil {
			if target, err := stored.Target(); err == nil {
				open(t, write(t, target))
			}
		}
	})
}
