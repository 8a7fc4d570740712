package watch_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiwatch "k8s.io/apimachinery/pkg/watch"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/webhook/internal/watch/watchtest"
)

var (
	nodes   = object.KindOf[*corev1.Node]()
	secrets = object.KindOf[*corev1.Secret]()
)

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "shop", Name: name} }

func node(version int, labels map[string]string) *object.Object {
	return object.Of(&corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "a", ResourceVersion: fmt.Sprint(version), Labels: labels},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, LastHeartbeatTime: metav1.Unix(int64(version), 0)}}},
	})
}

func TestOnlyChangesThatMatterEndSharedWork(t *testing.T) {
	api := watchtest.New(node(1, nil))
	source := api.Start(t)
	first, _ := source.Generation(nodes)

	api.Send(apiwatch.Modified, node(2, nil))
	if after, _ := source.Generation(nodes); after != first {
		t.Error("a heartbeat counted as a change")
	}
	api.Send(apiwatch.Modified, node(3, map[string]string{"disk": "ssd"}))
	found, err := source.Get(t.Context(), nodes, "", "a")
	if after, _ := source.Generation(nodes); after == first || err != nil || found.Value.GetLabels()["disk"] != "ssd" {
		t.Errorf("a new label was missed: %v", err)
	}
	api.Send(apiwatch.Deleted, node(4, nil))
	if _, err := source.Get(t.Context(), nodes, "", "a"); !errors.Is(err, cluster.ErrAbsent) {
		t.Errorf("a deleted node gives %v", err)
	}
}

func TestPodsKeepNoEnvironment(t *testing.T) {
	source := watchtest.New(object.Of(&corev1.Pod{ObjectMeta: named("web"), Spec: corev1.PodSpec{
		NodeName: "a", Containers: []corev1.Container{{Image: "web:1", Env: []corev1.EnvVar{{Name: "TOKEN", Value: "hunter2"}}}},
	}})).Start(t)
	pods, err := source.List(t.Context(), object.KindOf[*corev1.Pod](), "")
	if err != nil || len(pods) != 1 {
		t.Fatal(pods, err)
	}
	if text := fmt.Sprint(pods[0].Value); strings.Contains(text, "hunter2") || !strings.Contains(text, "web:1") {
		t.Errorf("the cache holds %s", text)
	}
}

func TestAForbiddenKindIsUnknownAndDoesNotHoldUpReadiness(t *testing.T) {
	api := watchtest.New(node(1, nil))
	api.Forbidden = []string{"nodes"}
	source := api.Start(t)
	_, getErr := source.Get(t.Context(), nodes, "", "b")
	_, listErr := source.List(t.Context(), nodes, "")
	for _, err := range []error{getErr, listErr} {
		if unknown, ok := errors.AsType[*cluster.Unknown](err); !ok || !strings.Contains(unknown.Cause, "may not list and watch nodes") {
			t.Errorf("got %v", err)
		}
	}
}

func TestOtherKindsAreFollowedOnceAskedFor(t *testing.T) {
	api := watchtest.New(object.Of(&corev1.Service{ObjectMeta: named("web")}))
	if _, err := api.Start(t).Get(t.Context(), object.KindOf[*corev1.Service](), "shop", "web"); err != nil || api.Reads.Load() != 0 {
		t.Errorf("got %v after %d direct reads", err, api.Reads.Load())
	}
}

func TestSecretsAreReadByNameAndRememberedBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := watchtest.New(object.Of(&corev1.Secret{ObjectMeta: named("regcred")}))
		source := api.Start(t)
		readsAfterGet := func() int64 {
			if _, err := source.Get(t.Context(), secrets, "shop", "regcred"); err != nil {
				t.Fatal(err)
			}
			return api.Reads.Load()
		}
		if first, second := readsAfterGet(), readsAfterGet(); first != 1 || second != 1 {
			t.Errorf("%d and then %d reads", first, second)
		}
		time.Sleep(11 * time.Second)
		if reads := readsAfterGet(); reads != 2 {
			t.Errorf("%d reads after the entry expired", reads)
		}
		if _, err := source.Get(t.Context(), secrets, "other", "regcred"); !errors.Is(err, cluster.ErrAbsent) {
			t.Errorf("another namespace gets %v", err)
		}
		if _, err := source.List(t.Context(), secrets, "shop"); err == nil {
			t.Error("Secrets were listed")
		}
		for _, need := range api.Needs() {
			if need.Resource == "secrets" && need.Verb != "get" {
				t.Errorf("used %v", need)
			}
		}
	})
}

func TestFewLargeObjectsAreRemembered(t *testing.T) {
	const many = 40
	api, large := watchtest.New(), map[string][]byte{"key": make([]byte, 1<<20)}
	for i := range many {
		api.Put(object.Of(&corev1.Secret{ObjectMeta: named(fmt.Sprint(i)), Data: large}))
	}
	source := api.Start(t)
	for i := range many + 1 {
		if _, err := source.Get(t.Context(), secrets, "shop", fmt.Sprint(i%many)); err != nil {
			t.Fatal(err)
		}
	}
	if reads := api.Reads.Load(); reads != many+1 {
		t.Errorf("the first Secret was still in memory after %d reads", reads)
	}
}

func TestFreshSeesWhatTheCachesHaveNot(t *testing.T) {
	api := watchtest.New()
	source, ctx := api.Start(t), t.Context()
	if _, err := source.Get(ctx, secrets, "shop", "regcred"); !errors.Is(err, cluster.ErrAbsent) {
		t.Fatal(err)
	}
	api.Put(
		object.Of(&corev1.Secret{ObjectMeta: named("regcred")}), object.Of(&corev1.ServiceAccount{ObjectMeta: named("web")}),
		object.Of(&storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: "fast"}}),
	)
	fresh := source.Fresh()
	_, secretErr := fresh.Get(ctx, secrets, "shop", "regcred")
	_, accountErr := fresh.Get(ctx, object.KindOf[*corev1.ServiceAccount](), "shop", "web")
	classes, classErr := fresh.List(ctx, object.KindOf[*storagev1.StorageClass](), "")
	_, cachedErr := source.Get(ctx, secrets, "shop", "regcred")
	if err := errors.Join(secretErr, accountErr, classErr, cachedErr); err != nil || len(classes) != 1 {
		t.Errorf("%d classes: %v", len(classes), err)
	}
}
