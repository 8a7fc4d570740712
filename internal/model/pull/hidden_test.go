package pull

import (
	"net/http"
	"testing"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/testkit/registrytest"
	"github.com/kcheck-dev/kcheck/registry"
)

func TestA404ThatDoesNotNameTheRepositoryMayHideIt(t *testing.T) {
	server, err := registrytest.Start()
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	server.Handle("hiding.test", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		registrytest.Refuse(w, http.StatusNotFound, "MANIFEST_UNKNOWN")
	}))
	client, err := registry.New(server.Options())
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	for declared, want := range map[string]registry.Reason{"hiding.test": registry.Denied, "other.test": registry.TagMissing} {
		facts := &check.Facts{Context: t.Context(), Registry: client}
		facts.Settings = &check.Settings{NodeCredentials: []string{declared}}
		p := &Pull{Pod: &Pod{}, Ref: registry.Reference{Host: "hiding.test", Repository: "app", Tag: "1"}}
		if p.ask(facts); p.Err.Reason != want {
			t.Errorf("nodes log in to %s: got %v, want %v", declared, p.Err.Reason, want)
		}
	}
}
