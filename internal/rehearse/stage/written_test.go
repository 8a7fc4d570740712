package stage

import (
	"slices"
	"strings"
	"testing"

	"github.com/kcheck-dev/kcheck/internal/rehearse/engine"
	"github.com/kcheck-dev/kcheck/internal/rehearse/plan"
)

func TestWrittenFolders(t *testing.T) {
	var changes []engine.Change
	for change := range strings.FieldsSeq("/run +/run/app.pid +/run/secrets /var /var/lib /var/lib/app +/var/lib/app/a +/var/lib/app/a/b.db " +
		"+/data +/data/cache /tmp /etc +/etc/site /srv /srv/state.db") {
		path, added := strings.CutPrefix(change, "+")
		changes = append(changes, engine.Change{Path: path, Added: added})
	}
	mounts := []plan.Mount{{Target: plan.TokenFolder}, {Target: "/etc/site"}}
	got := writtenFolders(changes, mounts, func(path string) bool { return !strings.Contains(path, ".") })
	if want := []string{"/data", "/run", "/srv", "/tmp", "/var/lib/app"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestOutputKeepsOnlyWholeLines(t *testing.T) {
	var kept output
	for range 100 {
		_, _ = kept.Write([]byte("start" + strings.Repeat("x", 999) + "\n"))
	}
	if text := kept.text(); !strings.HasPrefix(text, "start") || len(text) > 2*keptOutput || kept.size() != 100500 {
		t.Errorf("kept %d of %d bytes, from %.10q", len(text), kept.size(), text)
	}
}
