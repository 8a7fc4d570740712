package webhook

import (
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/kcheck-dev/kcheck/internal/load/manifest"
)

func TestDeepModeAnswersWhileALayerIsStuckAndDeniesOnceItIsRead(t *testing.T) {
	objects := manifest.Read("live.yaml", []byte(sampleCluster+"\n---\n"+nodeText(0)), manifest.Options{Namespace: "default"}).Objects
	r := newReplica(t, slog.New(slog.DiscardHandler), objects)
	r.config.Checker.Deep = true
	checker, closeChecker, err := r.startChecker()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(closeChecker)
	admission := r.handler(r.api.Start(t), checker, 34)

	// The first blob is the image's config. The others are layers.
	released := make(chan struct{})
	var config string
	var once sync.Once
	r.registries.Handle("stuck.registry.test", http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if path := request.URL.Path; strings.Contains(path, "/blobs/") {
			if once.Do(func() { config = path }); path != config {
				select {
				case <-released:
				case <-request.Context().Done():
				}
			}
		}
		r.registries.Store().ServeHTTP(w, request)
	}))

	review := withImage(sampleReview(t), "stuck.registry.test/unknown-user:1.0")
	if answer := post(admission, review).Body.String(); !strings.Contains(answer, `"allowed":true`) || !strings.Contains(answer, "still being read") {
		t.Fatal(answer)
	}
	close(released)
	eventually(t, "the refusal", func() bool {
		answer := post(admission, review).Body.String()
		return strings.Contains(answer, `"allowed":false`) && strings.Contains(answer, "user-not-found")
	})
}
