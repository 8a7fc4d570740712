package image

import (
	"strings"
	"testing"
)

func TestAdviceOnAMissingTag(t *testing.T) {
	for _, c := range []struct {
		wanted, tags, meant, newest string
		downgrade                   bool
	}{
		{wanted: "1.4.4", tags: "1.4.2 1.4.3 latest", newest: "1.4.3"},
		{wanted: "1.4.9", tags: "1.4.2 1.4.3", newest: "1.4.3"},
		{wanted: "v2.5", tags: "2.4", newest: "2.4"},
		{wanted: "1.10", tags: "1.1 1.9", newest: "1.9"},
		{wanted: "1.33", tags: "1.32.1", newest: "1.32.1"},
		{wanted: "1.4.4-alpine", tags: "1.4.3-alpine 1.5.0", newest: "1.4.3-alpine"},
		{wanted: "2.0.0-rc.2", tags: "2.0.0-rc.1 1.4.3", newest: "2.0.0-rc.1"},
		{wanted: "build-124", tags: "build-99 build-123", newest: "build-123"},
		{wanted: "20260302", tags: "20260227 20260301", newest: "20260301"},
		{wanted: "1.4.4", tags: "1.4.3 1.5.4"},
		{wanted: "1.4.10", tags: "1.4.1 1.4.9 1.5.0"},
		{wanted: "3f9c2ab", tags: "1e0d4c7"},
		{wanted: "1.0", tags: ""},

		{wanted: "1.32", tags: "1.31 1.32.0 1.32.1 1.33", meant: "1.32.1"},
		{wanted: "1", tags: "1.9.0 1.10.0 10.0.0", meant: "1.10.0"},
		{wanted: "1.32-alpine", tags: "1.32.2 1.32.1-alpine", meant: "1.32.1-alpine"},
		{wanted: "1.32", tags: "v1.32.1 1.32.2-rc.1", meant: "v1.32.1"},

		{wanted: "v1.4.3", tags: "1.4.2 1.4.3", meant: "1.4.3"},
		{wanted: "1.4.3-alpin", tags: "1.4.3-alpine", meant: "1.4.3-alpine"},
		{wanted: "lastest", tags: "1.0 latest", meant: "latest"},
		{wanted: "latest", tags: "v1.0.0 sha256-abc.sig", meant: "v1.0.0"},
		{wanted: "1.4.20", tags: "1.4.2 1.4.3 1.5.0", meant: "1.4.2"},
		{wanted: "1.4.20", tags: "1.4.2 1.4.3", meant: "1.4.2", newest: "1.4.3", downgrade: true},
	} {
		got := adviseOnTag(c.wanted, strings.Fields(c.tags))
		if got.meant != c.meant || got.newest != c.newest || got.downgrade != c.downgrade {
			t.Errorf("%s among %s: got %+v, want %+v", c.wanted, c.tags, got, c)
		}
	}
}
